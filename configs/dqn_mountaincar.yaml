# DQN on MountainCar. Held noise finds the flag.
algorithm: dqn
env: MountainCar-v0
