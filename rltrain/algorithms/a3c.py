"""Asynchronous advantage actor-critic (Mnih et al., 2016).

Each worker acts and takes A2C's gradient with local weights, then applies it to the global network
whenever it is ready, however far the others have moved that network in the meantime.
"""

from rltrain.algorithms.a2c import A2C
from rltrain.rl.loops import Metrics
from rltrain.rl.random import Random
from rltrain.rl.rollout import Rollout
from rltrain.rl.state import variable, zeros


class Worker(A2C):
    def prepare(self) -> None:
        self.gradient = zeros(self.network.weights.shape)
        self.steps_at_pull = variable(self.steps.value())

    def learn(self, batch: Rollout, random: Random) -> Metrics:
        gradient, metrics = self.gradient_on(batch)
        self.gradient.assign(gradient)
        return metrics


class A3C(A2C):
    """The global network."""

    def make_worker(self) -> Worker:
        worker = Worker(self.setup, normalize_like=self)
        worker.network.weights.assign(self.network.weights)
        return worker

    def exchange(self, worker: Worker) -> None:
        """Take the worker's gradient and steps, and hand it the new weights."""
        self.steps.assign_add(worker.steps - worker.steps_at_pull)
        self.optimizer.apply(worker.gradient.value())
        worker.network.weights.assign(self.network.weights)
        worker.steps.assign(self.steps)
        worker.steps_at_pull.assign(self.steps)
