"""Commands that tell what is available and what would happen."""

import textwrap

from rltrain.cli import options
from rltrain.cli.output import print_fields, print_json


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
