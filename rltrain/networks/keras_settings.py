"""Keras's process-wide settings, kept from changing what rltrain builds or traces."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from keras import config

# The policy comes first: until it has been read, it follows `floatx`.
_STANDARD = (
    (config.dtype_policy, config.set_dtype_policy, "float32"),
    (config.floatx, config.set_floatx, "float32"),
    (config.image_data_format, config.set_image_data_format, "channels_last"),
    (config.epsilon, config.set_epsilon, 1e-7),
)


@contextmanager
def standard_keras() -> Iterator[None]:
    """Keras's own defaults inside, and the user's settings again afterwards."""
    with ExitStack() as restoring:
        for read, write, standard in _STANDARD:
            restoring.callback(write, read())
            write(standard)
        yield
