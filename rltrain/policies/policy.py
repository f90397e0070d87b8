"""A trained agent, for acting on raw observations."""

from functools import cached_property
from typing import Any

from rltrain.algorithms.agent import Agent
from rltrain.config.schema import Config
from rltrain.envs.spaces import Spaces
from rltrain.errors import InputError
from rltrain.policies.players import Player, Players
from rltrain.policies.programs import PolicyPrograms


class Policy:
    """Normalisation statistics stay as they were saved."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        # Taken before training adds its own, these are what a policy checkpoint holds.
        self.variables = agent.variables()
        self.programs = PolicyPrograms(agent, self.variables)

    @property
    def config(self) -> Config:
        return self.agent.setup.config

    @property
    def spaces(self) -> Spaces:
        return self.agent.spaces

    @property
    def has_deterministic_form(self) -> bool:
        return self.programs.has_deterministic_form

    @property
    def has_memory(self) -> bool:
        return self.agent.memory_width > 0

    def new_episode(self) -> Player:
        """What acts through one episode, and carries the memory if there is any."""
        return Player(self)

    def new_episodes(self, count: int) -> Players:
        """What acts on batches: `count` episodes side by side."""
        return Players(self, count)

    def act(self, observation: Any, stochastic: bool = False, mask: Any = None) -> Any:
        """A member of the action space. `mask` marks the allowed actions."""
        return self._forgetful.act(observation, stochastic, mask)

    def value(self, observation: Any, mask: Any = None) -> float:
        """The learned V(s), or the Q of the action that `act` takes, in units of reward."""
        return self._forgetful.value(observation, mask)

    def variables_changed(self) -> None:
        """Acting keeps a copy of the weights until this is called."""
        self.programs.variables_changed()

    @cached_property
    def _forgetful(self) -> Player:
        if self.has_memory:
            raise InputError(
                "This policy has memory, so it must know where episodes begin. At each reset, take "
                "player = policy.new_episode(), and call player.act and player.value."
            )
        return self.new_episode()
