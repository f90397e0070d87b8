# 200k steps; 8 copies x 5 steps.
algorithm: a2c
env: {id: CartPole-v1, num_envs: 8, normalize_obs: false, normalize_reward: false}
total_steps: 200_000
params: {learning_rate: 7e-4, optimizer: rmsprop, rollout_steps: 5, gae_lambda: 1}
eval: {every: 0}
