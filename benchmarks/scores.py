"""Train shipped configs over seeds, and print the score table.

python -m benchmarks.scores [PATTERN ...] [--set key=value ...]
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from multiprocessing import get_context
from statistics import median
from typing import Annotated, Any, NamedTuple

import typer

import rltrain
from rltrain.config.overrides import parse_overrides
from rltrain.engine.compiler import runtime
from rltrain.planning.plan import plan_run

# Configs are tuned on seeds below this one.
FIRST_SEED = 1000


class Goal(NamedTuple):
    """`passes` of `seeds` runs must score within [low, high]. Two of three is the median."""

    low: float
    passes: int = 9
    seeds: int = 10
    episodes: int = 100
    high: float = float("inf")


_long = partial(Goal, passes=2, seeds=3)
_toy_text = partial(Goal, episodes=2000)
_CARTPOLE = (
    "double_dqn dueling_dqn ppo_kl trpo reinforce reinforce_baseline actor_critic a2c a3c sarsa pqn"
)
GOALS = {
    "dqn_cartpole": Goal(475, passes=10),
    "ppo_cartpole": Goal(475, passes=10),
    **{f"{algorithm}_cartpole": Goal(475) for algorithm in _CARTPOLE.split()},
    "value_iteration_frozenlake": _toy_text(0.71),
    "q_learning_frozenlake": _toy_text(0.71),
    "q_learning_taxi": _toy_text(7.7),
    "q_learning_cliffwalking": _toy_text(-13),
    "sarsa_cliffwalking": _toy_text(-19, high=-15),
    "monte_carlo_blackjack": Goal(-0.06, episodes=50_000),
    "dqn_acrobot": Goal(-82),
    "ppo_acrobot": Goal(-82),
    "dqn_mountaincar": Goal(-110),
    "ppo_lunarlander": _long(260),
    "dqn_lunarlander": _long(220),
    "sac_pendulum": Goal(-175),
    "td3_pendulum": Goal(-175),
    "ppo_pendulum": Goal(-175),
    "ppo_halfcheetah": _long(5000),
    "ppo_hopper": _long(2500),
    "sac_halfcheetah": _long(5000),
    "td3_halfcheetah": _long(5000),
    "ppo_pong": Goal(0, passes=1, seeds=1),
}


class Score(NamedTuple):
    best: float
    final: float
    steps: int
    seconds: float


def score(name: str, overrides: dict[str, Any], seed: int) -> Score:
    runtime.own_process()
    with tempfile.TemporaryDirectory() as folder:
        result = rltrain.fit(name, overrides | {"seed": seed}, out=folder)

        def mean_return(last: bool) -> float:
            return rltrain.evaluate(rltrain.load(folder, last=last), GOALS[name].episodes).mean

        best = mean_return(last=False)
        # A tie goes to the later checkpoint, so then the best is the last.
        final = best if result.best_return == result.final_return else mean_return(last=True)
    return Score(best, final, result.steps, result.seconds)


def table_row(name: str, scores: list[Score]) -> tuple[str, bool]:
    goal = GOALS[name]
    best, final, steps, seconds = zip(*scores, strict=True)

    def passes(values: tuple[float, ...]) -> int:
        return sum(goal.low <= value <= goal.high for value in values)

    def summary(values: tuple[float, ...]) -> str:
        return f"{median(values):.4g} ({min(values):.4g}) | {passes(values)}/{len(values)}"

    met = passes(best) * goal.seeds >= goal.passes * len(scores)
    target = f"{goal.low:g}" + (f" to {goal.high:g}" if goal.high < float("inf") else "")
    cells = (f"`{name}`", target, summary(best), summary(final), f"{median(steps):,.0f}")
    return f"| {' | '.join(cells)} | {median(seconds):.1f} | {'yes' if met else 'NO'} |", met


def main(
    patterns: Annotated[list[str] | None, typer.Argument(help="Config names, with *.")] = None,
    changes: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    first_seed: int = FIRST_SEED,
    seeds: Annotated[int | None, typer.Option(help="In place of each row's own count.")] = None,
    jobs: int = 2,
) -> None:
    overrides = parse_overrides(changes or ())
    names = [name for name in GOALS if any(fnmatch(name, p) for p in patterns or ["*"])]
    if not names:
        raise typer.BadParameter(f"no config matches. Choose from: {', '.join(GOALS)}")
    print("| Config | Goal | Best: median (worst) | Seeds | Final: median (worst) | Seeds ", end="")
    print("| Steps | Seconds | Met |\n" + "|---" * 9 + "|")
    # A process can set its thread count only once.
    pools: dict[int, ProcessPoolExecutor] = {}
    all_met = True
    for name in names:
        threads = plan_run(name, overrides).config.threads or 1
        if threads not in pools:
            pools[threads] = ProcessPoolExecutor(max(1, jobs // threads), get_context("spawn"))
        chosen = range(first_seed, first_seed + (seeds or GOALS[name].seeds))
        row, met = table_row(
            name, list(pools[threads].map(partial(score, name, overrides), chosen))
        )
        print(row, flush=True)
        all_met &= met
    raise typer.Exit(0 if all_met else 1)


if __name__ == "__main__":
    typer.run(main)
