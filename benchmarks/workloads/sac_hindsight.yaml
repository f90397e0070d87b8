# 10,000 steps; after the first 100, an update of batch 256 every step, four fifths of it relabelled.
algorithm: sac
env:
  id: benchmarks.bit_flipping:ContinuousBitFlipping-v0
  num_envs: 1
  normalize_obs: false
  normalize_reward: false
total_steps: 10_000
network: {hidden: [64, 64]}
params:
  hindsight: 4
  learning_rate: 1e-3
  learning_starts: 100
  batch_size: 256
  train_every: 1
  gradient_steps: 1
  n_step: 1
  gamma: 0.99
  tau: 0.005
  temperature: 1
  target_entropy: null
  policy_delay: 1
  hold_noise: null
eval: {every: 0}
