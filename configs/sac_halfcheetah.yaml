# SAC on HalfCheetah. Needs the mujoco extra.
algorithm: sac
env: {id: HalfCheetah-v5, normalize_obs: false, normalize_reward: false}
total_steps: 150_000
params:
  gamma: 0.98
  learning_rate: 1e-3
  train_every: 4
  gradient_steps: 4
  hold_noise: null
  n_step: 1
  policy_delay: 1
  temperature: 1
  target_entropy: null
eval: {every: 15_000, episodes: 4}
