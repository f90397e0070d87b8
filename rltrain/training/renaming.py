"""Going on with a run whose environment has to be given again, since no file holds it."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rltrain.config.imports import ImportScope
from rltrain.config.loading import Document
from rltrain.config.objects import holds_object, recalled
from rltrain.config.overrides import apply_overrides, flatten, key_path
from rltrain.config.saved_settings import differences, is_among
from rltrain.planning.plan import Plan, resolve
from rltrain.runs.folder import RunFolder
from rltrain.training.continuing import NAMING_ENVIRONMENT, require_adjustable

log = logging.getLogger(__name__)


def objects_of(plan: Plan) -> dict[str, Any]:
    """As overrides, which put them back in place of their stored descriptions."""
    return {k: v for k, v in flatten(plan.config.model_dump()).items() if holds_object(v)}


def require_allowed(
    overrides: Mapping[str, Any], run: RunFolder, stored: Document, scope: ImportScope
) -> None:
    """Naming the environment again is no change. Naming another is, where the old one will do."""
    given = flatten(apply_overrides({}, overrides))
    naming = {key: given.pop(key) for key in list(given) if is_among(key, NAMING_ENVIRONMENT)}
    require_adjustable(given, run)
    if _is_another(stored, stored.override(naming)):
        from rltrain.envs.variation import can_be_made

        is_hosted = run.read_record().get("environment") != "compiled"
        if not (is_hosted and holds_object(naming)) and can_be_made(stored.values["env"], scope):
            require_adjustable(naming, run)


def resolve_again(stored: Document, changes: Mapping[str, Any], scope: ImportScope) -> Plan:
    stored = replace(stored, values=recalled(stored.values))
    if not any(key_path([key])[0] == "env" for key in changes):
        return resolve(stored.override(changes), scope)
    from rltrain.envs.variation import vary

    document = vary(stored, changes, scope)
    if not _is_another(stored, document):
        return resolve(document, scope)
    plan = resolve(document.override({"env.compiled": False}), scope)
    log.warning(
        "This is not known to be the environment that the run began with. The run goes on with "
        "it, and its best policy is chosen again on that."
    )
    # Scores are kept apart by their source.
    source = plan.task.source | {"env": str(plan.config.env.id)}
    return replace(plan, task=replace(plan.task, source=source))


def _is_another(stored: Document, document: Document) -> bool:
    changed = differences(flatten(stored.values), flatten(document.values))
    return any(is_among(key, NAMING_ENVIRONMENT) for key in changed)
