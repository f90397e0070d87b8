"""Which runs a sweep stands for, and what it refuses before training any."""

from pathlib import Path

import pytest
from helpers import cli, config

from rltrain.errors import InputError
from rltrain.experiments.sweep import sweep
from rltrain.experiments.sweep.grid import expand, parse_grid

LAKE = config("q_learning", "FrozenLake-v1", total_steps=100)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1e-3,3e-4", [0.001, 0.0003]),
        ("[64,64],[128]", [[64, 64], [128]]),
        ("{start: 1, end: 0},0.1", [{"start": 1, "end": 0}, 0.1]),
        ("'a,b',null", ["a,b", None]),
        ("mine:Maze-v0,ALE/Pong-v5", ["mine:Maze-v0", "ALE/Pong-v5"]),
    ],
)
def test_commas_split_values_only_outside_brackets_and_quotes(text, values):
    assert parse_grid([f"key={text}"]) == {"key": values}


def test_seeds_count_up_from_the_configs_and_come_round_by_round():
    points = expand([LAKE], {"seed": [1000], "params.gamma": [0.9, 0.5], "threads": [1]}, 2, ())
    assert [str(point.folder) for point in points] == [
        f"q_learning_frozenlake-v1/params.gamma={gamma}/seed-{seed}"
        for seed in (1000, 1001)
        for gamma in (0.9, 0.5)
    ]
    assert points[3].overrides == {"params.gamma": 0.5, "threads": 1, "seed": 1001}
    assert [p.overrides["seed"] for p in expand([LAKE | {"seed": 7}], {}, 2, ())] == [7, 8]
    assert [p.overrides["seed"] for p in expand([LAKE], {"seed": [9, 3]}, 1, ())] == [9, 3]


def test_awkward_values_and_namesake_configs_get_safe_folders_of_their_own():
    values = ["../../a", "a", "A", "$(a)", "é" * 300, "é" * 301]
    points = expand([LAKE, LAKE | {"total_steps": 200}], {"env.log_info": values}, 1, ())
    assert len({str(point.folder).casefold() for point in points}) == 12
    for point in points:
        assert len(point.folder.parts) == 3
        assert "$" not in str(point.folder)
        point.folder.mkdir(parents=True)


@pytest.mark.parametrize(
    ("grid", "seeds", "message"),
    [
        ({"params.gamma": [0.9, 1.5]}, 1, "params.gamma: should be less than or equal to 1"),
        ({"env": ["FrozenLake-v1", "Pendulum-v1"]}, 1, "does not fit Pendulum-v1"),
        ({"seed": [0, -1]}, 1, "override seed"),
        ({"seed": [0, 1]}, 2, "either a list of seeds or --seeds"),
        ({"params.gamma": [0.5, 5e-1]}, 1, "given twice"),
        ({"seed": [1, 1.0]}, 1, "given twice"),
        ({"params.gamma": []}, 1, "one or more values"),
        ({"params.gamma": [0.5, 0.9]}, 10**9, "2,000,000,000 runs, and the limit is 10,000"),
    ],
)
def test_one_bad_run_refuses_the_whole_sweep(grid, seeds, message):
    with pytest.raises(InputError, match=message):
        sweep(LAKE, grid, seeds=seeds, out="out")
    assert not Path("out").exists()


def test_a_mistake_exits_with_2_and_one_message():
    Path("lake.yaml").write_text("algorithm: q_learning\nenv: FrozenLake-v1\n")
    done = cli("sweep", "lake.yaml", "params.gama=0.9,0.5", "--json", status=2)
    assert done.stderr == "error: override params.gama: unknown key. Did you mean 'gamma'?\n"
    assert not done.stdout


def test_namesake_configs_keep_their_folders_when_total_steps_is_raised():
    for folder, algorithm in (("a", "q_learning"), ("b", "sarsa")):
        Path(folder).mkdir()
        Path(folder, "config.yaml").write_text(f"algorithm: {algorithm}\nenv: FrozenLake-v1\n")
    first, again = (
        [p.folder for p in expand(["a/config.yaml", "b/config.yaml"], {"total_steps": [n]}, 1, ())]
        for n in (100, 200)
    )
    assert first == again
    assert len(set(first)) == 2
