# 40,960 steps; 1 copy x 2,048 steps, 10 epochs, batch 64.
algorithm: ppo
env: {id: HalfCheetah-v5, num_envs: 1, normalize_obs: false, normalize_reward: false}
total_steps: 40_960
params: {learning_rate: 3e-4, rollout_steps: 2048, epochs: 10, batch_size: 64, initial_std: 1}
eval: {every: 0}
