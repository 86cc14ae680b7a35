"""The trials of one learner, pooled into a report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ranvier.data.targets import distinct_labels
from ranvier.estimators.answers import read_labels
from ranvier.workflows.answered import Answered, Evidence, Question
from ranvier.workflows.dependence import Grid
from ranvier.workflows.importance import measure_of, rank_columns
from ranvier.workflows.predictions import name_columns
from ranvier.workflows.rows import Rows
from ranvier.workflows.scores import Scores, mean_scores, report_scores, score
from ranvier.workflows.splitting import Fold
from ranvier.workflows.trials import Trial
from ranvier.workflows.uncertainty import Replicates, score_intervals

# A model overfits if its error in training is beyond the noise, and below this share of that on new rows.
_OVERFITS_BELOW = 0.7
_LEAST_GAP = 0.02  # in accuracy or R2


@dataclass(frozen=True, eq=False)
class Scorecard:
    question: Question
    rows: Rows
    units: np.ndarray  # see `Survey`
    folds: list[Fold]
    trials: dict[int, Trial]  # by the place of their fold; those that failed are absent
    singly: bool = False

    @cached_property
    def scored(self) -> Answered:
        return Answered.join([trial.scored for trial in self.trials.values()])

    @cached_property
    def scored_rows(self) -> np.ndarray:
        return np.concatenate([self.folds[at].scored for at in self.trials])

    @cached_property
    def by_folds(self) -> bool:
        """Whether there are several folds, and each is large enough for scores of its own."""
        return len(self.trials) > 1 and not self.singly

    @cached_property
    def scores(self) -> Scores:
        """Over all scored rows. AUC is a mean over folds, as two fits' probabilities do not compare."""
        scores = score(self.question, self.scored)
        if self.by_folds and "auc" in scores:
            auc = mean_scores([trial.scores for trial in self.trials.values()], ["auc"])["auc"]
            scores["auc"] = scores["auc"] if auc is None else auc
        return scores

    def n_training(self, fold: Fold) -> int:
        return len(self.rows) - fold.scored.size if fold.training is None else fold.training.size

    @cached_property
    def overlap(self) -> float:
        """See `Replicates`. One split scores the one model that it fitted, and needs no correction."""
        folds = [self.folds[at] for at in self.trials]
        return sum(fold.scored.size / self.n_training(fold) for fold in folds) if len(folds) > 1 else 0

    @cached_property
    def replicates(self) -> Replicates:
        if self.by_folds:
            return Replicates.of_folds([trial.scores for trial in self.trials.values()], self.overlap)
        return Replicates.by_jackknife(self.question, self.scored, self.units[self.scored_rows], self.overlap)

    def uncertainty(self) -> dict[str, Any]:
        once = self.scored.take(np.unique(self.scored_rows, return_index=True)[1])
        return score_intervals(self.replicates, self.scores, once, self.question)

    def report(self) -> dict[str, Any]:
        """`scores` and `baseline`, with what else `report_scores` gives, and `importance`."""
        trials = list(self.trials.values())
        baseline = Answered.join([trial.baseline for trial in trials])
        report = report_scores(self.question, self.scored, self.scores, baseline)
        if report["baseline"].get("auc") is not None:  # Its shares differ between folds, but rank nothing.
            report["baseline"]["auc"] = 0.5
        if any(trial.rises for trial in trials):
            report["importance"] = rank_columns([trial.rises for trial in trials], self.overlap)
            report["importance_measure"] = measure_of(self.question, self.scored.values is not None)
        return report

    def full_report(self, grids: tuple[Grid, ...] = ()) -> dict[str, Any]:
        """`report`, with `uncertainty`, the scores in training and any `partial_dependence`."""
        report, trials = self.report() | {"uncertainty": self.uncertainty()}, list(self.trials.values())
        if trained := [trial.trained for trial in trials if trial.trained]:
            report["training_scores"] = score(self.question, Answered.join(trained))
            report["overfits"] = _overfits(report)
        sizes = [len(trial.scored.truth) for trial in trials]
        report["partial_dependence"] = [
            grid.report(self.question, np.average([trial.curves[at] for trial in trials], 0, sizes))
            for at, grid in enumerate(grids)
        ]
        return report

    def evidence(self) -> Evidence:
        rows, bounds = self.scored_rows, [trial.bounds for trial in self.trials.values()]
        given = [each for each in bounds if each is not None]
        return Evidence(
            self.question,
            self.scored,
            rows if self.rows.positions is None else self.rows.positions[rows],
            np.concatenate(given) if len(given) == len(bounds) else None,
        )

    def predictions(self) -> pl.DataFrame:
        """Each scored row's answer, in the order of the table, and again for each repeat."""
        question, scored, rows, _ = self.evidence()
        sizes = [self.folds[at].scored.size for at in self.trials]
        columns = [
            pl.Series("row", rows, pl.Int64),
            pl.Series("repeat", np.repeat([self.folds[at].repeat for at in self.trials], sizes)),
            pl.Series("fold", np.repeat(list(self.trials), sizes)),
        ]
        names = list(question.labels or question.targets)
        if question.labels:
            labels = pl.Series(names) if self.rows.given is None else _as_given(self.rows, names)
            columns += [
                labels.gather(scored.truth).alias("actual"),
                labels.gather(scored.chosen).alias("prediction"),
            ]
        else:
            for prefix, values in (
                ("actual", scored.truth),
                ("prediction", scored.chosen if question.flags else scored.values),
            ):
                columns += [
                    column.fill_nan(None)
                    for column in name_columns(prefix, names, values[:, 0] if len(names) == 1 else values)
                ]
        if question.has_classes and scored.values is not None:
            columns += name_columns("probability", names, scored.values)
        return pl.DataFrame(columns).sort("repeat", "row", maintain_order=True)


def _overfits(report: dict[str, Any]) -> bool:
    name = "accuracy" if "accuracy" in report["scores"] else "r2"
    trained, tested, interval = (report[key][name] for key in ("training_scores", "scores", "uncertainty"))
    if trained is None or not interval:
        return False
    return trained > max(interval["high"], tested + _LEAST_GAP) and 1 - trained < _OVERFITS_BELOW * (
        1 - tested
    )


def _as_given(rows: Rows, names: list[str]) -> pl.Series:
    """The classes in their own type, such as integers, unless the model has some that the rows lack."""
    labels = distinct_labels(read_labels(rows.given, len(rows)).values)[0].tolist()
    by_name = {str(label): label for label in labels}
    return pl.Series([by_name[name] for name in names] if by_name.keys() == set(names) else names)
