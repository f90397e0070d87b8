# 100k steps; 8 copies x 32 steps, 20 epochs, batch 256.
algorithm: ppo
env: {id: CartPole-v1, num_envs: 8}
total_steps: 100_000
params: {learning_rate: 3e-4, rollout_steps: 32, epochs: 20, batch_size: 256}
eval: {every: 0}
