"""`ranvier demo`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from ranvier.cli import terminal
from ranvier.cli.network_options import naming_options
from ranvier.cli.options import Jobs, option


def demo(
    context: typer.Context,
    name: Annotated[Literal["digits"], typer.Argument(metavar="NAME", help="The lesson: digits.")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="For digits: a folder of MNIST's four files.")
    ] = None,
    *,
    seed: Annotated[int, option(None, "N", "Fixes the training.", min=0, max=2**32 - 1)] = 0,
    n_jobs: Jobs = None,
) -> None:
    """Show an idea in a few seconds, with no download.

    \b
    Examples:
      ranvier demo digits
      ranvier demo digits mnist/
    """
    with naming_options(context, [str(folder)]):
        for line in import_module(f"ranvier.demos.{name}").run(folder, seed, n_jobs):
            terminal.say(line)
