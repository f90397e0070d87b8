"""From run folders to groups: which runs belong together, and which of them count."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rltrain.errors import InputError
from rltrain.experiments.comparison.groups import Comparison, Group, LeftOut, Seed
from rltrain.experiments.comparison.labels import (
    Settings,
    differing_keys,
    environment_label,
    method_labels,
    split_settings,
)
from rltrain.experiments.comparison.reading import Run, find_runs, read_run
from rltrain.experiments.settings import identity
from rltrain.experiments.versions import Versions


class _Environment(NamedTuple):
    label: str
    # How its source differs from that of the first environment with the same settings.
    difference: str | None
    # Each method's settings and runs.
    methods: dict[str, tuple[Settings, list[Run]]]


def compare(
    paths: str | Path | Iterable[str | Path], *, best: bool = False, threshold: float | None = None
) -> Comparison:
    """Compare the runs at or below `paths`, by their last checkpoints or their `best` ones.

    `threshold` takes the place of each environment's own reward threshold.
    """
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"The threshold should be a finite number, not {threshold}.")
    runs = list(map(read_run, find_runs([paths] if isinstance(paths, str | Path) else paths)))
    environments = _sort_out([run for run in runs if run.config])
    groups, notes = [], []
    for environment in environments:
        methods = [method for method, _ in environment.methods.values()]
        labels, unnamed = method_labels(methods)
        differing = differing_keys(methods)
        ranking = []
        for short, (method, members) in zip(labels, environment.methods.values(), strict=True):
            label = f"{environment.label}: {short}" if len(environments) > 1 else short
            goal = members[0].record.reward_threshold if threshold is None else threshold
            seeds, left_out = _score(members, label, best, goal)
            ranking.append(
                Group(
                    label=label,
                    short_label=short,
                    env=environment.label,
                    algorithm=method["algorithm"],
                    settings={key: method[key] for key in differing if key in method},
                    returns_from="evaluation" if members[0].evaluated else "training",
                    metric=members[0].metric,
                    threshold=goal,
                    seeds=seeds,
                    left_out=left_out,
                )
            )
        groups += sorted(ranking, key=lambda group: math.inf if group.mean is None else -group.mean)
        if environment.difference:
            notes.append(f"{environment.label} is kept apart: {environment.difference}.")
        if unnamed:
            notes.append(f"On {environment.label}, groups also differ in {', '.join(unnamed)}.")
    unreadable = [LeftOut(r, "unreadable", r.record.error or "") for r in runs if not r.config]
    return Comparison("best" if best else "last", groups, unreadable, [*notes, *_caveats(groups)])


def _sort_out(runs: Sequence[Run]) -> list[_Environment]:
    tasks: dict[str, list[tuple[Run, Settings, Settings]]] = {}
    for run in runs:
        task, method = split_settings(run)
        # An edit to an installed environment leaves no trace but its threshold.
        key = identity([task, run.record.reward_threshold])
        tasks.setdefault(key, []).append((run, task, method))
    environments: dict[tuple[str, int | None], _Environment] = {}
    uses: Counter[str] = Counter()
    for key, members in tasks.items():
        versions = Versions(run.source for run, *_ in members)
        for run, task, method in members:
            if (key, version := versions.number(run.source)) not in environments:
                uses[label := environment_label(task)] += 1
                label += f" ({uses[label]})" * (uses[label] > 1)
                environments[key, version] = _Environment(label, versions.difference(version), {})
            methods = environments[key, version].methods
            methods.setdefault(identity(method), (method, []))[1].append(run)
    return sorted(environments.values(), key=lambda environment: environment.label)


def _score(
    runs: Sequence[Run], label: str, best: bool, threshold: float | None
) -> tuple[list[Seed], list[LeftOut]]:
    seeds: dict[int, Seed] = {}
    left_out = []
    # Backwards: default folders are named by the time, so the newest of a seed's runs counts.
    for run in reversed(runs):
        record, number = run.record, run.config["seed"]
        score = run.score(best)
        if record.status != "completed":
            left_out.append(LeftOut(run, record.status, record.error or _how_far(run), label))
        elif score is None or not math.isfinite(score):
            reason = "no episode ended" if score is None else f"its score is {score}"
            left_out.append(LeftOut(run, "unscored", reason, label))
        elif number in seeds:
            # A repeat is no new evidence, and would only narrow the interval.
            reason = f"seed {number} is counted from {seeds[number].run.path}"
            left_out.append(LeftOut(run, "repeat", reason, label))
        else:
            curve = [] if threshold is None else run.curve()
            arrival = next((point for point in curve if point.value >= (threshold or 0)), None)
            seeds[number] = Seed(run, score, bool(curve), arrival)
    return [seeds[number] for number in sorted(seeds)], left_out[::-1]


def _how_far(run: Run) -> str:
    # run.json is written when a run starts and ends, so only the log knows about a killed one.
    steps = max([run.record.steps, *(point.step for point in run.curve("seconds"))])
    return f"at step {steps:,}"


def _caveats(groups: Sequence[Group]) -> Iterator[str]:
    def schedules(group: Group) -> set[str]:
        sections = [seed.run.config["eval"] for seed in group.seeds]
        return {identity([part.get("every"), part.get("episodes")]) for part in sections}

    if any(group.seeds and group.ci95 is None for group in groups):
        yield "A single seed gives no interval, and nor do equal scores."
    if any(g.seeds and any(entry.status == "failed" for entry in g.left_out) for g in groups):
        yield "Failed runs are in no statistic, which flatters the groups that have them."
    for group in groups:
        if group.capped:
            yield f"The scores of {group.label} hold {group.capped} episode(s) cut at the cap."
        if step := group.seeds and group.seeds[0].run.record.source_changed_at:
            yield f"The environment's source changed at step {step:,} of {group.label}."
        if group.returns_from == "evaluation" and len(schedules(group)) > 1:
            yield f"The seeds of {group.label} differ in eval.every or eval.episodes."
        if group.threshold is not None and (unlogged := len(group.seeds) - len(group.arrivals)):
            yield f"The threshold figures of {group.label} lack {unlogged} run(s) with no log."
