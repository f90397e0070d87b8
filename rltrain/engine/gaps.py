"""Rollouts from copies that spend some steps on resets, which nothing must learn from.

Collecting goes on until each copy has a rollout's worth of real steps, so some have more. A replay
gets those with the next rollout. For other methods they would be stale by then, and are dropped.
"""

import numpy as np

from rltrain.engine.rows import Columns, Row

# Rows that may wait for a replay. Copies with shorter episodes fall behind without end.
_MOST_WAITING = 32


def real_steps(rows: list[Row]) -> int:
    """Of the copy that has the fewest."""
    return int((np.array([row.time for row in rows]) >= 0).sum(axis=0).min()) if rows else 0


class Gaps:
    def __init__(self, columns: Columns, length: int, copies: int, for_replay: bool) -> None:
        self._columns, self._length, self._for_replay = columns, length, for_replay
        self._skipped = np.zeros(copies, bool)

    def close(self, rows: list[Row]) -> dict[str, np.ndarray]:
        """Take a rollout's columns out of `rows`."""
        columns = self._columns.stack(rows)
        real = columns["time"] >= 0
        if len(rows) == self._length and not self._skipped.any():
            rows.clear()
            return columns
        steps = np.argsort(~real, axis=0, kind="stable")[: self._length]
        taken = steps, np.arange(real.shape[1])
        rollout = {name: column[taken] for name, column in columns.items()}
        # A replay joins a step to the one before, unless it begins an episode.
        rollout["time"][0, self._skipped & self._for_replay] = 0
        real[taken] = False
        waiting = len(rows) - int(real.any(axis=1).argmax()) if real.any() else 0
        if self._for_replay and waiting <= _MOST_WAITING:
            self._skipped[:] = False
            del rows[: len(rows) - waiting]
            for row, left in zip(rows, real[len(real) - waiting :], strict=True):
                row.time[~left] = -1
        else:
            self._skipped[:] = real.any(axis=0)
            rollout["truncated"][-1] |= self._skipped & ~rollout["terminated"][-1]
            rows.clear()
        return rollout
