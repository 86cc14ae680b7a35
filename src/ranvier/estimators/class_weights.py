"""The `class_weight` parameter."""

from typing import Any

import numpy as np

from ranvier.data.schema import list_some
from ranvier.data.targets import Classes, Decoder
from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.estimators.problems import Part

CLASS_WEIGHT = (
    checks.NONE
    | checks.one_of(["balanced"])
    | checks.Allowed(
        "a dict from classes to weights of 0 or more",
        lambda value: isinstance(value, dict) and all(map(checks.NOT_NEGATIVE.holds, value.values())),
    )
)


def weigh_classes(class_weight: Any, decoder: Decoder, part: Part, training: Part) -> Part:
    """`part` with each row's weight times its class's. "balanced" goes by the rows of `training`."""
    if class_weight is None:
        return part
    if not isinstance(decoder, Classes) or decoder.multilabel:
        raise InputError(
            "class_weight needs one class a row. For several labels, weight rows with sample_weight."
        )
    labels = decoder.labels.tolist()
    if isinstance(class_weight, dict):
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class that the dict names. Only with others unnamed does it look like a slip.
        if unknown and len(class_weight) - len(unknown) < len(labels):
            raise InputError(
                f"class_weight names {list_some(unknown)}, but the classes are {list_some(labels, 12)}."
            )
        by_class = np.array([class_weight.get(label, 1.0) for label in labels], float)
    else:
        totals = np.bincount(training.encoded[:, 0].astype(np.int64), training.weights, len(labels))
        by_class = totals.mean() / np.where(totals > 0, totals, np.inf)
    weights = by_class[part.encoded[:, 0].astype(np.int64)]
    return part._replace(weights=weights if part.weights is None else weights * part.weights)
