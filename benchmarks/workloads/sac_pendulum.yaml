# 5,000 steps; after the first 100, an update of batch 256 every step.
algorithm: sac
env: {id: Pendulum-v1, num_envs: 1, normalize_obs: false, normalize_reward: false}
total_steps: 5000
network: {hidden: [256, 256]}
params:
  learning_rate: 1e-3
  learning_starts: 100
  batch_size: 256
  tau: 0.005
  temperature: 1
  hold_noise: null
  train_every: 1
  gradient_steps: 1
  n_step: 1
  policy_delay: 1
  target_entropy: null
eval: {every: 0}
