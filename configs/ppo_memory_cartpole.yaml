# PPO with memory, on a CartPole that hides its two velocities.
algorithm: ppo
env:
  id: CartPole-v1
  wrappers: [{id: "rltrain.envs.wrappers:Hide", kwargs: {indices: [1, 3]}}]
network: {memory: gru}
