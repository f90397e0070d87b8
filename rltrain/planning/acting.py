"""Where a run's actions will be worked out, which decides what a step costs."""

from rltrain.planning.plan import Plan


def acting_path(plan: Plan) -> str | None:
    """None for a twin, a table, or an algorithm of the user's own."""
    from rltrain.engine.compiler.fast_path import obstacle

    config, settings, spaces = plan.config, plan.settings, plan.task.spaces
    if plan.task.twin or settings.uses_table() or not (settings.learns and plan.algorithm.built_in):
        return None
    copies, outputs = config.env.num_envs, spaces.actions.width * settings.outputs_per_action()
    if config.network.encoder and not spaces.has_images:
        return "in NumPy if network.encoder is small and plain, and otherwise in TensorFlow"
    if reason := obstacle(config.network, spaces, outputs, copies, settings.rollout(copies)):
        return f"by a call into TensorFlow at each step, since {reason}"
    return "in NumPy"
