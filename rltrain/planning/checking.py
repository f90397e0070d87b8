"""What a config would do."""

from dataclasses import asdict, replace
from typing import Any

from rltrain.planning.acting import acting_path
from rltrain.planning.plan import Plan, fitting_algorithms


def check(plan: Plan) -> dict[str, Any]:
    from rltrain.envs.checking import try_out
    from rltrain.machine import available_memory
    from rltrain.planning.limits import memory_needed

    trial = try_out(plan.config.env, plan.scope, plan.task.spaces)
    memory = memory_needed(plan.config, plan.settings, plan.task)
    habits, warnings = plan.task.habits, list(trial.warnings)
    if not habits.repeats:
        warnings.append(
            "The same seed and actions gave different results, so runs will not repeat or resume "
            "exactly. Call super().reset(seed=seed), and draw from self.np_random."
        )
    return {
        "verdict": _verdict(plan, len(warnings)),
        "config": plan.config.model_dump(),
        "environment": plan.environment_kind,
        "observation_space": trial.observation_space,
        "action_space": trial.action_space,
        "time_limit": plan.task.time_limit,
        "acting": acting_path(plan),
        "algorithms": fitting_algorithms(plan.task),
        "memory_bytes": {**memory, "total": sum(memory.values()), "available": available_memory()},
        "habits": asdict(habits),
        "findings": _findings(plan),
        "warnings": warnings,
        "notices": plan.notices(),
    }


def _verdict(plan: Plan, warnings: int) -> str:
    but = f", with {warnings} warning{'s' * (warnings > 1)}" if warnings else ""
    return f"{plan.config.algorithm} can train on {plan.config.env.id}{but}."


def _findings(plan: Plan) -> list[str]:
    """What was learned about the environment, each with what rltrain does about it."""
    from rltrain.envs.copies import Recipe

    if plan.task.twin:
        return ["It trains on a compiled twin, and is evaluated on Gymnasium's own."]
    if size := plan.task.vector_size:
        return [
            f"It is a vector environment of {size} copies, and is seeded once.",
            "Its state cannot be saved, so resuming loses the episodes under way.",
        ]
    recipe = Recipe.of(plan.config.env, plan.scope, plan.task).for_training()
    return replace(plan.task.habits, seeds_every_reset=recipe.habits.seeds_every_reset).remarks()
