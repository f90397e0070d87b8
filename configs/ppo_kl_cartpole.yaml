# PPO with an adaptive KL penalty on CartPole.
algorithm: ppo
env: {id: CartPole-v1, num_envs: 8}
total_steps: 81_920
params:
  objective: kl_penalty
  target_kl: 0.01  # β doubles or halves to hold each rollout's KL near this
  entropy_coef: 0  # every step pays, so there is nothing to search for
  hold_noise: null
  rollout_steps: 64
  batch_size: 128
eval: {every: 10_240, episodes: 10}
