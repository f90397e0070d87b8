"""`compare`, mostly on run folders that are written here instead of trained."""

import base64
import csv
import json
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, config, metric_rows
from scipy import stats

import rltrain
from rltrain.cli.compare import print_comparison
from rltrain.config import yaml_text
from rltrain.config.overrides import apply_overrides, parse_overrides
from rltrain.config.schema import Config
from rltrain.errors import InputError
from rltrain.experiments.comparison import compare
from rltrain.experiments.comparison.files import save
from rltrain.experiments.comparison.plots import band
from rltrain.planning.plan import plan_run
from rltrain.runs.folder import RunFolder
from rltrain.training.results import FitResult

BASE = Config.model_validate(
    {"algorithm": "ppo", "env": {"id": "CartPole-v1"}, "eval": {"every": 100}}
).model_dump()


def write_run(name, *overrides, returns=(1.0,), base=BASE, **record):
    """A run that logs `returns` 100 steps and 2 seconds apart."""
    folder = RunFolder(Path("runs", name))
    folder.path.mkdir(parents=True)
    settings = apply_overrides(base, parse_overrides(overrides))
    folder.config_file.write_text(yaml_text.dump(settings))
    metric = "eval/return" if settings["eval"]["every"] else "train/return"
    rows = [
        {"step": 100 * n, "seconds": 2.0 * n, "train/return": -7.0, metric: value}
        for n, value in enumerate(returns, 1)
    ]
    folder.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = FitResult(folder.path, "completed", 100 * len(rows), 0, 9.0, max(returns), returns[-1])
    folder.write_record(result.to_json() | {"id": name, "reward_threshold": 475.0} | record)
    return folder


def write_seeds(name, curves, *overrides):
    for seed, returns in enumerate(curves):
        write_run(f"{name}/seed-{seed}", f"seed={seed}", *overrides, returns=returns)


def groups(**options):
    return compare("runs", **options).to_json()["groups"]


def seeds_by_label():
    return {group["label"]: group["runs"] for group in groups()}


def printed(capsys, **options):
    print_comparison(compare("runs", **options))
    return capsys.readouterr().out


def svg_text(svg):
    """Matplotlib draws text as outlines, and names each in a comment."""
    return re.findall(r"<!-- (.*?) -->", svg)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


@pytest.mark.parametrize("count", [2, 3, 7, 10, 25])
def test_statistics_match_scipy(count):
    scores = np.random.default_rng(count).exponential(100, count)
    write_seeds("a", [[score] for score in scores])
    (group,) = groups()
    reference = stats.ttest_1samp(scores, 0).confidence_interval()
    assert group["runs"] == count
    assert group["mean"] == pytest.approx(stats.tmean(scores))
    assert group["iqm"] == pytest.approx(stats.trim_mean(scores, 0.25))
    assert group["ci95"] == pytest.approx(list(reference))


def test_one_seed_and_equal_seeds_have_no_interval():
    write_seeds("a", [[0.1]] * 7, "params.gamma=0.9")
    write_seeds("b", [[0.0]], "params.gamma=0.8")
    assert [group["ci95"] for group in groups()] == [None, None]


def test_scores_the_last_checkpoint_or_the_best_and_says_which(capsys):
    write_run("a", returns=[10.0, 90.0, 30.0])
    assert (groups()[0]["mean"], groups(best=True)[0]["mean"]) == (30, 90)
    assert "last checkpoint" in printed(capsys)
    assert "best checkpoint" in printed(capsys, best=True)


def test_seeds_that_never_reach_the_threshold_count_in_its_median():
    write_seeds("a", [[475, 0, 500], [0, 0, 480], [0, 0, 474]])
    keys = ("threshold", "reached", "steps_to_threshold", "seconds_to_threshold")
    assert [groups()[0][key] for key in keys] == [475, 2, 300, 6.0]
    assert [groups(threshold=490)[0][key] for key in keys] == [490, 1, None, None]
    assert [groups(threshold=0)[0][key] for key in keys] == [0, 3, 100, 2.0]


def test_training_returns_are_labelled_and_kept_apart(capsys):
    write_run("on", returns=[5.0])
    write_run("off", "seed=1", "eval.every=0", returns=[1.0, 480.0])
    found = [(g["returns_from"], g["mean"], g["steps_to_threshold"]) for g in groups()]
    assert found == [("training", 480, 200), ("evaluation", 5, None)]
    assert "eval=off (training)" in printed(capsys)


def test_settings_that_leave_learning_alone_split_nothing():
    incidental = ["threads=2", "log.every=7", "checkpoint.keep=9", "env.workers=2", "eval.every=9"]
    for seed, override in enumerate([*incidental, "eval.video=gif"]):
        write_run(str(seed), f"seed={seed}", override)
    assert seeds_by_label() == {"ppo": 6}
    assert any("differ in eval.every" in note for note in compare("runs").notes)


def test_labels_name_what_differs_with_the_best_first():
    write_seeds("a", [[1]] * 2, "params.learning_rate=1e-3", "network.hidden=[8,8]")
    write_seeds("b", [[2]] * 3, "params.learning_rate={start: 0.1, end: 0, fraction: 1}")
    assert list(seeds_by_label().items()) == [
        ("network.hidden=[64,64] learning_rate=0.1→0", 3),
        ("network.hidden=[8,8] learning_rate=0.001", 2),
    ]


def test_labels_stay_short_across_algorithms_and_leave_out_what_follows():
    variants = [("dqn", {}), ("ppo", {}), ("sarsa", {"table": True}), ("sarsa", {"table": False})]
    for index, (algorithm, params) in enumerate(variants):
        plan = plan_run({"algorithm": algorithm, "env": "FrozenLake-v1", "params": params})
        write_run(str(index), base=plan.config.model_dump())
    assert set(seeds_by_label()) == {"dqn", "ppo", "sarsa table=true", "sarsa table=false"}
    assert "params.trace_lambda" in compare("runs").notes[0]


@pytest.mark.parametrize(
    ("override", "name"),
    [
        ("env.id=Acrobot-v1", "Acrobot-v1"),
        ("env.kwargs.gravity=3", "CartPole-v1 gravity=3"),
        ("env.max_episode_steps=50", "CartPole-v1 max_episode_steps=50"),
        ("env.wrappers=[{id: Clip, kwargs: {most: 1}}]", "CartPole-v1 wrappers=[Clip{most: 1}]"),
    ],
)
def test_different_environments_are_never_pooled(override, name):
    write_run("a")
    write_run("b", "seed=1", override)
    assert seeds_by_label() == {"CartPole-v1: ppo": 1, f"{name}: ppo": 1}
    assert set(compare("runs").by_environment()) == {"CartPole-v1", name}


def test_fine_tuned_runs_are_grouped_by_where_they_started():
    write_run("scratch")
    for seed in (1, 2):
        write_run(str(seed), f"seed={seed}", init_from=f"old/seed-{seed}/best")
    assert seeds_by_label() == {"init_from=null": 1, "init_from=old/seed-*/best": 2}


def test_a_seed_counts_once_however_often_it_was_run_or_named():
    write_run("run-9", returns=[1.0])
    write_run("run-10", returns=[2.0])
    Path("link").symlink_to("runs")
    Path("notes.txt").touch()
    comparison = compare(["runs", "runs/run-9", "link", "notes.txt"])
    assert comparison.groups[0].scores == [2.0]
    assert [(e.run.path.name, e.status) for e in comparison.left_out] == [("run-9", "repeat")]


def test_runs_without_a_result_are_shown_and_not_scored(capsys):
    write_run("good", returns=[3.0])
    write_run("failed", "seed=1", status="failed", error="the weights became NaN")
    write_run("interrupted", "seed=2", status="interrupted")
    killed = write_run("killed", "seed=3", status="running", steps=0, returns=[1.0, 2.0])
    killed.metrics_file.write_text(killed.metrics_file.read_text() + '{"step": 300, "seconds": ')
    write_run("unscored", "seed=4", final_return=None)
    with write_run("running", "seed=5", status="running").locked():
        comparison, text = compare("runs"), printed(capsys)
    assert comparison.groups[0].scores == [3.0]
    expected = ["failed", "interrupted", "killed", "running", "unscored"]
    assert [(e.run.path.name, e.status) for e in comparison.left_out] == [(s, s) for s in expected]
    for phrase in ("1 of 6", "the weights became NaN", "at step 200", "flatters"):
        assert phrase in text


def test_a_group_whose_runs_all_failed_keeps_its_row(capsys):
    write_run("a", "params.gamma=0.5", status="failed")
    write_run("b", "params.gamma=0.9", returns=[-3.0])
    assert [(g["label"], g["mean"]) for g in groups()] == [("gamma=0.9", -3), ("gamma=0.5", None)]
    assert re.search(r"gamma=0.5 +0 of 1", printed(capsys))
    save(compare("runs"), plot="curves.svg")
    assert "gamma=0.5: nothing to draw" in svg_text(Path("curves.svg").read_text())


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("run.json", None),
        ("run.json", b'{"format": 1, "sta'),
        ("run.json", b'{"format": 1, "status": "completed", "final_return": "high"}'),
        ("config.yaml", None),
        ("config.yaml", b""),
        ("config.yaml", b"env: [unclosed"),
        ("config.yaml", b"- a list"),
        ("config.yaml", b"\xff\xfe"),
    ],
)
def test_a_damaged_run_is_listed_with_the_file_at_fault(file, content):
    write_run("good")
    damaged = write_run("bad", "seed=1").path / file
    damaged.unlink() if content is None else damaged.write_bytes(content)
    found = compare("runs").to_json()
    (entry,) = found["left_out"]
    assert (found["groups"][0]["runs"], entry["status"]) == (1, "unreadable")
    assert file in entry["reason"]


def test_capped_scores_are_marked(capsys):
    write_run("a", capped=3)
    assert (groups()[0]["capped"], groups()[0]["seeds"][0]["capped"]) == (3, 3)
    assert "ppo (capped)" in printed(capsys)


def test_the_settings_that_ran_win_over_an_edited_file():
    run = write_run("a", config=yaml_text.dump(BASE))
    run.config_file.write_text(yaml_text.dump(BASE | {"seed": 9}))
    assert groups()[0]["seeds"][0]["seed"] == 0


def test_an_unknown_source_joins_the_only_version_but_none_of_several():
    write_run("old")
    write_run("a", "seed=1", source={"maze": "1"})
    assert [group["runs"] for group in groups()] == [2]
    write_run("b", "seed=2", source={"maze": "2"})
    write_run("c", "seed=3", source={"maze": "2"}, source_changed_at=50)
    assert [group["runs"] for group in groups()] == [1] * 4


def test_a_lost_log_is_not_taken_for_a_missed_threshold():
    write_seeds("a", [[500], [500]])
    Path("runs/a/seed-1/metrics.jsonl").unlink()
    assert [groups()[0][key] for key in ("runs", "steps_to_threshold")] == [2, 100]
    assert any("no log" in note for note in compare("runs").notes)


def test_a_narrow_terminal_keeps_labels_and_figures_whole(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    for rate in (0.001, 0.002):
        write_seeds(str(rate), [[480], [500]], f"params.critic_learning_rate={rate}")
    text = printed(capsys)
    assert re.search(r"critic_learning_rate=0.002 +2 +490.0 +362.9 to 617.1", text)
    assert re.search(r"critic_learning_rate=0.002 +2/2 +100 +2.0", text)


def test_curves_keep_a_seed_that_stopped_early():
    write_seeds("a", [[10, 20], [30, 40, 60]])
    (group,) = compare("runs").groups
    curve = band(group)
    assert curve.steps.tolist() == [100, 200, 300]
    assert curve.mean.tolist() == [20, 30, 40]
    assert curve.interval.round().tolist() == [[-107, -97, -214], [147, 157, 294]]
    assert band(group, "train/return").mean.tolist() == [-7] * 3


def test_y_min_cuts_the_axis():
    write_run("a", returns=[-9000.0, -20.0, -10.0], reward_threshold=None)
    save(compare("runs"), plot="curves.svg", y_min=-100)
    ticks = [int(t[1:]) for t in svg_text(Path("curves.svg").read_text()) if t.startswith("−")]
    assert max(ticks) == 100


def test_a_users_text_stays_text_everywhere(capsys):
    text = r"[/red]:cat:<script>$\oops$"
    write_run("a", f"params.note='{text}'", "algorithm='=1+1'")
    write_run("b", "params.note='@SUM(1)'", "algorithm='=1+1'")
    write_run("[bold]<b>\x1b[2J", "algorithm='=1+1'", status="failed", error="[/x]<i>")
    Path("runs/b").rename("=b")
    comparison = compare(["runs", "=b"])
    print_comparison(comparison)
    save(comparison, html="report.html", csv="table.csv")
    page = Page("report.html")
    for shown in (capsys.readouterr().out, " ".join(page.text)):
        assert all(part in shown for part in (text, r"[bold]<b>\x1b[2J", "[/x]<i>"))
    assert not page.tags & {"script", "b", "i"}
    (image,) = page.links
    svg = base64.b64decode(image.removeprefix("data:image/svg+xml;base64,")).decode()
    assert r"&lt;script&gt;$\oops$" in svg
    cells = {cell for row in csv.reader(Path("table.csv").read_text().splitlines()) for cell in row}
    assert {"'=1+1", "'@SUM(1)", "'=b"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_csv_keeps_negative_numbers_as_numbers_and_lists_unreadable_runs():
    write_seeds("a", [[-1.0], [-3.0]])
    write_run("bad").record_file.write_text("")
    save(compare("runs"), csv="new/table.csv")
    group, lost = csv.DictReader(Path("new/table.csv").read_text().splitlines())
    assert [group[key][:5] for key in ("mean", "ci95_low", "ci95_high")] == [
        "-2.0",
        "-14.7",
        "10.70",
    ]
    assert (lost["label"], lost["left_out_dirs"]) == ("unreadable", "runs/bad")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plot": "curves.jpg", "csv": "table.csv"}, ".png or .svg"),
        ({"csv": "runs"}, "Cannot write to runs"),
        ({"plot": "curves.png", "metric": "return"}, "No run logged 'return'"),
        ({"metric": "train/return"}, "Add --plot"),
    ],
)
def test_mistakes_in_saving_get_a_message_and_write_nothing(options, message):
    write_run("a")
    with pytest.raises(InputError, match=message):
        save(compare("runs"), **options)
    assert [path.name for path in Path().iterdir()] == ["runs"]


def test_drawing_without_matplotlib_names_the_extra(monkeypatch):
    write_run("a")
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    with pytest.raises(InputError, match="'plot' extra"):
        save(compare("runs"), html="report.html")


def test_a_path_without_runs_is_a_usage_error():
    assert "typo does not exist" in cli("compare", "typo", status=2).stderr
    with pytest.raises(InputError, match="No runs in"):
        compare(".")


def test_the_command_compares_real_runs_without_tensorflow():
    settings = config("random", "CartPole-v1", total_steps=600, eval__every=300, eval__episodes=2)
    results = [rltrain.fit(settings, {"seed": seed}) for seed in (0, 1)]
    done = cli(
        *("compare", "runs", "--json", "--best", "--threshold", 1, "--plot", "curves.png"),
        env={"PYTHONPROFILEIMPORTTIME": "1"},
    )
    (group,) = json.loads(done.stdout)["groups"]
    first = next(row for row in metric_rows(results[0].run_dir) if "eval/return" in row)
    assert (group["label"], group["runs"]) == ("random", 2)
    assert group["mean"] == pytest.approx(np.mean([result.best_return for result in results]))
    assert group["steps_to_threshold"] == first["step"]
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")
    assert "matplotlib" in done.stderr
    assert "tensorflow" not in done.stderr
