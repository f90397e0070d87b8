"""How many copies an environment allows."""

from rltrain.algorithms.settings.base import Settings
from rltrain.config.imports import ImportScope
from rltrain.config.loading import Document
from rltrain.config.schema import Config
from rltrain.envs.task import Task
from rltrain.errors import InputError


def size_of_vector(
    document: Document, config: Config, task: Task, scope: ImportScope
) -> dict[str, int]:
    from rltrain.envs.creators import takes_size

    if config.env.workers not in (0, "auto"):
        raise document.problem("env.workers", "has no effect: a vector steps its own copies.")
    if takes_size(config.env, scope):
        return {}
    if "num_envs" in document.values["env"] and config.env.num_envs != task.vector_size:
        raise document.problem(
            "env.num_envs",
            f"this vector environment has {task.vector_size} copies. Leave the key out, or give "
            "a function that takes num_envs.",
        )
    return {"num_envs": task.vector_size}


def require_one_copy(document: Document, config: Config, settings: Settings) -> None:
    cause = f"Only one instance of {config.env.id} can exist at a time"
    if config.env.num_envs > 1:
        raise document.problem("env.num_envs", f"should be 1. {cause}.")
    if settings.asynchronous_workers():
        raise InputError(f"{cause}, and {config.algorithm} needs one for each thread. Use a2c.")
