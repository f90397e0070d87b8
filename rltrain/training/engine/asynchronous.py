"""Worker threads that learn at their own pace. Compiled calls release the GIL, so they overlap."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.a3c import A3C
from rltrain.envs.seeds import derive_seed
from rltrain.rl.state import Stateful
from rltrain.runs.tensor_file import TensorFile
from rltrain.training.engine.agent_programs import agent_program, uses_xla
from rltrain.training.engine.runner import Pause
from rltrain.training.tally import Tally


class AsynchronousRunner(Stateful):
    """Each worker's environments are built, stepped and closed on that worker's own thread."""

    def __init__(self, agent: A3C, seed: int, make_runner: Callable[[Any, int], Any]) -> None:
        agent.start_training()
        self.agent = agent
        self.steps = 0
        self.workers: list[Any] = []
        self._threads: list[ThreadPoolExecutor] = []
        self._exchanging = threading.Lock()
        self._failed = False
        try:
            for number in range(agent.params.asynchronous_workers()):
                self._threads.append(ThreadPoolExecutor(1, f"a3c-{number}"))
                arguments = agent.make_worker(), derive_seed(seed, number, 0)
                self.workers.append(self._threads[-1].submit(make_runner, *arguments).result())
            self._exchanges = [self._exchange_program(worker.agent) for worker in self.workers]
        except BaseException:
            self.close()
            raise

    @property
    def pending_steps(self) -> int:
        return sum(worker.pending_steps for worker in self.workers)

    @property
    def updates(self) -> int:
        return sum(worker.updates for worker in self.workers)

    def advance(self, until: int, pause: Pause) -> Tally:
        tally = Tally()
        for part in self._on_each_thread(lambda number: self._work(number, until, pause)):
            tally.absorb(part)
        return tally

    def _work(self, number: int, until: int, pause: Pause) -> Tally:
        worker, tally = self.workers[number], Tally()
        try:
            while self.steps < until and not (self._failed or pause()):
                before = worker.steps
                tally.absorb(worker.advance(0, pause))
                if worker.steps != before:
                    # Held for the optimiser's step alone; no worker waits for another's rollout.
                    with self._exchanging:
                        worker.steps = self.steps = int(self._exchanges[number]()[0])
        except BaseException:
            self._failed = True
            raise
        return tally

    def _exchange_program(self, worker: Any) -> Any:
        def exchange() -> tuple[list[tf.Tensor], None]:
            self.agent.exchange(worker)
            return [self.agent.steps.value()], None

        variables = self.agent.variables() | {
            f"worker/{n}": v for n, v in worker.variables().items()
        }
        return agent_program(self.agent, "exchange", exchange, [], variables, uses_xla(self.agent))

    def snapshot(self) -> dict[str, np.ndarray]:
        parts = self._on_each_thread(lambda number: self.workers[number].snapshot())
        return {
            f"{n}/{name}": array for n, part in enumerate(parts) for name, array in part.items()
        }

    def restore(self, file: TensorFile, prefix: str) -> None:
        self.steps = int(self.agent.steps)
        self._on_each_thread(
            lambda number: self.workers[number].restore(file, f"{prefix}{number}/")
        )

    def close(self) -> None:
        self._failed = True
        try:
            self._on_each_thread(lambda number: self.workers[number].close())
        finally:
            for thread in self._threads:
                thread.shutdown()

    def _on_each_thread(self, job: Callable[[int], Any]) -> list[Any]:
        futures = [self._threads[number].submit(job, number) for number in range(len(self.workers))]
        wait(futures)
        return [future.result() for future in futures]
