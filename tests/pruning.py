"""For tests that give every algorithm the same small settings, which some have no use for."""

from rltrain.config.overrides import apply_overrides
from rltrain.planning.plan import plan_run


def without_unused(config):
    """The config, with the settings that would be refused as having no effect at their defaults."""
    unused = plan_run(config, strict=False).unused
    return apply_overrides(config, {setting.key: setting.default for setting in unused})
