"""What a config would do."""

from typing import Any

from rltrain.planning.plan import Plan, fitting_algorithms


def check(plan: Plan) -> dict[str, Any]:
    from rltrain.envs.checking import try_out
    from rltrain.machine import available_memory
    from rltrain.planning.limits import memory_needed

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
