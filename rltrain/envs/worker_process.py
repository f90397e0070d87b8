"""An environment worker process: serves one LocalPool until the trainer hangs up."""

import atexit
import os
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from rltrain.envs.pool import LocalPool
from rltrain.errors import RltrainError


def serve(connection: Connection) -> None:
    def tell(answer: object) -> None:
        with suppress(OSError):
            connection.send(answer)

    pool = None
    try:
        with suppress(EOFError, ConnectionError):
            sys.path[:], sys.argv[:] = connection.recv()
            pool = LocalPool(*connection.recv())
            tell(None)
            while request := connection.recv():
                method, *arguments = request
                tell(getattr(pool, method)(*arguments))
    except RltrainError as error:
        tell(error)
    try:
        if pool is not None:
            # Each answer shows that the closing has not hung.
            pool.close(after_each=lambda: tell(None))
    except RltrainError as error:
        tell(error)


if __name__ == "__main__":
    trainer = Connection(int(sys.argv[1]))
    # Or a process that the environment forked would hide this one's death.
    os.register_at_fork(after_in_child=trainer.close)
    serve(trainer)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    # This process leads a group, which holds whatever the environment left running.
    os.killpg(0, signal.SIGKILL)
