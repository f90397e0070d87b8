"""A fresh interpreter to exchange messages with.

`multiprocessing` would run the user's script again in each child, and with it TensorFlow.
"""

import faulthandler
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe

from rltrain import streams
from rltrain.stop_signals import STOP_SIGNALS, StopRequest, listen_in_thread

# Once the parent is gone, asks the child to stop and then ends its group. It is a process of its
# own, since no thread of the child's runs while a simulator hangs with the interpreter's lock.
_GUARD = "trap '' {signals}; read _; kill -TERM $PPID; sleep 8; kill -KILL 0"


class ChildProcess:
    """Runs `module`, whose first argument is the descriptor of its end of `connection`.

    A stop signal never kills the child: it is kept in a patient `StopRequest`, which any that the
    child enters takes over. Neither the child nor what it starts outlives this process for long.
    """

    def __init__(self, module: str, *arguments: object) -> None:
        self.connection, theirs = Pipe()
        command = [sys.executable, "-P", "-m", __name__, module, theirs.fileno(), *arguments]
        # The child inherits the mask, so signals wait until it is ready for them.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self.handle = subprocess.Popen(
                list(map(str, command)),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # never written to: the guard waits for its end
                start_new_session=True,  # Ctrl-C is for the parent, which decides what to save
            )
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def close(self, patience: float = 2.0) -> None:
        """Hang up, which tells the child to exit, and see that it and all that it started do."""
        assert self.handle.stdin is not None
        if self.handle.stdin.closed:
            return
        self.connection.close()
        try:
            self._wait(patience)
        finally:
            with suppress(OSError):
                os.killpg(self.handle.pid, signal.SIGKILL)
            self.handle.stdin.close()
            self.handle.wait()

    def print_stack(self) -> None:
        """Have the child say where it is, even from inside C code."""
        self.handle.send_signal(signal.SIGQUIT)
        self._wait(0.2)

    def cause_of_death(self) -> str:
        status = self.handle.wait()
        return f"signal {-status}" if status < 0 else f"exit status {status}"

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.handle.wait(seconds)


def _run_as_child() -> None:
    del sys.argv[0]
    os.set_inheritable(int(sys.argv[1]), False)
    guard = _GUARD.format(signals=" ".join(number.name[3:] for number in STOP_SIGNALS))
    silent = subprocess.DEVNULL
    subprocess.Popen(["/bin/sh", "-c", guard], stdout=silent, stderr=silent)
    streams.discard(0)
    streams.outlast_readers()
    faulthandler.register(signal.SIGQUIT, all_threads=False)
    stop = StopRequest().__enter__()  # for life, so that the exit handlers are not cut short
    stop.patient = True
    listen_in_thread()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    runpy.run_module(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _run_as_child()
