"""One HTML file that needs nothing else. Built as a tree, so that text can never become markup."""

import base64
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from rltrain.experiments.comparison import tables
from rltrain.experiments.comparison.groups import Comparison, Group
from rltrain.experiments.comparison.labels import as_text
from rltrain.experiments.comparison.plots import View, render_curves
from rltrain.experiments.comparison.tables import TextTable, printable

_TITLE = "rltrain comparison"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.15rem; margin-top: 2.5rem; overflow-wrap: anywhere }
ul { color: #525c6b; padding-left: 1.2rem }
div { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; text-align: left; border-bottom: 1px solid #dde1e8 }
th { border-bottom-color: #1c2330 }
.figure { text-align: right; white-space: nowrap }
img { display: block; width: 48rem; max-width: 100%; margin: 1.5rem 0 }
summary { cursor: pointer; margin: .5rem 0 }
"""


def render_report(comparison: Comparison, view: View) -> bytes:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "title").text = SubElement(body, "h1").text = _TITLE
    SubElement(head, "style").text = _STYLE
    notes = SubElement(body, "ul")
    for note in tables.footnotes(comparison):
        SubElement(notes, "li").text = note
    environments = comparison.by_environment().values()
    for groups, scores in zip(environments, tables.score_tables(comparison), strict=True):
        SubElement(body, "h2").text = scores.title
        _add_table(body, scores)
        image = base64.b64encode(render_curves([groups], "svg", view)).decode()
        description = f"Learning curves: {tables.heading(groups)}"
        SubElement(body, "img", src=f"data:image/svg+xml;base64,{image}", alt=description)
        for table in (_settings_table(groups), _seeds_table(groups)):
            if table.rows:
                details = SubElement(body, "details")
                SubElement(details, "summary").text = table.title
                _add_table(details, table)
    if (left_out := tables.left_out_table(comparison)).rows:
        SubElement(body, "h2").text = left_out.title
        _add_table(body, left_out)
    return f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n".encode()


def _settings_table(groups: Sequence[Group]) -> TextTable:
    def listed(group: Group) -> str:
        return printable("; ".join(f"{k}={as_text(v)}" for k, v in group.settings.items()))

    rows = [[tables.row_label(group), listed(group)] for group in groups if group.settings]
    return TextTable("Every setting that differs", ["group", "settings"], rows, first_figure=2)


def _seeds_table(groups: Sequence[Group]) -> TextTable:
    rows = [
        [
            tables.row_label(group),
            printable(str(seed.run.path)),
            printable(str(seed.run.config["seed"])),
            f"{seed.score:.6g}",
            f"{seed.run.record.steps:,}",
            f"{seed.run.record.seconds:.1f}",
        ]
        for group in groups
        for seed in group.seeds
    ]
    header = ["group", "run", "seed", "score", "steps", "seconds"]
    return TextTable("Every seed", header, rows, first_figure=2)


def _add_table(parent: Element, table: TextTable) -> None:
    element = SubElement(SubElement(parent, "div"), "table")
    for tag, cells in [("th", table.header), *(("td", row) for row in table.rows)]:
        line = SubElement(element, "tr")
        for column, text in enumerate(cells):
            style = {"class": "figure"} if column >= table.first_figure else {}
            SubElement(line, tag, style).text = text
