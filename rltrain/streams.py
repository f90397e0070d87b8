"""Standard streams that outlast their reader."""

import errno
import io
import os
import sys
from typing import Any

_READER_IS_GONE = (errno.EPIPE, errno.EIO, errno.ECONNRESET)


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno in _READER_IS_GONE:
                # By descriptor, for the sake of C code and of processes that start later.
                for descriptor in [d for d in (1, 2) if os.path.sameopenfile(d, self.fileno())]:
                    discard(descriptor)
            elif not os.path.sameopenfile(self.fileno(), 2):
                raise  # a full disk may lose messages, but not results
            return len(data)


def outlast_readers() -> None:
    """From here on, what is printed to a closed pipe or a lost terminal is dropped."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            discard(descriptor)
        if descriptor:
            forgiving = io.TextIOWrapper(
                io.BufferedWriter(_Forgiving(descriptor, "w", closefd=False)),
                encoding=stream and stream.encoding,
                errors=stream and stream.errors,
                line_buffering=True,
            )
            setattr(sys, name, forgiving)


def discard(descriptor: int) -> None:
    """Point it at the null device."""
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)


def in_notebook() -> bool:
    """Whether a Jupyter kernel is running this, as it does in Colab and VS Code too."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
