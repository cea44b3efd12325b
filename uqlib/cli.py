"""The ``uqlib`` command."""

import argparse
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import uqlib

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        options.action(options)
    except (ValueError, OSError, FloatingPointError, ModuleNotFoundError) as error:
        print(f"uqlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nuqlib: stopped. Repeat the command to go on from here.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("uqlib", description="Uncertainty in deep classification.")
    parser.add_argument("--version", action="version", version=uqlib.__version__)
    study = parser.add_subparsers(required=True).add_parser("study", help="the papers' experiments")
    actions = study.add_subparsers(required=True)
    actions.add_parser("list", help="name the studies").set_defaults(action=_list)

    run = actions.add_parser("run", help="run or resume a study, and write its record")
    run.set_defaults(action=_run)
    run.add_argument("name", help="one of the names that `uqlib study list` prints")
    run.add_argument("--scale", choices=["cpu", "paper"], default="cpu", help="default: cpu")
    run.add_argument("--device", help="such as cpu or cuda:1; default: the best there is")
    run.add_argument("--seeds", type=int, metavar="N", help="how many repeats")
    run.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    run.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: NAME-SCALE-TIME.json, here"
    )
    return parser


def _list(options: argparse.Namespace) -> None:
    from uqlib import studies  # torch takes seconds to load, which --help shouldn't wait for

    for name, title in studies.available().items():
        print(f"{name:14}{title}")


def _run(options: argparse.Namespace) -> None:
    from uqlib import studies

    output = options.output or f"{options.name}-{options.scale}-{datetime.now():%Y%m%d-%H%M%S}.json"
    record = studies.run(
        options.name,
        scale=options.scale,
        seeds=options.seeds,
        device=options.device,
        scheduler=options.scheduler,
        output=output,
    )
    print(studies.ledger(record).to_string(index=False, float_format="{:.3f}".format, na_rep=""))
    print(f"\nThe record is in {output}")
