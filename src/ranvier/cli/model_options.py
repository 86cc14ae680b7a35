"""Options that say what to predict, with which kind of model, and how to split the rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ranvier.cli.network_options import count_or_word
from ranvier.cli.options import Jobs, Json, option, those_given
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.workflows.splitting import Splitting

_CLASSES, _MODEL, SPLITTING, LONG = "Two classes", "Model", "Splitting the rows", "Long runs"

Targets = Annotated[
    list[str] | None,
    option(None, "COLUMN", "What to predict: a name, or a position from 1. Repeatable.", "--target"),
]
Weight = Annotated[str | None, option(None, "COLUMN", "Weights of the rows, for training and scores.")]
Seed = Annotated[int, option(None, "N", "Fixes the splits and the training.", min=0, max=2**32 - 1)]
Group = Annotated[str | None, option(SPLITTING, "COLUMN", "Keep rows that share this value on one side.")]
Output = Annotated[str | None, option(None, "MODEL", "Save the model here.", "-o", "--output")]
Test = Annotated[str | None, option(SPLITTING, "FILE", "Score on these rows, and hold none out.")]
CheckpointFile = Annotated[str | None, option(LONG, "FILE", "Save the work here as it goes.", "--checkpoint")]
Resume = Annotated[bool, option(LONG, None, "Go on from the checkpoint.", "--resume")]


@dataclass(frozen=True)
class ProblemOptions:
    targets: Targets = None
    formula: Annotated[
        str | None, option(None, "FORMULA", "In place of --target, as in R: 'y ~ a * b + log(c)'.")
    ] = None
    task: Annotated[
        Literal["classification", "regression"] | None,
        option(None, "TASK", "classification or regression, if the guess is wrong.", "--task"),
    ] = None
    weight: Weight = None
    seed: Seed = 0
    n_jobs: Jobs = None
    scheduler: Annotated[
        str | None,
        option(LONG, "ADDRESS", "Train folds, candidates or ensemble members on this Dask cluster."),
    ] = None
    as_json: Json = False
    group: Group = None
    time: Annotated[
        str | None, option(SPLITTING, "COLUMN", "Score only on rows later than the training rows.", "--time")
    ] = None
    time_order: Annotated[
        bool, option(SPLITTING, None, "The same, by the order of the file.", "--time-order")
    ] = False
    positive: Annotated[
        str | None, option(_CLASSES, "CLASS", "The class to detect; by default the second.")
    ] = None
    threshold: Annotated[
        float | None, option(_CLASSES, "P", "Predict it above this probability, not 0.5.", min=0, max=1)
    ] = None


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[
        Literal["auto", "mlp", "perceptron", "tiling"] | None,
        option(
            _MODEL,
            "NAME",
            "auto, a blend of networks; mlp, one network; perceptron or tiling, threshold units. "
            "Any option under Network or Training means mlp.",
        ),
    ] = None
    effort: Annotated[str | None, option(_MODEL, "LEVEL", "For auto: quick, normal or thorough.")] = None
    time_limit: Annotated[
        float | None, option(_MODEL, "SECONDS", "For auto: the most time to train, in all or for each fold.")
    ] = None
    rule: Annotated[
        str | None, option(_MODEL, "NAME", "For perceptron: rosenblatt, delta, pocket or averaged.")
    ] = None
    method: Annotated[
        str | None,
        option(_MODEL, "METHOD", "Several of mlp: vote or average (bagging), or boost.", "--ensemble"),
    ] = None
    n_estimators: Annotated[
        int | None, option(_MODEL, "K", "Networks in the ensemble; by default 10.", "--members")
    ] = None

    def parameters(self) -> dict[str, Any]:
        return those_given(effort=self.effort, time_limit=self.time_limit, rule=self.rule)

    def threshold_model(self) -> str | None:
        """The model's name, if it is one of threshold units."""
        name = self.model or ("perceptron" if self.rule else None)
        return None if name in ("auto", "mlp") else name

    def ensemble(self) -> dict[str, Any]:
        """The ensemble's own parameters; none if there is to be none."""
        if self.method is None and self.n_estimators is not None:
            raise InputError("--members needs --ensemble vote, average or boost.")
        if self.method is not None and (self.model not in (None, "mlp") or self.parameters()):
            other = self.threshold_model() or "auto"
            raise InputError(
                f"--ensemble combines plain networks, so leave out the options for --model {other}."
            )
        return those_given(method=self.method, n_estimators=self.n_estimators)


@dataclass(frozen=True)
class Folds:
    cv: Annotated[
        Any,
        option(
            SPLITTING, "K", "Folds, by default 10; or loo, to leave one out.", "--folds", parser=count_or_word
        ),
    ] = None
    n_repeats: Annotated[int, option(SPLITTING, "N", "Split afresh this many times.", "--repeats")] = 1
    test_size: Annotated[
        float | None,
        option(SPLITTING, "SHARE", "In place of folds, score on this share, such as 0.2.", "--holdout"),
    ] = None

    def splitting(self, seed: int) -> "Splitting":
        from ranvier.workflows.splitting import Splitting

        return Splitting(self.cv, self.n_repeats, self.test_size, seed)
