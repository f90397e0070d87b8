"""An algorithm's settings as its compiled code sees them."""

from typing import Any

import tensorflow as tf

from rltrain.algorithms.settings.base import Settings
from rltrain.config.fields import Schedule
from rltrain.rl.state import variable


class Params:
    """Floats and schedules come out as tensors, at their present value; the rest as they are.

    No float can end up in a traced program, so one program serves every value of them.
    """

    def __init__(self, settings: Settings, total_steps: int, steps: tf.Variable) -> None:
        self._settings = settings
        self._steps = steps
        self._places: dict[str, int] = {}
        numbers: list[float] = []
        for name, value in settings:
            if isinstance(value, float | Schedule):
                self._places[name] = len(numbers)
            if isinstance(value, float):
                numbers.append(value)
            elif isinstance(value, Schedule):
                numbers += [value.start, value.end, value.fraction * total_steps]
        self.numbers = variable(numbers, tf.float32)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._settings, name)
        if name not in self._places:
            return value
        place = self._places[name]
        if not isinstance(value, Schedule):
            return self.numbers[place]
        start, end, duration = tf.unstack(self.numbers[place : place + 3])
        progress = tf.minimum(tf.cast(self._steps, tf.float32) / duration, 1.0)
        return (1 - progress) * start + progress * end

    def scheduled(self) -> dict[str, tf.Tensor]:
        names = [name for name, value in self._settings if isinstance(value, Schedule)]
        return {name: getattr(self, name) for name in names}

    def structure(self) -> dict[str, Any]:
        """The settings that shape a program."""
        return {
            name: type(value).__name__ if name in self._places else value
            for name, value in self._settings
        }
