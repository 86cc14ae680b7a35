"""From a lesson to trained networks."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ranvier import limits
from ranvier.committee import Committee, Member
from ranvier.data.sequences.encoder import SequenceEncoder
from ranvier.data.targets import Classes, Decoder
from ranvier.engine.team import TEAM
from ranvier.errors import InputError
from ranvier.estimators.checks import draw_seed
from ranvier.estimators.problems import scorer
from ranvier.estimators.recurrent import defaults
from ranvier.estimators.recurrent.lesson import Lesson
from ranvier.estimators.watchers import watched_solve
from ranvier.model import Model
from ranvier.network.initialise import recurrent_network
from ranvier.network.network import Architecture, Network
from ranvier.solvers import memory_needed
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import float_type

if TYPE_CHECKING:
    from ranvier.estimators.recurrent.estimators import RecurrentEstimator


FLOAT = float_type("adamw")
# Separate streams of random numbers from one seed.
_WEIGHTS, _HOLD_OUT, _SHUFFLE = range(3)


def train(
    options: "RecurrentEstimator",
    architecture: Architecture,
    encoder: SequenceEncoder,
    decoder: Decoder,
    lesson: Lesson,
    copies: np.ndarray,
    validation: Lesson | None,
) -> tuple[Model | Committee, Progress]:
    """The trained model, and the record of its first network."""
    seed, are_classes = draw_seed(options.random_state), isinstance(decoder, Classes)
    reach = min(int(options.bptt_steps or defaults.reach(lesson)), int(lesson.bounds[-1]))

    def held_out(number: int) -> np.ndarray:
        random = np.random.default_rng([seed, _HOLD_OUT, number])
        return lesson.held_out(copies, are_classes, options.validation_fraction, number, random)

    is_original = (copies == np.arange(copies.size))[lesson.owners]
    holds_out = validation is None and _holds_out(options, held_out, is_original, are_classes)
    count = int(options.n_networks or defaults.n_networks(lesson, holds_out))
    limits.require_at_most(count, limits.MAX_RECURRENT_NETWORKS, "networks", "Lower n_networks.")
    limits.require_at_most(
        count * architecture.n_weights, limits.MAX_WEIGHTS, "weights", "Use fewer networks."
    )

    def one_network(number: int) -> tuple[Network, Progress]:
        learned, judged = lesson, validation
        if holds_out and (held := held_out(number)).any():
            learned, judged = lesson.only(~held), lesson.only(held)
        random = np.random.default_rng([seed, _WEIGHTS, number])
        start = Model(encoder, recurrent_network(architecture, FLOAT, random, encoder.symbolic), decoder)
        problem = _problem(start, learned.in_pieces(reach), judged, options.n_jobs)
        progress = Progress(
            draw_seed(np.random.default_rng([seed, _SHUFFLE, number])), state={"bptt_steps": float(reach)}
        )
        recipe = defaults.recipe(options, problem, are_classes)
        return watched_solve(options, problem, recipe, progress), progress

    n_jobs = 1 if options.verbose or options.progress else options.n_jobs  # These follow one fit at a time.
    trained = list(TEAM.map(one_network, range(count), n_jobs, memory_needed("adamw", architecture)))
    members = tuple(Member(network, 1 / count, options.cell) for network, _ in trained)
    model = Committee(encoder, members, decoder) if count > 1 else Model(encoder, trained[0][0], decoder)
    return model, trained[0][1]


def _holds_out(
    options: "RecurrentEstimator",
    held_out: Callable[[int], np.ndarray],
    is_original: np.ndarray,
    are_classes: bool,
) -> bool:
    if options.early_stopping == "auto":  # Copies are no more evidence than their original.
        return bool(held_out(0)[is_original].sum() >= defaults.fewest_held(are_classes))
    if options.early_stopping and not held_out(0).any():
        raise InputError(
            "There is too little to hold any out. Raise validation_fraction, or set early_stopping=False."
        )
    return bool(options.early_stopping)


def _problem(model: Model, training: Lesson, validation: Lesson | None, n_jobs: int | None) -> Problem:
    decoder = model.decoder
    unit = 1.0 if isinstance(decoder, Classes) else float(np.mean(decoder.scaling.scale**2)) or 1.0
    problem = Problem(model.network, training.sample(), loss_unit=unit, n_jobs=n_jobs)
    if validation is None:
        return problem
    judged = validation.sample()
    given = np.flatnonzero(np.isin(validation.owners, judged.rows))
    counted = np.flatnonzero(validation.weights[given])
    score = scorer(Sample(judged.examples, given[counted]), validation.encoded[given[counted]], decoder)
    return replace(problem, validation=judged, score=lambda scores: score(scores[counted]))
