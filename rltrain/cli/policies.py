"""Commands that take a trained policy."""

from typing import Annotated

import typer

import rltrain
from rltrain.cli import options
from rltrain.cli.output import figure, print_fields, print_json, working


def evaluate(
    target: options.Target,
    overrides: options.Overrides = None,
    episodes: Annotated[int, typer.Option(min=1, help="How many episodes to play.")] = 100,
    seed: options.Seed = 0,
    last: options.Last = False,
    stochastic: options.Stochastic = False,
    import_paths: options.ImportPaths = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a policy on the real Gymnasium environment, or on a variation (env.KEY=VALUE)."""
    from rltrain.config.overrides import parse_overrides

    with working(quiet):
        changes = parse_overrides(overrides or ())
        policy = rltrain.load(target, last=last, import_paths=import_paths or ())
        score = rltrain.evaluate(
            policy, episodes, seed=seed, stochastic=stochastic, overrides=changes
        )
    if as_json:
        print_json(score.to_json())
        return
    low, high = map(figure, score.ci95)
    print_fields(
        {
            "episodes": f"{score.episodes:,}",
            "mean return": f"{figure(score.mean)} (95% interval {low} to {high})",
            "std": score.std,
            "mean length": score.mean_length,
            "capped": f"{score.capped} episodes were cut at env.episode_cap"
            if score.capped
            else None,
            "discounted return": score.discounted_return,
            "predicted value": score.predicted_value,
            **{f"info: {key}": value for key, value in score.info.items()},
        }
    )
