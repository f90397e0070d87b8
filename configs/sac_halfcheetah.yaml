# SAC on HalfCheetah. Needs the mujoco extra.
algorithm: sac
env: HalfCheetah-v5
