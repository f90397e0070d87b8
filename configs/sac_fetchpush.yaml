# SAC with hindsight replay on EnvPool's FetchPush.
algorithm: sac
env:
  id: envpool:FetchPush-v4
  num_envs: 16
  compute_reward: {id: "rltrain.goals:sparse", kwargs: {distance: 0.05}}  # EnvPool has none
total_steps: 1_000_000
network: {hidden: [128, 128], critic: [128, 128, 128]}
params:
  learning_rate: {start: 2e-3, end: 3e-4, fraction: 0.4}
  batch_size: 256
  train_every: 16
  gradient_steps: 8
  # Until the block moves, no action is better than another. Held noise, or an entropy that is
  # forced down, then carries the gripper away from it.
  hold_noise: null
  temperature: 0.01
  learn_temperature: false
eval: {metric: is_success, every: 25_000, episodes: 96, stop_at: 0.97}
