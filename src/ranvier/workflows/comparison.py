"""Several learners on the same folds, and whether their differences exceed the noise."""

from dataclasses import replace
from typing import Any

from ranvier.data.reading.options import count
from ranvier.data.sources import is_sparse
from ranvier.errors import InputError
from ranvier.estimators.workers import Workers
from ranvier.workflows.assessment import (
    cautions_about,
    describe_folds,
    describe_outcomes,
    pool_folds,
    survey_for,
)
from ranvier.workflows.baselines import KINDS, Baseline
from ranvier.workflows.learner import Learner
from ranvier.workflows.results import Comparison
from ranvier.workflows.rows import Rows
from ranvier.workflows.scorecard import Scorecard
from ranvier.workflows.scores import ERRORS, named_score
from ranvier.workflows.splitting import Fold, Splitting
from ranvier.workflows.survey import Survey
from ranvier.workflows.trials import Bench, Failure, quietly, run_fold

_NEGLIGIBLE = 0.05  # of the lead over the trivial baseline
_FEWEST_USEFUL_ROWS = 200
_MOST_SEARCHED_VALUES = 2e11  # scored rows times training rows times inputs


def compare_learners(
    learners: dict[str, Learner],
    rows: Rows,
    splitting: Splitting,
    scoring: str | None = None,
    baselines: bool = True,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Each of `learners` and of the baselines is measured against the first."""
    reference, first = next(iter(learners.items()))
    survey, question = survey_for(first, rows), first.question(rows)
    usual = "accuracy" if question.has_classes else "rmse" if len(question.targets) == 1 else "r2"
    scoring, folds = named_score(question, scoring or usual), splitting.folds(rows, survey.units)
    if baselines and (taken := [name for name in learners if name in KINDS]):
        raise InputError(f"The name {taken[0]!r} is that of a baseline. Choose another.")
    entries: dict[str, tuple[Learner | None, str | None]] = {
        name: (each, None) for name, each in learners.items()
    }
    for kind in KINDS if baselines else ():
        baseline = replace(
            first, estimator=Baseline(kind, question, splitting.seed), positive=None, threshold=None
        )
        entries[kind] = _within_means(baseline, survey, folds)
    running = {name: learner for name, (learner, _) in entries.items() if learner}
    bench = Bench(rows, list(running.values()), question, folds, singly=splitting.method == "leave_one_out")
    tasks = [(place, fold) for place in range(len(running)) for fold in range(len(folds))]
    with quietly(), Workers(bench, n_jobs, progress, bench.task_size) as workers:
        results = list(workers.map(run_fold, tasks))
    outcomes = {name: results[place * len(folds) :][: len(folds)] for place, name in enumerate(running)}
    cards = {name: pool_folds(bench, survey, each) for name, each in outcomes.items()}
    if not any(card.trials for card in cards.values()) and isinstance(results[0], Failure):
        raise InputError(results[0].cause)

    report, models = describe_folds(survey, splitting, folds), []
    for name, (_, note) in entries.items():
        model: dict[str, Any] = {"name": name, "note": note}
        model |= dict.fromkeys(["scores", "uncertainty", "differences", "verdict", "folds", "fit_time"])
        if card := cards.get(name):
            model |= describe_outcomes(card, outcomes[name])
            report["cautions"] += [f"{name}: {caution}" for caution in cautions_about(outcomes[name])]
            if card.trials:
                model |= {"scores": card.scores, "uncertainty": card.uncertainty()}
            if name != reference and (differences := _differences(card, cards[reference])):
                model |= {"differences": differences, "verdict": _verdict(differences, scoring)}
        models.append(model)
    simpler = [name for name, kind in KINDS.items() if kind.is_simpler and baselines]
    return Comparison(
        report,
        task=question.task,
        scoring=scoring,
        reference=reference,
        scores=models[0]["scores"],
        models=models,
        simpler_as_good=_as_good([model for model in models if model["name"] in simpler], scoring),
    )


def _within_means(baseline: Learner, survey: Survey, folds: list[Fold]) -> tuple[Learner | None, str | None]:
    """The learner, cut down to what the table allows or else None, and a note of that."""
    kind, rows = KINDS[baseline.estimator.kind], survey.rows
    if survey.raw is None:
        return None, "skipped, as the inputs are not a table"
    width, available = survey.raw.n_inputs, max(fold.training_rows(len(rows)).size for fold in folds[-2:])
    if is_sparse(survey.raw.values) and kind.is_simpler:  # Only boosted trees need the zeros spelled out.
        width = survey.raw.values.nnz // len(rows) + 1
    most = min(kind.most_rows, kind.most_values / width)
    if kind.searches_rows:
        most = min(most, _MOST_SEARCHED_VALUES / width / sum(fold.scored.size for fold in folds))
    if most < min(available, _FEWEST_USEFUL_ROWS):
        return None, f"skipped, as too slow for {len(rows):,} rows of {count(width, 'input')}"
    notes = ["ignores the weights in training"] * (kind.searches_rows and rows.weights is not None)
    if most < available:
        baseline = replace(baseline, most_rows=int(most))
        notes.append(f"trained on a sample of {int(most):,} of the {available:,} rows, as all would be slow")
    return baseline, "; ".join(notes) or None


def _differences(card: Scorecard, reference: Scorecard) -> dict[str, Any]:
    """For each score, this one's less the reference's, on the folds that both have."""
    shared = [at for at in card.trials if at in reference.trials]
    if not shared:
        return {}
    ours, theirs = (
        side
        if len(side.trials) == len(shared)
        else replace(side, trials={at: side.trials[at] for at in shared})
        for side in (card, reference)
    )
    gaps = {
        name: None if value is None or (other := theirs.scores[name]) is None else value - other
        for name, value in ours.scores.items()
    }
    intervals = ours.replicates.minus(theirs.replicates).around(gaps)
    return {name: interval and {"difference": gaps[name]} | interval for name, interval in intervals.items()}


def _as_good(models: list[dict[str, Any]], scoring: str) -> list[str]:
    """With few rows, a large shortfall can be within the noise too. So it must also be small."""
    gaps = {model["name"]: model["differences"][scoring] for model in models if model["verdict"]}
    sign = 1 if scoring in ERRORS else -1
    lead = sign * gaps["baseline"]["difference"] if "baseline" in gaps else 0
    return [
        model["name"]
        for model in models
        if model["verdict"] not in (None, "worse")
        and sign * (gap := gaps[model["name"]])["difference"]
        <= max(gap["standard_error"], _NEGLIGIBLE * lead)
    ]


def _verdict(differences: dict[str, Any], scoring: str) -> str | None:
    if not (interval := differences[scoring]):
        return None
    if interval["low"] <= 0 <= interval["high"]:
        return "within noise"
    return "better" if (interval["difference"] < 0) == (scoring in ERRORS) else "worse"
