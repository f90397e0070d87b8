# What `rltrain tune` searches when it is given no --space.
reinforce: &policy_gradient
  params.learning_rate: {low: 1e-4, high: 3e-2, log: true}
  params.gamma: &gamma [0.95, 0.98, 0.99, 0.995, 0.999]
  params.entropy_coef: {low: 1e-5, high: 5e-2, log: true}
actor_critic:
  <<: *policy_gradient
  params.critic_learning_rate: {low: 1e-4, high: 3e-2, log: true}
a2c: &a2c
  <<: *policy_gradient
  params.learning_rate: {low: 1e-4, high: 1e-2, log: true}
  params.gae_lambda: &lambda {low: 0.8, high: 1.0}
a3c: *a2c
ppo:
  <<: *a2c
  params.learning_rate: &ppo_rate {low: 3e-5, high: 5e-3, log: true}
  params.clip_range: {low: 0.1, high: 0.4}
  params.epochs: &ppo_epochs [4, 10, 20]
ppo with a KL penalty:
  <<: *a2c
  params.learning_rate: *ppo_rate
  params.target_kl: {low: 3e-3, high: 0.05, log: true}
  params.epochs: *ppo_epochs
trpo:
  params.learning_rate: {low: 1e-4, high: 1e-2, log: true}
  params.gamma: *gamma
  params.gae_lambda: *lambda
  params.target_kl: {low: 1e-3, high: 0.1, log: true}
dqn:
  params.learning_rate: {low: 1e-4, high: 5e-3, log: true}
  params.gamma: *gamma
  params.epsilon.fraction: &exploration {low: 0.05, high: 0.8}
  params.target_every: {low: 10, high: 5000, log: true}
  params.n_step: [1, 3, 5]
sac: &continuous
  params.learning_rate: {low: 1e-4, high: 3e-3, log: true}
  params.gamma: *gamma
  params.tau: {low: 1e-3, high: 5e-2, log: true}
td3:
  <<: *continuous
  params.action_noise: {low: 0.05, high: 0.5, log: true}
q_learning: &temporal_difference
  params.learning_rate: {low: 1e-4, high: 1e-2, log: true}
  params.gamma: *gamma
  params.epsilon.fraction: *exploration
  params.trace_lambda: {low: 0.0, high: 0.9}
sarsa: *temporal_difference
# Tables take far larger steps than networks.
q_learning with a table: &table
  params.learning_rate: {low: 0.01, high: 1.0, log: true}
  params.gamma: *gamma
  params.epsilon.fraction: *exploration
sarsa with a table: *table
monte_carlo with a table:
  params.gamma: *gamma
  params.epsilon.fraction: *exploration
