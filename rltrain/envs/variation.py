"""A run's environment, replaced by one that the user names."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rltrain.config.imports import ImportScope
from rltrain.config.loading import Document
from rltrain.envs.creators import accepts, creator_of, find_spec
from rltrain.envs.failures import blaming_environment

log = logging.getLogger(__name__)


def varied(stored: Document, overrides: Mapping[str, Any], scope: ImportScope) -> Document:
    """With the overrides, and without stored `kwargs` that a new environment does not take."""
    document = replace(stored, overridden=()).override(overrides)
    env = document.values["env"]
    if not (document.overrides("env.id") and isinstance(env.get("id"), str)):
        return document
    scope.named_by_user.add(env["id"].strip())
    if not isinstance(kwargs := env.get("kwargs"), dict) or not kwargs:
        return document
    with blaming_environment():
        creator = creator_of(find_spec(env["id"], scope))
    kept = {
        key: value
        for key, value in kwargs.items()
        if document.overrides(f"env.kwargs.{key}") or accepts(creator, key)
    }
    if dropped := ", ".join(key for key in kwargs if key not in kept):
        log.info("%s does not take the run's env.kwargs (%s), so they are left out.",
                 env["id"], dropped)  # fmt: skip
    return replace(document, values=document.values | {"env": env | {"kwargs": kept}})
