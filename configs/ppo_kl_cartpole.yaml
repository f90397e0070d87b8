# PPO with an adaptive KL penalty on CartPole.
algorithm: ppo
env: {id: CartPole-v1, num_envs: 8, normalize_reward: true}
total_steps: 81_920
params:
  objective: kl_penalty
  target_kl: 0.01  # β doubles or halves to hold each rollout's KL near this
  learning_rate: {start: 1e-3, end: 0}  # settles the policy by the end
  rollout_steps: 64
  batch_size: 128
  epochs: 6
eval: {every: 10_240, episodes: 10}
