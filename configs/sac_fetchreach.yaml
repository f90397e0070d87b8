# SAC with hindsight replay on EnvPool's FetchReach.
algorithm: sac
env:
  id: envpool:FetchReach-v4
  compute_reward: {id: "rltrain.goals:sparse", kwargs: {distance: 0.05}}  # EnvPool has none
total_steps: 10_000
network: {hidden: [64, 64]}
eval: {metric: is_success, every: 2500, episodes: 20}
