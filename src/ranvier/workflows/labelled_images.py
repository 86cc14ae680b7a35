"""From image files to rows with their classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ranvier.data.images.files import ImageSet
from ranvier.errors import InputError
from ranvier.estimators.answers import read_labels
from ranvier.workflows.labelled import spelled_as
from ranvier.workflows.rows import Rows


def image_rows(found: ImageSet, source: str, option: str, known: list[str] | None = None) -> Rows:
    """`option` is the one that gives labels. `known` is the classes of training, where these are new rows."""
    if found.labels is None:
        raise InputError(
            f"{source} has no labels. Give an IDX file of them with {option}, "
            "name them 'labels' in an .npz file, or put the pictures in a subfolder for each class."
        )
    try:
        labels, is_known, _ = read_labels(found.labels, len(found.images))
    except InputError as error:
        raise InputError(f"The labels of {source} must be classes. {error}") from None
    if not is_known.all():
        raise InputError(f"{source}: Image {is_known.argmin() + 1:,} has a blank for its label.")
    typed = pl.Series("label", (labels.astype(np.int64) if labels.dtype.kind == "f" else labels).astype(str))
    rows = Rows(found.images, typed.to_frame(), None, np.arange(len(typed)))
    if known is not None:
        return replace(rows, y=spelled_as(rows, known, source))
    if len(rows.labels) == 1:
        raise InputError(
            f"{source}: Every image is of the class {rows.labels[0]!r}. Classification needs at least two."
        )
    return rows


def describe_images(found: ImageSet, rows: Rows, source: str) -> dict[str, Any]:
    """The images of a training set as they were understood."""
    images = found.images
    shapes = [image.shape for image in images] if images.dtype == object else [images.shape[1:]]
    sizes = np.array([(*shape, 1)[:3] for shape in shapes])
    return {
        "data": source,
        "rows": len(rows),
        "task": "classification",
        "targets": rows.y.columns,
        "images": {
            "smallest": sizes[sizes[:, :2].prod(axis=1).argmin()].tolist(),
            "largest": sizes[sizes[:, :2].prod(axis=1).argmax()].tolist(),
            "key": found.key,
            "counts": dict(zip(rows.labels, np.bincount(rows.strata).tolist(), strict=True)),
        },
    }
