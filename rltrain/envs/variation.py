"""A run's environment, replaced by one that the user names."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rltrain.config.claims import texts
from rltrain.config.imports import ImportScope
from rltrain.config.loading import Document
from rltrain.config.objects import is_description
from rltrain.envs.creators import accepts, creator_of, find_spec
from rltrain.envs.failures import blaming_environment
from rltrain.errors import InputError

log = logging.getLogger(__name__)


def vary(stored: Document, overrides: Mapping[str, Any], scope: ImportScope) -> Document:
    """With the user's own overrides, which may name another environment."""
    document = replace(stored, overridden=()).override(overrides)
    env = document.values["env"]
    if not (isinstance(env, dict) and document.overrides("env.id") and isinstance(env["id"], str)):
        return document
    scope.named_by_user.add(env["id"].strip())
    if not isinstance(kwargs := env.get("kwargs"), dict):
        return document
    own = [key for key in kwargs if document.overrides(f"env.kwargs.{key}")]
    env = env | {"kwargs": kwargs_for(env["id"], kwargs, own, scope)}
    return replace(document, values=document.values | {"env": env})


def kwargs_for(
    env_id: str, kwargs: dict[str, Any], own: Collection[str], scope: ImportScope
) -> dict[str, Any]:
    """Its `own`, and those of the environment that it replaces as far as it takes them."""
    dropped = []
    # One that cannot be found is reported when it is made.
    with suppress(InputError), blaming_environment():
        creator = creator_of(find_spec(env_id, scope))
        dropped = [key for key in kwargs if key not in own and not accepts(creator, key)]
    if dropped:
        log.info("%s is made without env.kwargs that it does not take: %s.",
                 env_id, ", ".join(dropped))  # fmt: skip
    return {key: value for key, value in kwargs.items() if key not in dropped}


def can_be_made(env: Mapping[str, Any], scope: ImportScope) -> bool:
    """Whether a stored `env` section is enough, with no help from the user."""
    with suppress(InputError), blaming_environment():
        find_spec(env["id"], scope)
        return not any(is_description(text) for _, text in texts(env))
    return False
