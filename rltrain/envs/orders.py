"""A call or an assignment that changes an environment, as data that a checkpoint can hold."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym


class Order(NamedTuple):
    name: str
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = {}
    assigns: bool = False  # the one argument becomes the attribute's value

    def __call__(self, env: gym.Env) -> Any:
        found = env.get_wrapper_attr(self.name)
        # The environment may edit what it is given, and other copies get the same.
        args, kwargs = deepcopy((self.args, self.kwargs))
        if not self.assigns:
            return found(*args, **kwargs)
        env.set_wrapper_attr(self.name, *args)
        return None
