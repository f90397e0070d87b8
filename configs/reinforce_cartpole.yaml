# REINFORCE on CartPole, with reward-to-go and no baseline.
algorithm: reinforce
# num_envs is N, the episodes in each update.
env: {id: CartPole-v1, num_envs: 4, normalize_obs: false, normalize_reward: false}
total_steps: 1_000_000
network: {hidden: [128], activation: relu, init: he}
params:
  learning_rate: 1e-3
  returns: reward_to_go
  baseline: none
eval: {every: 50_000, episodes: 20, stop_at: 500}
