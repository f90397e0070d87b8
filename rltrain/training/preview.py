"""What a config would do, and a config to start from. Neither loads TensorFlow."""

from typing import Any

from rltrain.config.commented import commented_yaml
from rltrain.config.schema import Config
from rltrain.training.plan import Plan, fitting_algorithms


def check(plan: Plan) -> dict[str, Any]:
    from rltrain.envs.trial import try_out
    from rltrain.machine import available_memory
    from rltrain.training.limits import memory_needed

    trial = try_out(plan.config.env, plan.scope, plan.task.spaces)
    memory = memory_needed(plan.config, plan.settings, plan.task)
    return {
        "config": plan.config.model_dump(),
        "environment": plan.environment_kind,
        "observation_space": trial.observation_space,
        "action_space": trial.action_space,
        "time_limit": plan.task.time_limit,
        "algorithms": fitting_algorithms(plan.task),
        "memory_bytes": {**memory, "total": sum(memory.values()), "available": available_memory()},
        "warnings": trial.warnings,
        "notices": plan.notices(),
    }


def starting_config(plan: Plan) -> str:
    """Every key, at the default for these spaces. Those that follow from others stay null."""
    resolved, blank = plan.config, Config.model_construct()
    sections = {
        "env": resolved.env,
        **({} if plan.settings.uses_table() else {"network": resolved.network}),
        "params": plan.settings,
        "eval": blank.eval,
        "checkpoint": blank.checkpoint,
        "log": blank.log,
    }
    plain = resolved.model_copy(update={"threads": None})
    return f"# {plan.algorithm.summary}\n" + commented_yaml(plain, sections)
