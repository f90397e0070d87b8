"""Workers, each driven by a thread, that stop together on SIGINT or SIGTERM."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from queue import Empty, LifoQueue
from typing import Protocol

from rltrain.experiments.workers.jobs import Job
from rltrain.experiments.workers.local_worker import LocalWorker
from rltrain.machine import usable_cores
from rltrain.training.lifecycle import Callback
from rltrain.training.results import FitResult, Progress
from rltrain.training.signals import StopRequest

_TICK_SECONDS = 0.1


class Worker(Protocol):
    """Trains in lockstep: after each `Progress`, the run waits for `proceed`."""

    def begin(self, job: Job) -> Progress | FitResult: ...
    def proceed(self, keep_going: bool) -> Progress | FitResult: ...
    def stop(self) -> None: ...
    def close(self) -> None: ...


class Dispatcher:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.signal_number: int | None = None
        self._workers = list(workers)
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in workers:
            self._idle.put(worker)

    @classmethod
    def local(cls, size: int | None, threads: int) -> "Dispatcher":
        """By default, as many workers as fill this process's cores."""
        return cls([LocalWorker() for _ in range(size or max(1, usable_cores() // threads))])

    def run(self, job: Job, callback: Callback) -> FitResult:
        """Train on a free worker. For the tasks given to `perform`."""
        worker = self._idle.get()
        try:
            news = worker.begin(job)
            while isinstance(news, Progress):
                news = worker.proceed(callback(news) is not False)
            return news
        except BaseException:
            # It is in mid-run, and would take the next job for an answer.
            worker.close()
            raise
        finally:
            self._idle.put(worker)

    def perform(self, tasks: Iterable[Callable[[], None]], tick: Callable[[], None]) -> None:
        """Do the tasks, one per worker at a time, calling `tick` meanwhile. Leaves no process."""
        with StopRequest() as stop, self._threads() as threads:
            stop.patient = True
            pending = {threads.submit(task) for task in tasks}
            while pending and not stop:
                done, pending = wait(pending, _TICK_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                self._shrink_to(len(pending))
                tick()
        self.signal_number = stop.signal_number
        tick()

    def _shrink_to(self, size: int) -> None:
        """On a cluster, the last job may be waiting for the core that an idle worker holds."""
        with suppress(Empty):
            while len(self._workers) > size:
                worker = self._idle.get_nowait()
                self._workers.remove(worker)
                worker.close()

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        threads = ThreadPoolExecutor(len(self._workers))
        try:
            yield threads
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in self._workers:
                worker.stop()
            threads.shutdown()
            for worker in self._workers:
                worker.close()
