"""Sweeps and studies that are run again: respelled, damaged, moved, edited or signalled."""

import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
import yaml
from helpers import REPOSITORY, cli, cli_json
from sweep_helpers import Project, fingerprint, outcome, statuses, wait_until

import rltrain
from rltrain.errors import InputError
from rltrain.runs.folder import RunFolder

pytest.importorskip("optuna")
FORMAT_1 = REPOSITORY / "tests/fixtures/format1"
GRID = FORMAT_1 / "configs/grid.yaml"
SPACE = {"params.learning_rate": [0.5]}


def test_an_old_sweep_knows_its_runs_by_their_settings():
    shutil.copytree(FORMAT_1 / "sweep", "out")
    before = fingerprint("out")
    for grid in (
        {"params.learning_rate": [0.5, 0.1], "params.gamma": [0.99, 0.9]},
        {"params.learning_rate": [0.5], "params.gamma": [0.9]},
        {"params": [{"gamma": 0.9}], "params.learning_rate": ["5e-1", 0.1]},
    ):
        runs = rltrain.sweep(GRID, grid, out="out").runs
        assert len({run.job.run_dir for run in runs}) == len(runs)
        assert fingerprint("out") == before

    grid = {"params.gamma": [0.9], "params.learning_rate": [0.5], "seed": [0, 1]}
    old, new = rltrain.sweep(GRID, grid, out="out", jobs=1).runs
    assert old.job.run_dir == Path("out/grid/params.gamma=0.9,params.learning_rate=0.5/seed-0")
    assert new.result.status == "completed"
    assert before.items() <= fingerprint("out").items()
    assert sorted(len(group.seeds) for group in rltrain.compare("out").groups) == [1, 1, 1, 2]


def test_a_second_value_for_a_key_trains_only_itself():
    first = FORMAT_1 / "sweep/grid/params.gamma=0.9,params.learning_rate=0.5/seed-0"
    shutil.copytree(first, "out/grid/seed-0")
    grid = {"params.gamma": [0.9, 0.8], "params.learning_rate": [0.5]}
    runs = rltrain.sweep(GRID, grid, out="out", jobs=1).runs
    places = [str(run.result.run_dir) for run in runs]
    assert places == ["out/grid/seed-0", "out/grid/params.gamma=0.8/seed-0"]


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 100])
def test_an_old_study_is_rebuilt_from_its_folders(content, caplog):
    shutil.copytree(FORMAT_1 / "study", "a study")
    database, record = Path("a study/study.db"), Path("a study/trial-0001/seed-0/run.json")
    intact = rltrain.tune(GRID, trials=2, seeds=1, out="a study")
    database.unlink() if content is None else database.write_bytes(content)
    before = fingerprint(record.parent)
    assert rltrain.tune(GRID, trials=2, seeds=1, out="a study").trials == intact.trials
    assert "study.db" in caplog.text
    assert fingerprint(record.parent) == before

    best = intact.best_config.read_text()
    database.write_bytes(b"")
    shutil.rmtree(intact.best.folder)
    with pytest.raises(InputError, match=r"study\.db has lost trials.*best\.yaml"):
        rltrain.tune(GRID, trials=2, seeds=1, out="a study")
    assert intact.best_config.read_text() == best


def test_an_old_study_goes_on_with_the_settings_that_it_began_with():
    shutil.copytree(FORMAT_1 / "study", "out")
    # To the study, a key that is left out is one whose default has moved.
    settings = yaml.safe_load(GRID.read_text()) | {"eval": {"every": 1000}}
    result = rltrain.tune(settings, trials=3, seeds=1, out="out")
    assert [trial.status for trial in result.trials] == ["completed"] * 3
    assert (
        yaml.safe_load(RunFolder("out/trial-0002/seed-0").stored_config())["eval"]["episodes"] == 2
    )


def test_scores_of_an_edited_environment_are_never_mixed_and_chdir_moves_nothing():
    project = Project()
    module = min(project.folder.glob("*.py"))
    module.write_text(module.read_text() + f"os.chdir({str(project.folder)!r})\n")
    Path("space.yaml").write_text(yaml.safe_dump(SPACE))
    sweep = ("sweep", "project/walk.yaml", "--jobs", 1)
    tune = ("tune", "project/walk.yaml", "--space", "space.yaml", "--seeds", 1, "--out", "study")
    (run,) = cli_json(*sweep, "--out", "runs/a")["runs"]
    assert run["run_dir"] == "runs/a/walk/seed-0"
    assert Path(cli_json(*tune, "--trials", 1)["best_config"]).exists()

    module.write_text(module.read_text().replace("self.place == self.length", "self.place == 3"))
    for command in ((*sweep, "--out", "runs/a", "--seeds", 2), tune):
        assert f"source of {module.stem} has changed" in cli(*command, status=2).stderr
    cli_json(*sweep, "seed=1", "--out", "runs/b")
    comparison = rltrain.compare("runs")
    assert len(comparison.by_environment()) == 2
    assert f"the source of {module.stem} differs" in comparison.notes[0]


def test_a_study_outlasts_a_signal_to_every_process_a_move_and_a_killed_worker():
    project = Project()
    Path("space.yaml").write_text(yaml.safe_dump(SPACE))
    command = ("tune", project.config, "--space", "space.yaml", "--seeds", 1, "--trials", 1)
    with project.held(4, *command, "env.workers=1", "--out", "out") as running:
        for process in (*psutil.Process(running.pid).children(recursive=True), running):
            process.send_signal(signal.SIGTERM)
        status, document = outcome(running)
    assert (status, document["trials"]) == (143, [])
    assert RunFolder("out/trial-0000/seed-0").status() == "interrupted"

    with project.held(4, *command, "--out", "first") as running:
        Path("first").rename("second")
        Path("first").mkdir()
        assert running.wait(120) == 1
    assert not any(Path("first").iterdir())

    with project.held(4, *command, "--out", "second") as running:
        stretches = len(project.trainers())
        os.kill(project.trainers()[-1][0], signal.SIGKILL)
        wait_until(lambda: len(project.trainers()) > stretches)
        (project.folder / "hold-4").rename("released")
        status, document = outcome(running)
        Path("released").rename(project.folder / "hold-4")
    assert (status, statuses(document, of="trials")) == (0, ["completed"])


def test_a_full_disk_fails_no_trial_and_a_worker_that_always_dies_fails_one():
    project = Project()
    module = min(project.folder.glob("*.py"))
    module.write_text(module.read_text() + FAULTS)
    (project.folder / "full").touch()
    with pytest.raises(rltrain.RunFailed, match="No space left"):
        rltrain.tune(project.config, space=SPACE, trials=1, seeds=1, out="out")
    (project.folder / "full").unlink()
    (trial,) = rltrain.tune(project.config, space=SPACE, trials=1, seeds=1, out="out").trials
    assert trial.status == "failed"
    assert "signal 9" in trial.error


def test_a_hung_worker_does_not_keep_a_stopped_sweep_alive(monkeypatch):
    project = Project()
    module = min(project.folder.glob("*.py"))
    module.write_text(module.read_text() + FAULTS)
    (project.folder / "hang").touch()
    monkeypatch.setattr("rltrain.experiments.workers.dispatcher.SAVING_SECONDS", 0.2)

    def stop_once_hung(_):
        if (project.folder / "hung").exists():
            (project.folder / "hung").unlink()
            os.kill(os.getpid(), signal.SIGTERM)

    with pytest.raises(rltrain.Interrupted) as stop:
        rltrain.sweep(project.config, callback=stop_once_hung)
    assert statuses(stop.value.result.to_json()) == ["interrupted"]


FAULTS = """
import errno, signal
step = Corridor.step

def faulty_step(self, action):
    if os.getpid() != TESTS and self.steps > 100:
        if (self.desk / "full").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if (self.desk / "hang").exists():
            (self.desk / "hung").touch()
            os.kill(os.getpid(), signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGKILL)
    return step(self, action)

Corridor.step = faulty_step
""".replace("TESTS", str(os.getpid()))
