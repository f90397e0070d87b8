# 100k steps; 8 copies x 32 steps, 20 epochs, batch 256.
algorithm: ppo
env: {id: CartPole-v1, num_envs: 8, compiled: false, normalize_obs: false, normalize_reward: false}
total_steps: 100_000
params:
  entropy_coef: 0
  hold_noise: null
  gamma: 0.98
  gae_lambda: 0.8
  learning_rate: 1e-3
  rollout_steps: 32
  epochs: 20
  batch_size: 256
eval: {every: 0}
