# The algorithm in awr.py, which is found because it lies beside this file.
algorithm: awr:awr
env: {id: CartPole-v1, normalize_reward: true}
total_steps: 102_400
params: {temperature: 1.0}
