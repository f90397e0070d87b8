"""Gymnasium spaces as plain data: an observation is a set of named arrays, its leaves."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rltrain.errors import InputError

MASK = "action_mask"
# The Nature CNN's three convolutions leave nothing of a smaller picture.
MIN_IMAGE_SIDE = 36
# A smaller grid is a board of small codes, whatever its bounds say: MiniGrid's claim 255 for 10.
_MIN_PICTURE_SIDE = 16

ActionKind = Literal["discrete", "multi_discrete", "multi_binary", "box"]


@dataclass(frozen=True)
class Leaf:
    """One array of an observation, found by indexing along `path`."""

    name: str
    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    kind: Literal["real", "category", "image", "mask"]
    dtype: str
    # Categories only, one entry per element: how many values it has, and its first.
    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    # How a picture is read. A run keeps the reading that it began with, and these defaults are
    # that of checkpoints which record none.
    bounds: tuple[float, ...] = ()
    padded: bool = False  # so that the convolutions reach the last rows and columns

    def __str__(self) -> str:
        sizes = f" of {list(self.sizes)} values from {list(self.starts)}" if self.sizes else ""
        kind = f"{self.dtype} image" if self.kind == "image" else self.kind
        return f"{self.name}: {kind} {list(self.shape)}{sizes}"

    def as_given(self) -> "Leaf":
        """What the environment gives, without the way that a network reads it."""
        kind = "real" if self.kind == "image" else self.kind
        return replace(self, kind=kind, bounds=(), padded=False)

    @property
    def unit_range(self) -> tuple[float, ...]:
        """The two values that a network reads as 0 and 1."""
        return self.bounds or (0, 255 if self.dtype == "uint8" else 1)

    def pick(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation

    @property
    def features(self) -> int:
        """Network inputs: categories are one-hot."""
        return sum(self.sizes) if self.kind == "category" else math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Actions:
    """An action space. Agents number choices from 0 and see bounded reals as [-1, 1]."""

    kind: ActionKind
    shape: tuple[int, ...]
    dtype: str
    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    def __str__(self) -> str:
        if self.continuous:
            return f"box {list(self.shape)} {self.dtype} from {list(self.low)} to {list(self.high)}"
        return f"{self.kind} of {list(self.sizes)} choices from {list(self.starts)}"

    @property
    def continuous(self) -> bool:
        return self.kind == "box"

    @property
    def bounded(self) -> bool:
        return bool(np.all(self.bounded_elements))

    @property
    def bounded_elements(self) -> np.ndarray:
        # Spaces often spell "no bound" as the largest float.
        return (np.abs(self.low) < 1e30) & (np.abs(self.high) < 1e30)

    @property
    def width(self) -> int:
        """Reals in an action, or choices over all of its parts."""
        return len(self.low) if self.continuous else sum(self.sizes)

    @property
    def agent_shape(self) -> tuple[int, ...]:
        return () if self.kind == "discrete" else (math.prod(self.shape),)

    @property
    def agent_dtype(self) -> str:
        return "float32" if self.continuous else "int64"

    def none_allowed(self, masks: np.ndarray) -> np.ndarray:
        """For each row of masks, whether some part of the action is left without a choice."""
        firsts = np.cumsum((0, *self.sizes[:-1]))
        return np.logical_not(np.logical_or.reduceat(masks, firsts, axis=1).all(axis=1))

    def members(self, batch: np.ndarray) -> list[Any]:
        """A batch of environment actions as members of the space, each the caller's own."""
        if self.kind == "discrete":
            return batch.tolist() if self.dtype == "int64" else list(batch)
        return [np.array(action) for action in batch]


@dataclass(frozen=True)
class Spaces:
    """What an agent observes and does. With masks on, the mask is the last leaf."""

    leaves: tuple[Leaf, ...]
    actions: Actions

    @classmethod
    def describe(cls, observations: spaces.Space, actions: spaces.Space, masked: bool) -> "Spaces":
        described = _describe_actions(actions)
        leaves = list(_leaves(observations, ()))
        if not leaves:
            raise InputError(f"The observation space {observations} is empty.")
        if len({leaf.name for leaf in leaves}) < len(leaves):
            raise InputError("Two parts of the observation have the same dotted name. Rename one.")
        return cls(tuple(leaves), described).with_mask(masked)

    def with_mask(self, masked: bool) -> "Spaces":
        if masked == self.masked:
            return self
        if self.actions.continuous:
            raise InputError("An action mask needs discrete actions, and these are a Box.")
        mask = [Leaf(MASK, (), (self.actions.width,), "mask", "bool")] if masked else []
        return Spaces((*self.observed, *mask), self.actions)

    def require_same(self, other: "Spaces", problem: str) -> None:
        """Masks aside, a policy for these spaces must work on the other ones."""
        given, others = ([leaf.as_given() for leaf in side.observed] for side in (self, other))
        for part, same, ours, theirs in (
            ("observations", given == others, self.observed, other.observed),
            ("actions", self.actions == other.actions, (self.actions,), (other.actions,)),
        ):
            if not same:
                were, are = (", ".join(map(str, side)) for side in (ours, theirs))
                raise InputError(f"{problem}: it was trained on {part} {were}, not {are}.")

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Spaces":
        def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}

        leaves = tuple(Leaf(**with_tuples(leaf)) for leaf in data["leaves"])
        return cls(leaves, Actions(**with_tuples(data["actions"])))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def observed(self) -> tuple[Leaf, ...]:
        return tuple(leaf for leaf in self.leaves if leaf.kind != "mask")

    @property
    def masked(self) -> bool:
        return self.leaves[-1].kind == "mask"

    @property
    def has_images(self) -> bool:
        return any(leaf.kind == "image" for leaf in self.leaves)

    @property
    def states(self) -> int | None:
        """How many different observations there are, if that is finite."""
        if any(leaf.kind != "category" for leaf in self.observed):
            return None
        return math.prod(size for leaf in self.observed for size in leaf.sizes)

    def empty(self, count: int) -> list[np.ndarray]:
        """Room for `count` observations."""
        return [np.zeros((count, *leaf.shape), leaf.dtype) for leaf in self.leaves]

    def write(self, arrays: list[np.ndarray], row: int, observation: Any, mask: Any) -> None:
        """Copy one observation, at once: the environment may edit it in place later."""
        if type(observation) is np.ndarray and observation.shape == self._plain_shape:
            arrays[0][row] = observation
            return
        for leaf, array in zip(self.observed, arrays, strict=False):
            value = np.asarray(leaf.pick(observation))
            if value.shape != leaf.shape and (value.size != 1 or array[row].size != 1):
                raise ValueError(f"{leaf.name} has shape {value.shape}, not {leaf.shape}")
            array[row] = value if value.ndim == len(leaf.shape) else value.item()
        if self.masked:
            if mask is None or len(allowed := flat_mask(mask)) != self.actions.width:
                raise ValueError(f"info['{MASK}'] should have {self.actions.width} entries")
            arrays[-1][row] = allowed

    def fault(self, arrays: list[np.ndarray]) -> str | None:
        """What is wrong with a batch of observations, if anything."""
        for leaf, array in zip(self.observed, arrays, strict=False):
            if leaf.kind == "real" and not all_finite(array):
                return f"a non-finite {leaf.name}"
            if leaf.kind == "category":
                starts, sizes = self._ranges[leaf.name]
                # Unsigned, a value below the start wraps round to a huge one.
                if ((array - starts).view(np.uint64) >= sizes).any():
                    return f"an {leaf.name} outside its space"
        return None

    @cached_property
    def _plain_shape(self) -> tuple[int, ...] | None:
        """The usual case, worth a short cut: one array, and no mask."""
        return self.leaves[0].shape if len(self.leaves) == 1 and not self.leaves[0].path else None

    @cached_property
    def _ranges(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {
            leaf.name: (
                np.reshape(leaf.starts, leaf.shape),
                np.array(leaf.sizes, np.uint64).reshape(leaf.shape),
            )
            for leaf in self.leaves
            if leaf.kind == "category"
        }


def all_finite(array: np.ndarray) -> bool:
    """Checked at every step, where counting takes a third of the time of `all`."""
    return np.count_nonzero(np.isfinite(array)) == array.size


def flat_mask(mask: Any) -> np.ndarray:
    """One flag for each choice. A MultiDiscrete mask may come as one array for each part."""
    flat = mask.ravel() if isinstance(mask, np.ndarray) else np.concatenate(mask, axis=None)
    return flat.astype(bool)


def _leaves(space: spaces.Space, path: tuple[str | int, ...]) -> Iterator[Leaf]:
    name = ".".join(map(str, ("observation", *path)))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space.spaces if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _leaves(space[key], (*path, key))  # type: ignore[index]
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        yield Leaf(name, path, _ints(space.shape), "category", "int64", *_choices(space))
    elif isinstance(space, spaces.Box) and _is_picture(space, _MIN_PICTURE_SIDE):
        yield _picture(name, path, space)
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield Leaf(name, path, _ints(space.shape), "real", "float32")
    else:
        raise InputError(
            f"{name} is a {type(space).__name__} space, which has no fixed size. Wrap the "
            "environment so that it gives Box, Discrete, MultiDiscrete or MultiBinary values."
        )


def _is_picture(space: spaces.Box, least_side: int) -> bool:
    if len(space.shape) > 4 or sum(side >= least_side for side in space.shape) < 2:
        return False
    return bool(0 <= space.low.min() < space.high.max() <= 255)


def _picture(name: str, path: tuple[str | int, ...], space: spaces.Box) -> Leaf:
    """An image, or scaled reals if it is too small for the convolutions."""
    shape, bounds = _ints(space.shape), (float(space.low.min()), float(space.high.max()))
    if not _is_picture(space, MIN_IMAGE_SIDE):
        return Leaf(name, path, shape, "real", "float32", bounds=bounds)
    dtype = "uint8" if space.dtype == np.uint8 else "float32"
    return Leaf(name, path, shape, "image", dtype, bounds=bounds, padded=True)


def _describe_actions(space: spaces.Space) -> Actions:
    shape, dtype = _ints(space.shape or ()), str(space.dtype)
    if isinstance(space, spaces.Discrete):
        return Actions("discrete", shape, dtype, *_choices(space))
    if isinstance(space, spaces.MultiDiscrete):
        return Actions("multi_discrete", shape, dtype, *_choices(space))
    if isinstance(space, spaces.MultiBinary):
        count = math.prod(shape)
        return Actions("multi_binary", shape, dtype, (2,) * count, (0,) * count)
    if isinstance(space, spaces.Box):
        low, high = (tuple(map(float, bound.flat)) for bound in (space.low, space.high))
        return Actions("box", shape, dtype, low=low, high=high)
    raise InputError(
        f"The action space is a {type(space).__name__}. Wrap the environment so that it takes "
        "Discrete, MultiDiscrete, MultiBinary or Box actions."
    )


def _choices(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[Any, Any]:
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return _ints(sizes), _ints(space.start)


def _ints(values: Any) -> tuple[int, ...]:
    return tuple(map(int, np.ravel(values)))
