"""An environment worker process: serves one LocalPool until the trainer hangs up."""

import contextlib
import sys
from multiprocessing.connection import Connection

from rltrain.envs.pool import LocalPool
from rltrain.errors import RltrainError


def serve(connection: Connection) -> None:
    sys.path[:] = connection.recv()
    try:
        with contextlib.closing(LocalPool(*connection.recv())) as pool:
            connection.send(None)
            while True:
                method, *arguments = connection.recv()
                connection.send(getattr(pool, method)(*arguments))
    except RltrainError as error:
        connection.send(error)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
