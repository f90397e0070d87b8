# REINFORCE on CartPole, with reward-to-go and no baseline.
algorithm: reinforce
env: {id: CartPole-v1, num_envs: 4}  # N, the episodes in each update
total_steps: 1_000_000
network: {hidden: [128], activation: relu, init: he}
params:
  learning_rate: 1e-3
  returns: reward_to_go
  baseline: none
eval: {every: 50_000, episodes: 20, stop_at: 500}
