"""A fresh interpreter to exchange messages with.

`multiprocessing` would run the user's script again in each child, and with it TensorFlow.
"""

import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe


class ChildProcess:
    """Runs `module`, whose first argument is the descriptor of its end of `connection`."""

    def __init__(self, module: str, *arguments: object) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.handle = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *map(str, (theirs.fileno(), *arguments))],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the parent, which decides what to save
            )

    def close(self, patience: float = 2.0) -> None:
        """Hang up, which tells the child to exit, and see that it does."""
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.handle.wait(patience)
        self.handle.kill()
        self.handle.wait()

    def cause_of_death(self) -> str:
        status = self.handle.wait()
        return f"signal {-status}" if status < 0 else f"exit status {status}"
