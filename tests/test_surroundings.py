"""Keras's settings and the state of the machine's folders have no effect on a run."""

import json
import os
import subprocess
import sys
from pathlib import Path

from helpers import WITH_PROBES, config, probe, same_arrays, weights

import rltrain
from rltrain.engine.compiler import compile_cache

PICTURES = config(
    "a2c",
    probe("Strict", observations="channels_last") | {"num_envs": 2},
    total_steps=16,
    network={"hidden": [4], "cnn": "small", "layer_norm": True, "xla": True},
    params={"rollout_steps": 2},
)
IN_ODD_SURROUNDINGS = """
import json, os, sys, tempfile
import rltrain
tempfile.tempdir = os.environ["HOME"]
rltrain.fit(json.loads(sys.argv[1]), overrides={"env.id": "keras_probe:Strict"}, out="odd")
import keras
settings = keras.config.floatx(), keras.config.image_data_format(), keras.config.dtype_policy().name
print(*settings, os.environ["KERAS_BACKEND"])
"""


def test_a_run_is_the_same_under_other_keras_settings_and_with_nowhere_to_cache():
    Path("keras.json").write_text('{"floatx": "float64", "image_data_format": "channels_first"}')
    # Nothing can be made beneath a file, whoever the user is.
    nowhere = dict.fromkeys(
        ("HOME", "TMPDIR", "RLTRAIN_CACHE_DIR"), str(Path("keras.json/x").absolute())
    )
    # Keras imports Matplotlib, which insists on a folder.
    settings = {"KERAS_HOME": ".", "KERAS_BACKEND": "jax", "MPLCONFIGDIR": "."}
    done = subprocess.run(
        [sys.executable, "-c", IN_ODD_SURROUNDINGS, json.dumps(PICTURES)],
        env=os.environ | WITH_PROBES | nowhere | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["float64", "channels_first", "mixed_float16", "jax"]
    assert same_arrays(weights("odd"), weights(rltrain.fit(PICTURES).run_dir))


def test_the_cache_evicts_its_own_files_and_no_others(monkeypatch):
    monkeypatch.setenv("RLTRAIN_CACHE_DIR", ".")
    monkeypatch.setattr(compile_cache, "MAX_BYTES", 15_000)
    folder = Path("programs")
    folder.mkdir(0o700)
    theirs = [folder / name for name in ("thesis.py", "model.safetensors", "poetry.lock", ".env")]
    for file in theirs:
        file.write_bytes(bytes(20_000))
    for key in ("older", "newer"):
        for file in folder.iterdir():
            os.utime(file, (0, 0))
        with compile_cache.compiling(key, compile_cache.Entry({}, bytes(10_000), {})):
            pass
    assert all(file.exists() for file in theirs)
    assert compile_cache.read("older") is None
    assert compile_cache.read("newer").graph == bytes(10_000)
