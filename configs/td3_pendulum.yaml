# TD3 on Pendulum.
algorithm: td3
env: {id: Pendulum-v1, normalize_obs: false, normalize_reward: false}
total_steps: 15_000
network: {hidden: [64, 64]}  # ample for three inputs, and several times faster than 256x256
params:
  gamma: 0.98
  learning_rate: 2e-3
  batch_size: 128
  tau: 0.01
  buffer_size: 20_000
  action_noise: 0.2
eval: {every: 5000, episodes: 32}
