# Double dueling DQN on Acrobot.
algorithm: dqn
env: {id: Acrobot-v1, num_envs: 4, normalize_obs: false, normalize_reward: false}
total_steps: 100_000
network: {hidden: [128, 128], layer_norm: false}
params:
  double: true
  dueling: true
  n_step: 2  # longer windows lock in the first swing that works
  loss: huber
  learning_rate: {start: 1e-3, end: 0}
  batch_size: 64
  train_every: 32
  gradient_steps: 32
  target_every: 128
  hold_noise: null
  epsilon: {start: 1, end: 0.15, fraction: 0.1}
eval: {every: 10_000, episodes: 64}  # rare slow episodes make a small sample misleading
