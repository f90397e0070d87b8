"""Every config key outside `params`. Algorithms adjust these defaults to the environment."""

from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BeforeValidator

from rltrain.config import yaml_text
from rltrain.config.fields import (
    AnyCase,
    Count,
    NonNegative,
    Number,
    Positive,
    Section,
    Size,
    Switch,
    option,
)

MAX_ENVS = 4096
MAX_LAYERS = 64
_USUAL_CAP = 10_000


def _require_plain(kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        yaml_text.dump(kwargs)
    except yaml.YAMLError:
        raise ValueError("should hold only numbers, text, lists and mappings") from None
    return kwargs


Kwargs = Annotated[dict[str, Any], AfterValidator(_require_plain)]
_OneOrMany = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class ClassConfig(Section):
    """A class named by import path, and its keyword arguments."""

    id: str = option(..., "`module:Class`.")
    kwargs: Kwargs = option({}, "Keyword arguments for the class.")


NamedClass = Annotated[
    ClassConfig, BeforeValidator(lambda given: {"id": given} if isinstance(given, str) else given)
]


class EnvConfig(Section):
    id: str = option(..., "A Gymnasium id: `Name-v0`, or `module:Name-v0` for your own.")
    kwargs: Kwargs = option({}, "Keyword arguments for the environment.")
    num_envs: Size = option(1, "Copies that are stepped together.", le=MAX_ENVS)
    workers: Count = option(0, "Processes that share the copies; 0 steps them here.", le=256)
    max_episode_steps: Size | None = option(None, "Time limit; null keeps the environment's own.")
    episode_cap: Size | None = option(
        None, "With no time limit, cut episodes here; null cuts only those that never end."
    )
    wrappers: Annotated[list[NamedClass], _OneOrMany] = option(
        [], "Innermost first: a name in `gymnasium.wrappers`, `module:Class`, or `{id, kwargs}`."
    )
    normalize_obs: bool = option(False, "Standardise observations by running statistics.")
    normalize_reward: bool = option(False, "Scale rewards by the running spread of the return.")
    clip_reward: Positive | None = option(None, "Learn from rewards clipped to ± this.")
    frame_stack: Size = option(1, "Observe this many of the latest observations.", le=64)
    action_mask: bool = option(False, "Take only the actions that `info['action_mask']` allows.")
    log_info: Annotated[list[str], _OneOrMany] = option(
        [], "Keys of `info` to log and evaluate, read at each episode's end."
    )
    compiled: Switch = option("auto", "`auto` uses a compiled twin where one fits; `false` never.")

    @property
    def cap(self) -> int:
        """Where an episode that never ends is cut."""
        return self.episode_cap or _USUAL_CAP


def _as_widths(given: Any) -> Any:
    """`128,128` and `[128 128]` are two layers, not one of 128,128 units."""
    parts = given if isinstance(given, list | tuple) else [given]
    split = [part.replace(",", " ").split() if isinstance(part, str) else [part] for part in parts]
    return [width for widths in split for width in widths]


class NetworkConfig(Section):
    hidden: Annotated[list[Size], BeforeValidator(_as_widths)] = option(
        [64, 64], "Widths of the hidden layers.", max_length=MAX_LAYERS
    )
    activation: Annotated[Literal["relu", "tanh", "elu", "gelu", "silu"], AnyCase] = option(
        "tanh", "Activation of the hidden layers."
    )
    init: Annotated[Literal["orthogonal", "he", "glorot", "fan_in"], AnyCase] = option(
        "orthogonal", "How weights start; `fan_in` is uniform within ±1/√inputs."
    )
    layer_norm: bool = option(False, "Normalise each hidden layer before its activation.")
    cnn: Annotated[Literal["nature", "small"], AnyCase] = option(
        "nature", "Convolutions for images: Mnih et al.'s of 2015, or of 2013, a third of the work."
    )
    normalize_pixels: bool = option(
        False, "Standardise each pixel by running statistics, so that a still background is 0."
    )
    encoder: NamedClass | None = option(
        None, "Your own Keras layer, in front of the hidden layers: `module:Class`."
    )
    xla: Switch = option("auto", "Compile with XLA; `auto` does unless there are images.")


class EvalConfig(Section):
    every: Count | None = option(
        None, "Steps between evaluations; null: a tenth of the run; 0: off."
    )
    episodes: Size = option(10, "Episodes in each evaluation.", le=1_000_000)
    video: Annotated[Literal["none", "gif", "mp4"], AnyCase] = option(
        "none", "Record one episode into `videos/` at each evaluation."
    )
    stop_at: Number | None = option(None, "Finish once an evaluation's mean reaches this.")


class CheckpointConfig(Section):
    every: Count = option(0, "Steps between checkpoints; 0 goes by wall time alone.")
    seconds: NonNegative = option(
        15.0, "Wall time between checkpoints, stretched so that saving stays under 4%; 0: off."
    )
    keep: Size = option(3, "How many of the newest policies to keep, beside the best.")


class LogConfig(Section):
    every: Size | None = option(None, "Steps between rows; null: 1% of the run, at most 10,000.")


class Config(Section):
    algorithm: str = option(..., "A name from `rltrain list`, or `module:name` for your own.")
    env: EnvConfig = option(..., "An id, or the `env` section.")
    total_steps: Count = option(100_000, "Environment steps, all copies together.", ge=1)
    seed: Count = option(0, "Decides every random number of the run.")
    threads: Size | None = option(None, "CPU threads; null chooses by the work.", le=256)
    network: NetworkConfig = NetworkConfig.model_construct()
    params: dict[str, Any] = option({}, "The algorithm's own settings.")
    eval: EvalConfig = EvalConfig.model_construct()
    checkpoint: CheckpointConfig = CheckpointConfig.model_construct()
    log: LogConfig = LogConfig.model_construct()

    def to_yaml(self) -> str:
        return yaml_text.dump(self.model_dump())
