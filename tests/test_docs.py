"""The manual against the product."""

import re
import runpy

import pytest
from helpers import REPOSITORY

from rltrain.config.loading import shipped_configs

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_the_config_reference_is_the_schemas():
    reference = runpy.run_path(str(REPOSITORY / "docs/config_reference.py"))["reference"]()
    assert (REPOSITORY / "docs/config.md").read_text() == reference, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_config_names_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert set(re.findall(r"rltrain fit ([a-z0-9_]+)(?:\s|$)", text)) <= shipped_configs().keys()
