"""Streaming an environment's frames into a GIF or an MP4."""

import math
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rltrain.config.imports import ImportScope
from rltrain.config.schema import EnvConfig
from rltrain.envs.failures import blaming_environment
from rltrain.envs.generators import keeping_globals
from rltrain.envs.making import frame_rate, make_env
from rltrain.errors import InputError, import_extra

# A palette for each frame lets a GIF be written as it plays, in constant memory.
_PALETTE = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
# Viewers slow a faster GIF down, so frames are left out instead.
_MOST_FRAMES_A_SECOND = 50
FORMATS: dict[str, dict[str, Any]] = {
    ".gif": {
        "codec": "gif",
        "pix_fmt_out": "pal8",
        "quality": None,
        "macro_block_size": 1,
        "output_params": ["-filter_complex", _PALETTE],
    },
    ".mp4": {"macro_block_size": 2},
}


def require_filmable(config: EnvConfig, scope: ImportScope) -> None:
    for module in ("imageio_ffmpeg", "pygame"):
        import_extra(module, "video", "Recording a video")
    with keeping_globals(), blaming_environment(), make_env(config, scope, "rgb_array") as env:
        env.reset(seed=0)
        try:
            env.render()
        except Exception as error:
            if "mujoco" not in sys.modules or "OpenGL" not in str(error):
                raise
            raise InputError(
                "MuJoCo has no display to draw on. Set MUJOCO_GL=egl, or without a GPU "
                "MUJOCO_GL=osmesa, which needs the OSMesa library."
            ) from None


class Recorder(gym.Wrapper):
    """The file is complete once the environment is closed."""

    def __init__(self, env: gym.Env, path: Path) -> None:
        super().__init__(env)
        self._path = path
        self._writer: Any = None
        self._at_start = False
        self._frames = 0
        self._stride = math.ceil(frame_rate(env) / _MOST_FRAMES_A_SECOND)

    def reset(self, **arguments: Any) -> Any:
        # Filmed only if a step follows: the last episode is followed by a reset too.
        self._at_start = True
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        if self._at_start:
            self._at_start = False
            self._add_frame()
        outcome = self.env.step(action)
        self._add_frame()
        return outcome

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
        self.env.close()

    def _add_frame(self) -> None:
        self._frames += 1
        if (self._frames - 1) % self._stride:
            return
        frame = np.ascontiguousarray(self.env.render(), np.uint8)
        if self._writer is None:
            self._writer = import_extra("imageio_ffmpeg", "video", "Recording").write_frames(
                str(self._path.absolute()),
                frame.shape[1::-1],
                fps=frame_rate(self) / self._stride,
                ffmpeg_log_level="error",
                **FORMATS[self._path.suffix.lower()],
            )
            self._writer.send(None)
        self._writer.send(frame)
