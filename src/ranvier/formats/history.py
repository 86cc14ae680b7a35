"""The checks that a record of training must pass when it comes from a file."""

from ranvier.errors import InputError
from ranvier.solvers.progress import Progress


def check_progress(progress: Progress) -> None:
    """Refuse counts and curves that no fit could have left."""
    counts = progress.seed, progress.epochs, progress.steps, progress.rows_seen, progress.iterations
    since_kept = len(progress.losses) - progress.kept_iteration
    if (
        min(*counts, progress.stale, progress.kept_iteration, since_kept) < 0
        or not progress.slowdown > 0
        or (progress.judge != "training_loss" and since_kept >= len(progress.validation_scores))
    ):
        raise InputError("Its record of training contradicts itself.")
