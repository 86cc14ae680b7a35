"""Showing how training goes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ranvier.solvers.monitor import Watcher
from ranvier.solvers.progress import Progress


def print_iteration(progress: Progress) -> None:
    print(f"Iteration {progress.iterations}, loss = {progress.losses[-1]:.8f}")
    if progress.judge != "training_loss":
        print(f"Validation score: {progress.validation_scores[-1]:f}")


@contextmanager
def bar(total: int | None = None, shown: bool = True) -> Iterator[Callable[..., None]]:
    """A bar on stderr, as a function that takes the keywords of Rich's `Progress.update`."""
    if not shown:
        yield lambda **_: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn(), "{task.description}"
    with bars.Progress("Training", *columns, console=Console(stderr=True), redirect_stdout=False) as drawn:
        task = drawn.add_task("", total=total)
        yield partial(drawn.update, task)
        drawn.update(task, total=drawn.tasks[0].completed)


@contextmanager
def progress_bar(max_iter: int) -> Iterator[Watcher]:
    """A bar of one network's iterations."""
    with bar(max_iter) as show:

        def advance(progress: Progress) -> None:
            losses = f"loss {progress.losses[-1]:.4g}"
            if progress.validation_losses:
                losses += f", validation {progress.validation_losses[-1]:.4g}"
            show(completed=progress.iterations, description=losses)

        yield advance
