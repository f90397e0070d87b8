# 8,192 steps; 8 copies x 128 steps, 4 epochs, batch 256, Nature CNN.
algorithm: ppo
env: {id: ALE/Pong-v5, num_envs: 8}
total_steps: 8192
params: {rollout_steps: 128, epochs: 4, batch_size: 256}
eval: {every: 0}
