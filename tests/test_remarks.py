"""What a run says of its curves: on made-up ones, whose truth is known."""

import json
from pathlib import Path

import numpy as np
import pytest

from rltrain.config.schema import Config
from rltrain.training.remarks import remarks
from rltrain.training.results import FitResult

TIME = np.linspace(0.01, 1, 100)
LEVELS_OFF = 1 - np.exp(-TIME / 0.1)
COLLAPSES = np.where(TIME < 0.75, LEVELS_OFF, 0.1)
TRIALS = 200


def said(training, greedy, spread=0.0):
    """Of a run with a hundred rows, every tenth of which holds an evaluation of ten episodes."""
    rows = [{"step": n + 1, "seconds": 1, "train/return": v} for n, v in enumerate(training)]
    for row, value in zip(rows[9::10], greedy[9::10], strict=True):
        row |= {"eval/return": value, "eval/return_std": spread}
    Path("metrics.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = {"algorithm": "ppo", "env": {"id": "A"}, "total_steps": 100, "eval": {"every": 10}}
    result = FitResult(Path("my run"), "completed", steps=100)
    return " ".join(remarks(Path(), Config.model_validate(settings), result, 0))


def noisy(random, curve, size, memory=0.0):
    noise = random.normal(size=len(curve)) * np.sqrt(1 - memory**2)
    for n in range(1, len(curve)):
        noise[n] += memory * noise[n - 1]
    return curve + size * noise


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-4, 0), (1e4, -3e6)])
@pytest.mark.parametrize(
    ("training", "greedy", "remark"),
    [
        (TIME, TIME, "still improving. To train on: rltrain resume 'my run' total_steps=200"),
        (COLLAPSES, COLLAPSES, "collapsed"),
        (LEVELS_OFF, 0 * TIME, "eval.stochastic=true"),
    ],
)
def test_what_stands_out_is_said_in_any_units(training, greedy, remark, scale, shift):
    random = np.random.default_rng(0)

    def trial():
        curves = (noisy(random, curve, 0.02) * scale + shift for curve in (training, greedy))
        return remark in said(*curves, 0.06 * scale)

    assert sum(trial() for _ in range(20)) >= 18


def test_returns_that_never_vary():
    assert said(0 * TIME, 0 * TIME).startswith("No reward was seen")
    assert said(0 * TIME - 200, 0 * TIME - 200).startswith("Every episode returned -200")


def test_levelling_off_and_a_partial_recovery_are_not_called_improving():
    recovers = np.repeat([37, 209, 269, 362, 142, 127, 145, 160, 218, 216.0], 10)
    assert said(LEVELS_OFF, LEVELS_OFF) == said(recovers, recovers) == ""


@pytest.mark.parametrize(
    ("curve", "size", "memory"),
    [(0 * TIME, 1, 0), (0 * TIME, 1, 0.9), (LEVELS_OFF, 0.02, 0), (LEVELS_OFF, 0.2, 0.9)],
)
def test_noise_seldom_gets_a_remark(curve, size, memory):
    random = np.random.default_rng(0)

    def trial():
        policy = noisy(random, curve, size, memory)
        curves = (noisy(random, policy, size / 2) for _ in range(2))
        return bool(said(*curves, size / 2 * np.sqrt(10)))

    assert sum(trial() for _ in range(TRIALS)) <= 0.03 * TRIALS
