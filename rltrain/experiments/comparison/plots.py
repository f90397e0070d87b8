"""Learning curves: each group's mean over seeds, in a band of its 95% interval."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rltrain.errors import InputError, import_extra
from rltrain.experiments.comparison import tables
from rltrain.experiments.comparison.groups import Comparison, Group
from rltrain.intervals import mean_interval

_MOST_POINTS = 200
# As many as there are colours that can be told apart.
_MOST_CURVES = 10
_PANEL_INCHES = (7.5, 4.0)
_LEGEND_LINE_INCHES = 0.2
_TEXT_COLUMNS = 80
_STYLE = {
    "text.parse_math": False,  # a `$` in a label is a dollar sign
    "svg.hashsalt": "rltrain",  # the same runs give the same file
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}


class View(NamedTuple):
    """What the curves show; by default, the scored return over its whole range."""

    metric: str | None = None
    y_min: float | None = None


class Band(NamedTuple):
    steps: np.ndarray
    mean: np.ndarray
    # The low and the high edge; NaN at steps that have no interval.
    interval: np.ndarray
    seeds: int


def band(group: Group, metric: str | None = None) -> Band | None:
    """Seeds log at different steps, so each is interpolated onto shared ones."""
    curves = [np.array(curve) for seed in group.seeds if (curve := seed.run.curve(metric))]
    if not curves:
        return None
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    steps = steps[steps >= max(curve[0, 0] for curve in curves)]
    if len(steps) > _MOST_POINTS:
        steps = np.linspace(steps[0], steps[-1], _MOST_POINTS)
    # A seed that stopped early keeps its last value: dropping it would leave only the slow ones.
    values = np.array([np.interp(steps, curve[:, 0], curve[:, 2]) for curve in curves])
    interval = np.array([mean_interval(column) or (np.nan, np.nan) for column in values.T]).T
    return Band(steps, values.mean(axis=0), interval, len(curves))


def render_curves(environments: Sequence[Sequence[Group]], image_format: str, view: View) -> bytes:
    """An image with a panel for each environment's groups."""
    style = import_extra("matplotlib.style", "plot", "Drawing learning curves")
    from matplotlib.figure import Figure

    columns = math.ceil(math.sqrt(len(environments) / 2)) or 1
    rows = math.ceil(len(environments) / columns) or 1
    legend_lines = min(max(map(len, environments), default=0), _MOST_CURVES)
    width, height = _PANEL_INCHES[0], _PANEL_INCHES[1] + legend_lines * _LEGEND_LINE_INCHES
    image = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
        for index, groups in enumerate(environments):
            _draw_panel(figure.add_subplot(rows, columns, index + 1), groups, view)
        metadata = {"Date": None} if image_format == "svg" else None
        figure.savefig(image, format=image_format, dpi=130, metadata=metadata)
    return image.getvalue()


def require_logged(comparison: Comparison, metric: str) -> None:
    runs = [seed.run for group in comparison.groups for seed in group.seeds]
    runs += [entry.run for group in comparison.groups for entry in group.unfinished]
    if not any(run.curve(metric) for run in runs):
        raise InputError(
            f"No run logged '{metric}'. Give a key of metrics.jsonl, such as train/return."
        )


def _draw_group(axes: Any, group: Group, metric: str | None, color: str) -> tuple[Any, str]:
    """Its entry in the legend."""

    def draw(steps: Any, values: Any, **style: Any) -> Any:
        # A line through one point would be invisible.
        return axes.plot(steps, values, color=color, marker="o" * (len(steps) == 1), **style)[0]

    partial = [np.array(points) for e in group.unfinished if (points := e.run.curve(metric))]
    lines = [draw(run[:, 0], run[:, 2], linestyle=":", linewidth=1) for run in partial]
    parts = [f"{len(partial)} unfinished (dotted)"] if partial else []
    if (curve := band(group, metric)) is not None:
        lines.append(draw(curve.steps, curve.mean))
        axes.fill_between(curve.steps, *curve.interval, color=color, alpha=0.18, lw=0)
        total = len(group.seeds) + len(group.left_out)
        count = f"{curve.seeds} of {total}" if curve.seeds < total else str(total)
        parts.insert(0, f"{count} seed{'s' * (total > 1)}")
    if not lines:
        return axes.plot([], [], " ")[0], f"{tables.row_label(group)}: nothing to draw"
    return lines[-1], ", ".join([tables.row_label(group), *parts])


def _draw_panel(axes: Any, groups: Sequence[Group], view: View) -> None:
    shown, metric = groups[:_MOST_CURVES], view.metric
    legend = [_draw_group(axes, group, metric, f"C{n}") for n, group in enumerate(shown)]
    if (threshold := groups[0].threshold) is not None and metric is None:
        line = axes.axhline(threshold, color="0.4", linestyle="--", linewidth=1)
        legend.append((line, f"threshold {threshold:g}"))
    cut = f" (the best {len(shown)} of {len(groups)} groups)" if len(shown) < len(groups) else ""
    axes.set_title(_wrapped(tables.heading(groups) + cut), loc="left", fontsize=11)
    sources = " or ".join(sorted({group.returns_from for group in shown}))
    name = tables.printable(metric or f"{sources} {groups[0].metric}")
    axes.set_ylabel(f"{name}\nmean and 95% interval")
    axes.set_xlabel("environment steps")
    axes.set_xlim(left=0)
    lowest, highest = axes.dataLim.intervaly
    if view.y_min is not None and lowest < view.y_min < highest:
        axes.set_ylim(view.y_min, highest + 0.05 * (highest - view.y_min))
    axes.xaxis.set_major_formatter(lambda steps, _: tables.abbreviated(steps))
    lines, labels = zip(*legend, strict=True)
    axes.legend(lines, list(map(_wrapped, labels)), loc="upper left", bbox_to_anchor=(0, -0.16))


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _TEXT_COLUMNS, max_lines=3, placeholder=" …")
