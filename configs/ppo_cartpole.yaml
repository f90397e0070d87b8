# PPO with the clipped objective on CartPole.
algorithm: ppo
env: {id: CartPole-v1, num_envs: 8}
total_steps: 81_920
params:
  clip_range: 0.2
  entropy_coef: 0  # every step pays, so there is nothing to search for
  hold_noise: null
  rollout_steps: 64
  batch_size: 128
eval: {every: 10_240, episodes: 10}
