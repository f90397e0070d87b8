"""The example notebook, run by a real kernel."""

import re
from pathlib import Path

import nbformat
from helpers import REPOSITORY
from nbclient import NotebookClient


def test_a_notebook_trains_on_a_class_from_a_cell_and_shows_its_progress():
    notebook = nbformat.read(REPOSITORY / "examples/notebook/shop.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    _, training, scoring, _ = (cell for cell in notebook.cells if cell.cell_type == "code")

    (display,) = (output for output in training.outputs if output.output_type == "display_data")
    done, total = re.search(r'value="(\d+)" max="(\d+)"', display.data["text/html"]).groups()
    assert int(done) >= int(total) == 30_000
    assert "eval" in display.data["text/html"]
    assert not any("steps/s" in output.get("text", "") for output in training.outputs)
    printed = "".join(output.get("text", "") for output in scoring.outputs)
    assert int(re.search(r"profit (\d+)", printed)[1]) > 150  # no fixed order earns that
    assert Path("shop_policy/saved_model.pb").exists()
