"""Tables and models described as plain data."""

from dataclasses import asdict, is_dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ranvier.committee import Committee
from ranvier.data.images.encoder import ImageEncoder
from ranvier.data.schema import Column, Schema
from ranvier.data.sequences.encoder import SequenceEncoder
from ranvier.data.targets import Classes
from ranvier.model import Model, Predictor
from ranvier.solvers.progress import Progress

if TYPE_CHECKING:
    import polars as pl

    from ranvier.workflows.labelled import Labelled


class Extent(NamedTuple):
    """What a column holds."""

    blanks: int
    ends: tuple[Any, ...]  # the lowest and highest, if it has numbers, dates or times

    @classmethod
    def of(cls, values: "pl.Series") -> "Extent":
        known = values.drop_nulls().drop_nans()
        is_ordered = known.dtype.is_numeric() or known.dtype.is_temporal() or known.dtype.to_python() is bool
        ends = (known.min(), known.max()) if len(known) and is_ordered else ()
        return cls(len(values) - len(known), ends)

    def joined(self, other: "Extent") -> "Extent":
        # As text, a date compares with a date and time.
        ends = sorted(self.ends + other.ends, key=lambda end: str(end) if isinstance(end, date) else end)
        return Extent(self.blanks + other.blanks, (ends[0], ends[-1]) if ends else ())


def describe_data(data: "Labelled") -> dict[str, Any]:
    """The task, and every column of a training file as it was understood."""
    rows, table, extents = data.rows, data.table, data.extents
    found = {
        column.name: _with_values(_describe(column), extents[column.name]) for column in data.schema.columns
    }
    for target in table.frame[list(table.targets)]:
        levels = () if data.responses else tuple(rows.labels)
        column = Column(target.name, "category" if levels else "number", levels, "target")
        found[target.name] = _with_values(_describe(column), extents[target.name])
    found |= {name: _describe(Column(name, "ignored", note="dropped")) for name in data.dropped}
    if data.weight:
        found[data.weight] = _describe(Column(data.weight, "ignored", note="the weights"))
    if data.group:
        found[data.group] = _describe(Column(data.group, "ignored", note="the groups"))
    return {
        "data": table.source,
        "rows": rows.n_in_all,
        "rows_in_memory": len(rows),
        "task": data.task.kind,
        "task_reason": data.task.reason,
        "targets": rows.y.columns,
        "weight": data.weight,
        "group": data.group,
        "time": data.time,
        **_describe_formula(data.schema),
        "columns": [found[name] for name in table.names if name in found],
        "notes": [note.text for note in table.notes],
    }


def describe_model(model: Model | Committee, progress: Progress) -> dict[str, Any]:
    """What a model takes and gives, its layers or members, and how its training ended."""
    decoder = model.decoder
    description: dict[str, Any] = {
        "task": "classification" if isinstance(decoder, Classes) else "regression",
        "targets": list(decoder.names),
    }
    if isinstance(decoder, Classes) and decoder.multilabel:
        description["threshold"] = decoder.threshold
    elif isinstance(decoder, Classes):
        description["classes"] = labels = list(map(str, decoder.labels.tolist()))
        if decoder.binary:
            description |= {"positive": labels[decoder.positive], "threshold": decoder.threshold}
    description |= _describe_formula(model.encoder.schema)
    description |= {"inputs": model.encoder.n_inputs, "n_weights": model.n_weights}
    if isinstance(encoder := model.encoder, SequenceEncoder):
        description["sequences"] = {"per_step": encoder.per_step, "longest": encoder.longest}
    if isinstance(model, Committee):
        return description | {
            "rule": model.rule,
            "members": model.describe_members(),
            "stop_reason": progress.stopped,
        }
    architecture = model.network.architecture
    layers = [vars(layer).copy() for layer in architecture.layers]
    if isinstance(model.encoder, ImageEncoder):
        description["image_shape"] = list(model.encoder.shape)
        for described, layer in zip(layers, architecture.layers, strict=True):
            described["kind"] = type(layer).__name__
    layers[-1]["activation"] = decoder.link
    if "effective_parameters" in progress.state:
        description["effective_parameters"] = _finite(progress.state["effective_parameters"])
    if progress.pruning:
        description["pruning"] = asdict(progress.pruning)
    if model.encoder.kept is not None:
        description["unused_inputs"] = model.encoder.unused_inputs()
        description["unused_columns"] = model.encoder.unused_columns()
    if model.posterior:
        description["noise_std"] = model.posterior.noise.tolist()
    return description | {
        "layers": layers,
        "skip": architecture.skip,
        "solver": progress.solver,
        "iterations": progress.iterations,
        "stop_reason": progress.stopped,
    }


def describe_inputs(model: Predictor) -> list[dict[str, Any]]:
    """The columns that a model was trained on, with the ranges that it saw. Images have none."""
    if isinstance(model.encoder, ImageEncoder):
        return []
    schema, summary = schema_of(model), model.encoder.scaling.summary
    ranges = {
        field.name: {"low": float(low), "high": float(high)}
        for field, low, high in zip(schema.fields, summary.low, summary.high, strict=True)
        if not field.levels and np.isfinite([low, high]).all()
    }
    return [_describe(column) | ranges.get(column.name, {}) for column in schema.columns]


def describe_parameter(value: Any) -> Any:
    """As plain JSON, whatever a model file or a search holds: layers, arrays, and numbers that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value) and not hasattr(value, "get_params"):  # An estimator's repr is shorter.
        value = {"kind": type(value).__name__} | vars(value)
    if isinstance(value, dict):
        return {str(key): describe_parameter(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(describe_parameter, value))
    is_plain = isinstance(value, int | str | None) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else repr(value)


def schema_of(model: Predictor) -> Schema:
    """The model's columns, also if it was fitted to a plain array."""
    return model.encoder.schema or Schema.of_numbers(model.encoder.n_columns)


def _describe_formula(schema: Schema | None) -> dict[str, Any]:
    formula = schema.formula if schema else None
    return {"formula": formula.text, "transformed": list(formula.transformed)} if formula else {}


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None


def _describe(column: Column) -> dict[str, Any]:
    details = {
        "levels": [level for level in column.levels if level],
        "parts": list(column.parts),
        "note": column.note,
    }
    return {"name": column.name, "type": column.kind} | {
        key: value for key, value in details.items() if value
    }


def _with_values(description: dict[str, Any], extent: Extent) -> dict[str, Any]:
    description["blanks"] = extent.blanks
    if extent.ends and description["type"] in ("number", "date", "time"):
        plain: Any = float if description["type"] == "number" else str
        description |= {"low": plain(extent.ends[0]), "high": plain(extent.ends[1])}
    return description
