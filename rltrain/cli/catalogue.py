"""Commands that tell what is available and what would happen."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from rltrain.cli import options
from rltrain.cli.output import print_fields, print_json, working
from rltrain.errors import InputError


def list_all(as_json: options.Json = False, quiet: options.Quiet = False) -> None:
    """List the algorithms and the shipped configs."""
    from rltrain.algorithms.registry import ALGORITHMS
    from rltrain.config.loading import shipped_configs

    summaries = {name: entry.summary for name, entry in ALGORITHMS.items()}
    if as_json:
        algorithms = [{"name": name, "summary": summary} for name, summary in summaries.items()]
        print_json({"algorithms": algorithms, "configs": list(shipped_configs())})
        return
    print("Algorithms")
    print_fields({f"  {name}": summary for name, summary in summaries.items()})
    print("\nShipped configs, for `rltrain fit NAME`")
    print(textwrap.indent(textwrap.fill("  ".join(shipped_configs()), 90), "  "))


def check(
    config: options.ConfigName,
    overrides: options.Overrides = None,
    import_paths: options.ImportPaths = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Try a config and its environment, and show what was found and the resolved config."""
    from rltrain.config.overrides import parse_overrides
    from rltrain.planning import checking
    from rltrain.planning.plan import plan_run

    with working(quiet):
        plan = plan_run(config, parse_overrides(overrides or ()), import_paths or ())
        report = checking.check(plan)
    if as_json:
        print_json(report)
        return
    from rltrain.planning.limits import gigabytes

    memory = {name: gigabytes(size) for name, size in report["memory_bytes"].items()}
    # Comments, so that the output is a config.
    print(f"# {report['verdict']}")
    for label, key in (("warning", "warnings"), ("found", "findings"), ("note", "notices")):
        for remark in report[key]:
            print(textwrap.indent(f"{label}: {remark}", "# "))
    print("#")
    print_fields(
        {
            "# environment": f"{plan.config.env.id} ({report['environment']})",
            "# observations": textwrap.shorten(report["observation_space"], 300),
            "# actions": textwrap.shorten(report["action_space"], 300),
            "# time limit": report["time_limit"] or "none",
            "# algorithms": ", ".join(report["algorithms"]),
            "# acts": report["acting"],
            "# memory": "about {total} (replay {replay}), of {available} available".format(
                **memory
            ),
        }
    )
    print(f"\n{plan.config.to_yaml()}", end="")


def new(
    algorithm: Annotated[str, typer.Argument(metavar="ALGORITHM", help="See `rltrain list`.")],
    env: Annotated[str, typer.Argument(metavar="ENV", help="A Gymnasium id, or module:Name-v0.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to stdout.")
    ] = None,
    import_paths: options.ImportPaths = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a commented config, with defaults that suit the environment's spaces."""
    from rltrain.config import yaml_text
    from rltrain.planning.new_config import starting_config
    from rltrain.planning.plan import plan_run
    from rltrain.runs.atomic import write_text
    from rltrain.runs.folder import writing_to

    if out is not None and out.exists():
        raise InputError(f"{out} already exists. Choose another --out.")
    with working(quiet):
        text = starting_config(
            plan_run({"algorithm": algorithm, "env": env}, {}, import_paths or ())
        )
    if out is not None:
        with writing_to(out):
            write_text(out, text)
    if as_json:
        print_json({"config": yaml_text.parse(text, "config")[0], "yaml": text, "path": out})
    else:
        print(text if out is None else f"{out}\n", end="")
