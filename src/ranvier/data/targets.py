"""What a network is asked for: targets going in, and answers coming out of its raw scores."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from ranvier import limits
from ranvier.data.links import Link, apply_link, chain_link
from ranvier.data.scaling import Rule, Scaling, Summary
from ranvier.data.schema import list_some
from ranvier.engine.codes import Loss
from ranvier.errors import InputError

# Labels that are all like this are kept as integers. They then sort 1, 2, 10, and still print as typed.
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TINY = 1e-300
FAINTEST = 1e-15
_FEWEST_TO_SHOW_OUTLIERS = 5
_ROBUST_LOSSES = (Loss.absolute_error, Loss.huber, Loss.quantile)


# How classes are told to the output units. "auto" is one unit for two classes, and "k_units" for more.
Coding = Literal["auto", "one_unit", "k_units", "portions"]

_LOSSES = {
    ("logistic", Loss.squared_error): Loss.logistic_squared,
    ("cut_logistic", Loss.squared_error): Loss.cut_squared,
}


def loss_through(link: Link, loss: Loss) -> Loss:
    """The loss on raw scores that is `loss` on the outputs of `link`."""
    return _LOSSES.get((link, loss), loss)


@dataclass(frozen=True, eq=False)
class Classes:
    """One class a row, or with `multilabel` a yes or no for each of several.

    Of two classes, `labels[positive]` is the answer when its probability is above `threshold`.
    """

    labels: Annotated[np.ndarray, "any values"]  # sorted, and of the type they were given in
    link: Link
    coding: Coding
    multilabel: bool = False
    positive: int = 1
    threshold: float = 0.5
    names: tuple[str, ...] = ()  # of the target columns, where known

    def __post_init__(self) -> None:
        labels = self.labels
        limits.require_few_classes(labels.size)
        if labels.ndim != 1 or not labels.size or not (labels[:-1] < labels[1:]).all():
            raise InputError("The classes must be distinct and in sorted order.")
        if self.positive not in (0, 1) or not 0 <= self.threshold <= 1:
            raise InputError("The positive class must be 0 or 1, and the threshold from 0 to 1.")
        _require_names(self.names, labels.size if self.multilabel else 1)
        if self.coding == "one_unit" and labels.size != 2:
            raise InputError(
                f"coding='one_unit' needs two classes, but there are {labels.size}. Use 'portions'."
            )
        if self.multilabel and self.coding != "k_units":
            raise InputError(f"Several labels a row need a unit each, so coding cannot be {self.coding!r}.")
        may_compete = self.coding == "k_units" and not self.multilabel
        if self.coding == "auto" or self.link not in ("logistic", "cut_logistic", "softmax" * may_compete):
            raise InputError(f"The link {self.link!r} does not suit the coding {self.coding!r}.")

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        multilabel: bool = False,
        coding: Coding = "auto",
        squared: bool = False,
        names: tuple[str, ...] = (),
    ) -> "Classes":
        """The usual outputs: softmax where k units compete under log loss, and logistic otherwise."""
        if coding == "auto":
            coding = "one_unit" if labels.size == 2 and not multilabel else "k_units"
        compete = coding == "k_units" and not multilabel and not squared
        return cls(labels, "softmax" if compete else "logistic", coding, multilabel, names=names)

    @classmethod
    def fit(cls, y: np.ndarray, names: tuple[str, ...] = ()) -> "Classes":
        """The usual outputs for these labels, or for this 0/1 matrix."""
        return cls.of(
            np.arange(y.shape[1]) if y.ndim == 2 else distinct_labels(y)[0], y.ndim == 2, names=names
        )

    @property
    def binary(self) -> bool:
        return self.labels.size == 2 and not self.multilabel

    @property
    def n_outputs(self) -> int:
        return self.labels.size if self.coding == "k_units" else 1

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Class numbers as one column, or the 0/1 matrix of a multi-label target."""
        if y.ndim != 1 + self.multilabel or (self.multilabel and y.shape[1] != self.labels.size):
            expected = f"{self.labels.size} columns of 0 and 1" if self.multilabel else "one label a row"
            raise InputError(f"The model was trained on {expected}, but y has shape {y.shape}.")
        if self.multilabel:
            return y.astype(np.float64)
        distinct, codes = distinct_labels(y)
        numbers = {label: number for number, label in enumerate(self.labels.tolist())}
        if unknown := [label for label in distinct.tolist() if label not in numbers]:
            raise InputError(
                f"y has classes not in `self.classes_`: {list_some(unknown)}. "
                f"The model's classes are {list_some(self.labels.tolist(), 12)}."
            )
        return np.array([numbers[label] for label in distinct.tolist()], np.float64)[codes, None]

    def targets(self, encoded: np.ndarray) -> np.ndarray:
        """What the output units are asked for. Softmax takes the class numbers as they are."""
        if self.coding == "portions":
            return (encoded + 0.5) / self.labels.size
        spread = self.coding == "k_units" and self.link != "softmax" and not self.multilabel
        return encoded == np.arange(self.labels.size) if spread else encoded

    def decode(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities, a column for each label."""
        # A score just above 0 must not be rounded to a tie with one that is not.
        scores = scores + (scores > 0) * scores.dtype.type(FAINTEST)
        outputs = apply_link(self.link, np.hstack([-scores, scores]) if self.coding == "one_unit" else scores)
        if self.coding == "portions":
            return apply_link("softmax", -2 * self._portions_away(outputs) ** 2)
        if self.coding == "one_unit" or self.multilabel or self.link == "softmax":
            return outputs
        outputs += _TINY  # Cut units can all be 0.
        return outputs / outputs.sum(axis=1, keepdims=True)

    def _portions_away(self, outputs: np.ndarray) -> np.ndarray:
        """From the middle of each class's portion. Probabilities fall off as a bell half a portion wide."""
        return outputs * self.labels.size - (np.arange(self.labels.size) + 0.5)

    def decode_slopes(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Turn derivatives of the scores, (rows, outputs, inputs), into those of the probabilities."""
        outputs, slopes = apply_link(self.link, scores), chain_link(self.link, scores, slopes)
        if self.coding == "one_unit":
            return np.hstack([-slopes, slopes])
        if self.coding == "portions":
            away = self._portions_away(outputs)
            return chain_link("softmax", -2 * away**2, -4 * self.labels.size * away[:, :, None] * slopes)
        if self.multilabel or self.link == "softmax":
            return slopes
        outputs += _TINY  # Dividing by the sum is softmax of the logarithms.
        return chain_link("softmax", np.log(outputs), slopes / outputs[:, :, None])

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Class numbers, or the 0/1 matrix."""
        if self.multilabel:
            return (probabilities > self.threshold).astype(np.int64)
        if self.binary:
            return np.where(
                probabilities[:, self.positive] > self.threshold, self.positive, 1 - self.positive
            )
        return probabilities.argmax(axis=1)

    def choose_by_scores(self, scores: np.ndarray) -> np.ndarray:
        """`choose`, without the cost of the probabilities where the raw scores settle it."""
        if self.link == "softmax" and not self.binary:
            return scores.argmax(axis=1)
        if (self.coding, self.threshold, self.positive) == ("one_unit", 0.5, 1):
            return (scores[:, 0] > 0).astype(np.int64)
        return self.choose(self.decode(scores))

    def answer(self, probabilities: np.ndarray) -> np.ndarray:
        chosen = self.choose(probabilities)
        return chosen if self.multilabel else self.labels[chosen]


@dataclass(frozen=True, eq=False)
class Numbers:
    """One or more quantities: link(score) * scale + centre."""

    scaling: Scaling
    link: Link = "identity"
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _require_names(self.names, self.n_outputs)

    @classmethod
    def fit(
        cls,
        y: np.ndarray,
        weights: np.ndarray | None,
        loss: Loss,
        link: Link,
        scale: bool,
        names: tuple[str, ...] = (),
    ) -> "Numbers":
        rules: dict[Link, Rule] = {"identity": "standard", "exp": "ratio"} if scale else {}
        summary = _summarise(y, weights, loss, Summary.empty(y.shape[1]))
        return cls(Scaling.of(summary, rules.get(link, "none")), link, names)

    def revised(self, y: np.ndarray, weights: np.ndarray | None, loss: Loss) -> "Numbers":
        self._require_shape(y)
        return replace(
            self, scaling=self.scaling.revised(_summarise(y, weights, loss, self.scaling.summary.copy()))
        )

    @property
    def n_outputs(self) -> int:
        return self.scaling.centre.size

    def _require_shape(self, y: np.ndarray) -> None:
        if y.shape[1] != self.n_outputs:
            raise InputError(f"The model has {self.n_outputs} targets, but y has {y.shape[1]}.")

    def encode(self, y: np.ndarray) -> np.ndarray:
        self._require_shape(y)
        if self.link in ("exp", "softmax") and (y < 0).any():
            what = "The Poisson loss" if self.link == "exp" else "Softmax"
            raise InputError(f"{what} needs targets of 0 or more, but y has {np.nanmin(y):g}.")
        if "logistic" in self.link and (outside := y[(y < 0) | (y > 1)]).size:
            raise InputError(f"A logistic output needs targets from 0 to 1, but y has {outside[0]:g}.")
        return (y - self.scaling.centre) * self.scaling.factor

    def targets(self, encoded: np.ndarray) -> np.ndarray:
        return encoded

    def decode(self, scores: np.ndarray) -> np.ndarray:
        """Values in the targets' units, a column for each."""
        return apply_link(self.link, scores) * self.scaling.scale + self.scaling.centre

    def decode_slopes(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return chain_link(self.link, scores, slopes) * self.scaling.scale[:, None]

    def answer(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.n_outputs == 1 else values

    def score_scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """(shift, factor) for each output: unscaled score = score * factor + shift."""
        if self.link == "exp":
            return np.log(self.scaling.scale), np.ones(self.n_outputs)
        return self.scaling.centre, self.scaling.scale


Decoder = Classes | Numbers


def usual_loss(decoder: Decoder) -> Loss:
    return Loss[decoder.link] if isinstance(decoder, Classes) else Loss.squared_error


def distinct_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels in `y`, and each row's place among them."""
    if y.dtype.kind in "biu" and y.size and 0 <= y.min() <= y.max() < y.size:  # counting beats sorting
        whole = y.astype(np.intp, copy=False)
        present = np.bincount(whole) > 0
        return np.flatnonzero(present).astype(y.dtype), (present.cumsum() - 1)[whole]
    if y.dtype != object:
        labels = np.unique(y)
        return labels, np.searchsorted(labels, y)
    # Sorting a million Python strings is many times slower than looking them up.
    items: list[Any] = y.tolist()
    try:
        numbers = {label: number for number, label in enumerate(sorted(set(items)))}
    except TypeError:
        kinds = sorted({type(item).__name__ for item in items})
        raise InputError(
            f"Unknown label type: y must hold one kind of label, but has {list_some(kinds)}."
        ) from None
    return np.array(list(numbers), object), np.fromiter(map(numbers.__getitem__, items), np.int64, y.size)


def _require_names(names: tuple[str, ...], n_targets: int) -> None:
    if len(names) not in (0, n_targets):
        raise InputError(f"There are {len(names)} names for {n_targets} targets.")


def _summarise(y: np.ndarray, weights: np.ndarray | None, loss: Loss, summary: Summary) -> Summary:
    if loss in _ROBUST_LOSSES:
        # These losses are chosen to resist outliers, which must then not set the scale either.
        median = np.ma.median(np.ma.masked_invalid(y), axis=0).filled(0)
        away = np.ma.masked_invalid(abs(y - median))
        # Most rows may sit on the median itself, as where the target is mostly zero.
        reach = 6 * np.ma.median(np.ma.masked_equal(away, 0), axis=0).filled(0)
        if len(y) < _FEWEST_TO_SHOW_OUTLIERS:  # The earlier rows of a stream know better.
            median, reach = summary.mean, np.where(summary.varies, 6 * summary.deviation, np.inf)
        y = y.clip(median - reach, median + reach)
    summary.add_rows(np.ascontiguousarray(y), np.ones(len(y)) if weights is None else weights)
    return summary


def target_names(count: int) -> tuple[str, ...]:
    """For targets that came without any."""
    return ("y",) if count == 1 else tuple(f"y{at}" for at in range(count))
