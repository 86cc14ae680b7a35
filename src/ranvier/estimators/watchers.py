"""Showing how training goes."""

from collections.abc import Iterator
from contextlib import contextmanager

from ranvier.solvers.monitor import Watcher
from ranvier.solvers.progress import Progress


def print_iteration(progress: Progress) -> None:
    print(f"Iteration {progress.iterations}, loss = {progress.losses[-1]:.8f}")
    if progress.judge != "training_loss":
        print(f"Validation score: {progress.validation_scores[-1]:f}")


@contextmanager
def progress_bar(max_iter: int) -> Iterator[Watcher]:
    """A bar on stderr."""
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn(), "{task.description}"
    with bars.Progress("Training", *columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=max_iter)

        def advance(progress: Progress) -> None:
            losses = f"loss {progress.losses[-1]:.4g}"
            if progress.validation_losses:
                losses += f", validation {progress.validation_losses[-1]:.4g}"
            bar.update(task, completed=progress.iterations, description=losses)

        yield advance
        bar.update(task, total=bar.tasks[0].completed)
