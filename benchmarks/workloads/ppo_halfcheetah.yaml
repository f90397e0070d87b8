# 40,960 steps; 1 copy x 2,048 steps, 10 epochs, batch 64.
algorithm: ppo
env: {id: HalfCheetah-v5, num_envs: 1, normalize_obs: false, normalize_reward: false}
total_steps: 40_960
network: {hidden: [64, 64], activation: tanh}
params:
  gamma: 0.99
  gae_lambda: 0.95
  learning_rate: 3e-4
  hold_noise: null
  initial_std: 1
  rollout_steps: 2048
  epochs: 10
  batch_size: 64
eval: {every: 0}
