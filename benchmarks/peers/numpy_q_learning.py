"""One-step epsilon-greedy Q-learning as a plain NumPy loop over Gymnasium."""

import time

import gymnasium
import numpy as np

from benchmarks.peers.script import parse, report
from benchmarks.steady import steady_rate

MARK_EVERY = 1000


def main() -> None:
    work, _ = parse(__doc__)
    rate, gamma, epsilon = (work.settings[key] for key in ("learning_rate", "gamma", "epsilon"))
    env = gymnasium.make(work.env)
    num_actions = env.action_space.n
    q = np.zeros((env.observation_space.n, num_actions))
    rng = np.random.default_rng(0)
    marks = []

    state, _ = env.reset(seed=0)
    for step in range(1, work.steps + 1):
        action = rng.integers(num_actions) if rng.random() < epsilon else q[state].argmax()
        next_state, reward, terminated, truncated, _ = env.step(int(action))
        target = reward if terminated else reward + gamma * q[next_state].max()
        q[state, action] += rate * (target - q[state, action])
        state = env.reset()[0] if terminated or truncated else next_state
        if step % MARK_EVERY == 0:
            marks.append((step, time.perf_counter()))
    report(work.steps, work.steps, steady_rate(marks))


if __name__ == "__main__":
    main()
