# CartPole without its velocities; an LSTM of 64; 8 copies x 32 steps, 20 epochs, batch 256.
algorithm: ppo
env:
  id: CartPole-v1
  wrappers: [{id: "rltrain.envs.wrappers:Hide", kwargs: {indices: [1, 3]}}]
  num_envs: 8
  normalize_obs: true
  normalize_reward: true
total_steps: 20_480
network: {memory: lstm, memory_size: 64, hidden: [64], critic: null, activation: tanh}
params:
  entropy_coef: 0
  gamma: 0.98
  gae_lambda: 0.8
  learning_rate: 1e-3
  rollout_steps: 32
  epochs: 20
  batch_size: 256
eval: {every: 0}
