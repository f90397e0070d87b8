# PPO on LunarLander. Needs the box2d extra.
algorithm: ppo
env: {id: LunarLander-v3, num_envs: 32, assume_unit_scale: true}
total_steps: 786_432
params:
  gamma: 0.997  # the reward for landing comes hundreds of steps late
  gae_lambda: 0.98
  entropy_coef: {start: 0.005, end: 0}  # held at 0.01, some seeds fall off late
  hold_noise: null
  epochs: 8
eval: {every: 65_536, episodes: 16}
