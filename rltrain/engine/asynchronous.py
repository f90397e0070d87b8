"""Worker threads that learn at their own pace. Compiled calls release the GIL, so they overlap."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.engine.averages import Averages
from rltrain.engine.compiler.agent_programs import agent_program, uses_xla
from rltrain.engine.runner import CopiesJob, Pause
from rltrain.envs.hangs import is_given_up
from rltrain.envs.seeds import derive_seed
from rltrain.rl.state import Stateful
from rltrain.runs.tensor_file import TensorFile


class _Thread(threading.Thread):
    """Does jobs in turn. Unlike an executor's, a stuck one does not keep the process alive."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self._jobs: SimpleQueue[tuple[Future, Callable[[], Any]] | None] = SimpleQueue()
        self.start()

    def submit(self, job: Callable[[], Any]) -> Future:
        future: Future = Future()
        self._jobs.put((future, job))
        return future

    def run(self) -> None:
        for future, job in iter(self._jobs.get, None):
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

    def wait_for(self, future: Future) -> bool:
        """False if this thread is stuck in its environment, and a signal has come."""
        while not wait([future], 0.25).done:
            if is_given_up(self):
                return False
        return True

    def finish(self) -> None:
        self._jobs.put(None)


class AsynchronousRunner(Stateful):
    """Each worker's environments are built, stepped and closed on that worker's own thread."""

    def __init__(
        self, agent: Any, seed: int, threads: int, make_runner: Callable[[Any, int], Any]
    ) -> None:
        """`agent` has `make_worker()`, and `exchange(worker)` to follow each of its rollouts."""
        agent.start_training()
        self.agent = agent
        self.steps = 0
        self.workers: list[Any] = []
        self._threads: list[_Thread] = []
        self._exchanging = threading.Lock()
        self._failed = False
        try:
            for number in range(threads):
                self._threads.append(_Thread(f"a3c-{number}"))
                arguments = agent.make_worker(), derive_seed(seed, number, 0)
                made = self._threads[-1].submit(partial(make_runner, *arguments))
                self.workers.append(made.result())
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

    def advance(self, until: int, pause: Pause) -> Averages:
        averages, parts = Averages(), [Averages() for _ in self.workers]
        self._on_each_thread(lambda number: self._work(number, until, pause, parts[number]))
        for part in parts:
            averages.absorb(part)
        return averages

    def _work(self, number: int, until: int, pause: Pause, averages: Averages) -> None:
        worker = self.workers[number]
        try:
            while self.steps < until and not (self._failed or pause()):
                before = worker.steps
                averages.absorb(worker.advance(0, pause))
                if worker.steps != before:
                    # Held for the optimiser's step alone; no worker waits for another's rollout.
                    with self._exchanging:
                        worker.steps = self.steps = int(self._exchanges[number]()[0])
        except BaseException:
            self._failed = True
            raise

    def _exchange_program(self, worker: Any) -> Any:
        def exchange() -> tuple[list[tf.Tensor], None]:
            self.agent.exchange(worker)
            return [self.agent.steps.value()], None

        variables = self.agent.variables() | {
            f"worker/{n}": v for n, v in worker.variables().items()
        }
        return agent_program(self.agent, "exchange", exchange, [], variables, uses_xla(self.agent))

    def on_copies(self, job: CopiesJob) -> list[Any]:
        parts = self._on_each_thread(lambda number: self.workers[number].on_copies(job))
        return [answer for part in parts for answer in part]

    def snapshot(self) -> dict[str, np.ndarray]:
        parts = [worker.snapshot() for worker in self.workers]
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
        with ExitStack() as closing:
            for thread in self._threads:
                closing.callback(thread.finish)
            # A stuck thread cannot close its own copies.
            for thread, worker in zip(self._threads, self.workers, strict=False):
                if is_given_up(thread):
                    closing.callback(worker.close)
            self._on_each_thread(lambda number: self.workers[number].close())

    def _on_each_thread(self, job: Callable[[int], object]) -> list[Any]:
        threads = self._threads[: len(self.workers)]
        futures = {t: t.submit(partial(job, number)) for number, t in enumerate(threads)}
        done = [future for thread, future in futures.items() if thread.wait_for(future)]
        return [future.result() for future in done]
