# 5,000 steps; after the first 100, an update of batch 256 every step.
algorithm: sac
env: Pendulum-v1
total_steps: 5000
params: {learning_rate: 1e-3, learning_starts: 100, batch_size: 256}
eval: {every: 0}
