# PPO on the environment in thermostat.py, which is found because it lies beside this file.
algorithm: ppo
env:
  id: thermostat:Thermostat-v0
  kwargs: {leak: 0.05}
  log_info: [comfort]
total_steps: 40_960
params: {gamma: 0.9}
