# Double dueling DQN on LunarLander. Needs the box2d extra.
algorithm: dqn
env: {id: LunarLander-v3, normalize_obs: false, normalize_reward: false}
total_steps: 299_968
network: {hidden: [128, 128], layer_norm: false}
params:
  double: true
  dueling: true
  n_step: 5
  learning_rate: {start: 1e-3, end: 0}
  buffer_size: 50_000
  gradient_steps: 16
  hold_noise: null
  epsilon: {start: 1, end: 0.02, fraction: 0.15}
eval: {every: 30_000, episodes: 16, stop_at: 265}
