# SAC as its paper has it, on Pendulum.
algorithm: sac
env: {id: Pendulum-v1, num_envs: 1, normalize_obs: false, normalize_reward: false}
total_steps: 15_000
network: {hidden: [64, 64]}  # ample for three inputs
params:
  gamma: 0.98
  learning_rate: 2e-3
  learning_starts: 1000
  buffer_size: 20_000
  temperature: 0.2  # where the learned α starts
  hold_noise: null
  train_every: 1
  gradient_steps: 1
  n_step: 1
  policy_delay: 1
  target_entropy: null
eval: {every: 5000, episodes: 32}
