import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # Set before workers start, so that they share one compile cache and leave the user's alone.
    if not hasattr(config, "workerinput"):
        home = tempfile.TemporaryDirectory(prefix="rltrain-tests-")
        config.add_cleanup(home.cleanup)
        os.environ.setdefault("RLTRAIN_CACHE_DIR", str(Path(home.name, "cache")))
        os.environ["RLTRAIN_DATA_DIR"] = str(Path(home.name, "data"))
    os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
    from rltrain.engine.compiler import runtime

    runtime.own_process()
    runtime.start(threads=1)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
