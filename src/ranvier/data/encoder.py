"""From raw columns to network inputs: fill blanks, scale numbers, spread categories."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ranvier import limits
from ranvier.data.input_writer import InputWriter
from ranvier.data.raw import Raw, field_at, require_finite, summarise
from ranvier.data.remarks import Remark, Tally
from ranvier.data.scaling import Scaling, Summary
from ranvier.data.schema import Column, Field, Schema
from ranvier.data.sources import as_source, is_sparse, is_table
from ranvier.engine import columns as kernels
from ranvier.engine.examples import Inputs
from ranvier.errors import DataWarning, InputError

if TYPE_CHECKING:
    from ranvier.engine.answerer import Encoding

# A value is far out when it lies this many times the training range beyond it. A rarely filled
# column shows little of its range in training.
_FAR_OUT = 5
_FAR_OUT_IF_RARE = 300
_RARE_BELOW_SHARE = 0.05
_LARGEST = np.finfo(np.float64).max


class Origins(NamedTuple):
    """Where each network input comes from."""

    field: np.ndarray  # its position
    level: np.ndarray  # the code that makes the input 1, or -1 for a number or a flag
    is_flag: np.ndarray  # The input is 1 where the field is blank.

    def take(self, inputs: np.ndarray | slice) -> "Origins":
        return Origins(*(array[inputs] for array in self))


@dataclass(frozen=True, eq=False)
class Encoder:
    """Inputs are the fields in order, a category as one input a level; then a 0/1 for each flagged field.

    A blank number takes its column's mean. Columns that had blanks in training are `flagged`.
    After pruning, only the inputs in `kept` are made.
    """

    schema: Schema | None
    scaling: Scaling
    flagged: np.ndarray
    _: KW_ONLY
    kept: np.ndarray | None = None

    def __post_init__(self) -> None:
        n_fields, flagged = self.scaling.centre.size, self.flagged
        if self.schema and len(self.schema.fields) != n_fields:
            raise InputError(f"The columns give {len(self.schema.fields)} fields, but {n_fields} are scaled.")
        _require_positions(flagged, n_fields, "Flagged fields")
        if self.kept is not None:
            _require_positions(self.kept, int(self._places[-1]), "Kept inputs")
        if self.schema and self.schema.unused and set(self.schema.unused) - set(self.unused_columns()):
            raise InputError("A column is marked as unused, but the network takes it.")

    @classmethod
    def fit(
        cls, raw: Raw, weights: np.ndarray | None = None, scale: bool = True, others: Summary | None = None
    ) -> "Encoder":
        """`others` summarises any further training rows."""
        n_fields = raw.n_fields
        if not is_sparse(raw.values):
            limits.require_at_most(
                n_fields, limits.MAX_COLUMNS, "columns", "Pass a sparse matrix, or fewer columns."
            )
        limits.require_memory(200 * n_fields, f"Describing {n_fields:,} columns", "Use fewer columns.")
        if weights is None and others is None:
            summary = raw.summary  # The check for wild values has often made it already.
        else:
            summary = summarise(raw, weights, others.copy() if others else Summary.empty(n_fields))
        return cls(
            raw.schema,
            Scaling.of(summary, "sparing" if scale else "none"),
            np.flatnonzero(summary.has_blanks),
        )

    def revised(self, raw: Raw, weights: np.ndarray | None) -> "Encoder":
        """The encoder for going on with more training rows."""
        return replace(
            self, scaling=self.scaling.revised(summarise(raw, weights, self.scaling.summary.copy()))
        )

    @property
    def n_columns(self) -> int:
        return len(self.schema.columns) if self.schema else self.scaling.centre.size

    @property
    def n_inputs(self) -> int:
        return int(self._places[-1]) if self.kept is None else self.kept.size

    @property
    def _chosen(self) -> np.ndarray | slice:
        return slice(None) if self.kept is None else self.kept

    @cached_property
    def origins(self) -> Origins:
        return self._all_origins.take(self._chosen)

    @cached_property
    def _all_origins(self) -> Origins:
        n_fields, widths = self.scaling.centre.size, np.diff(self._places)
        slots = np.repeat(np.arange(widths.size), widths)
        levels = np.where(self._levels[slots] > 0, np.arange(slots.size) - self._places[slots], -1)
        fields = np.concatenate([np.arange(n_fields), self.flagged])[slots]
        return Origins(fields, levels, slots >= n_fields)

    def keeping(self, inputs: np.ndarray) -> "Encoder":
        """The encoder that makes only these of the present inputs, and reads only their columns."""
        narrowed = replace(self, kept=np.arange(self._places[-1])[self._chosen][inputs])
        if not self.schema or self.schema.formula:
            return narrowed
        return replace(narrowed, schema=replace(self.schema, unused=tuple(narrowed.unused_columns())))

    def unused_columns(self) -> list[str]:
        """The columns that gave inputs before pruning, and give none now."""

        def columns(positions: Any) -> dict[str, None]:
            fields = map(self.field, positions)
            return dict.fromkeys(name for each in fields for name in (each.column, *each.others))

        used = columns(np.unique(self.origins.field).tolist())
        return [name for name in columns(range(self.scaling.centre.size)) if name not in used]

    def field(self, position: int) -> Field:
        return field_at(self.schema, position)

    def blank_marks(self) -> np.ndarray:
        """The inputs that are 1 where a number or a category is blank."""
        origins = self.origins
        marks = origins.is_flag.copy()
        for at in np.flatnonzero(origins.level >= 0).tolist():
            marks[at] = self.field(int(origins.field[at])).levels[origins.level[at]] == ""
        return np.flatnonzero(marks)

    def input_names(self) -> list[str]:
        return self._names(self.origins)

    def unused_inputs(self) -> list[str]:
        """The names of those that pruning removed."""
        return self._names(self._all_origins.take(np.delete(np.arange(self._places[-1]), self._chosen)))

    def _names(self, origins: Origins) -> list[str]:
        def name(position: int, level: int, is_flag: bool) -> str:
            source = self.field(position)
            return source.name + (
                " is blank" if is_flag else f"={source.levels[level]}" if level >= 0 else ""
            )

        return list(map(name, *(array.tolist() for array in origins)))

    def input_scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """(centre, factor) for each input: the network sees (unscaled - centre) * factor."""
        rows = self._recipe[[kernels.CENTRE, kernels.FACTOR]]
        centre, factor = np.repeat(rows, np.diff(self._places), axis=1)[:, self._chosen]
        return centre, factor

    @cached_property
    def _levels(self) -> np.ndarray:
        """For each field and then each flag, the number of levels; 0 for a number."""
        levels = np.zeros(self.scaling.centre.size + self.flagged.size, np.int64)
        if self.schema:
            levels[: len(self.schema.fields)] = [len(field.levels) for field in self.schema.fields]
        return levels

    @cached_property
    def _places(self) -> np.ndarray:
        return np.concatenate([[0], np.maximum(self._levels, 1).cumsum()])

    @cached_property
    def _recipe(self) -> np.ndarray:
        scaling, summary = self.scaling, self.scaling.summary
        with np.errstate(over="ignore", invalid="ignore"):
            span = summary.high - summary.low
            margin = span * np.where(summary.nonzero_share < _RARE_BELOW_SHARE, _FAR_OUT_IF_RARE, _FAR_OUT)
            # Kilograms for grams do not go far below the range, but they go far towards zero.
            floor = np.where(summary.low * 10 > span, summary.low / 100, -np.inf).clip(summary.low - margin)
            bounds = np.where(summary.varies, [floor, summary.high + margin], [[-np.inf], [np.inf]])
        numbers = np.vstack([scaling.centre, scaling.factor, summary.mean, bounds.clip(-_LARGEST, _LARGEST)])
        # Category codes and flags pass through as they are.
        recipe = np.repeat([[0], [1], [0], [-_LARGEST], [_LARGEST]], self._levels.size, axis=1)
        np.copyto(recipe[:, : numbers.shape[1]], numbers, where=self._levels[: numbers.shape[1]] == 0)
        return recipe

    @cached_property
    def _writer(self) -> InputWriter:
        always = (self._levels[: self.scaling.centre.size] > 0) | (self.scaling.centre != 0)
        filled = float(np.where(always, 1, self.scaling.summary.nonzero_share).sum() + self.flagged.size)
        starts, n_made = self._places[:-1].astype(np.int32), int(self._places[-1])
        return InputWriter(self._recipe, starts, self._levels > 0, self.flagged, n_made, filled)

    def encoding(self) -> "Encoding":
        """All that `encode` does, for a kernel that goes on to the answers."""
        from ranvier.engine.answerer import Encoding

        writer = self._writer
        destinations = np.full(writer.n_inputs, -1)
        destinations[self._chosen] = np.arange(self.n_inputs)
        recipe = np.vstack([self._recipe[:, : self.scaling.centre.size], ~self.scaling.summary.has_blanks])
        share = writer.filled_per_row / writer.n_inputs
        return Encoding(recipe, self.flagged, writer.places, writer.is_code, destinations, share)

    def read(self, X: Any, reader: str = "the model") -> Raw:
        """Read new rows the way the training rows were read. `reader` is for the error message."""
        X = as_source(X)
        if self.schema is None and X.shape[1] != self.n_columns:
            raise InputError(
                f"X has {X.shape[1]} features, but {reader} is expecting {self.n_columns} features as input."
            )
        if self.schema is None and is_table(X):
            return Raw.of(X, Schema.of_numbers(self.n_columns))
        return Raw.of(X, self.schema)

    def encode(self, raw: Raw, dtype: np.dtype, n_jobs: int | None = None) -> Inputs:
        """The network's inputs. Warns once for each column with a value unlike any in training."""
        if self.kept is not None:
            return self._encode_kept(raw, dtype, n_jobs)
        inputs, seen = self._writer.write(raw, dtype, n_jobs)
        if seen.any():
            self._report(raw, seen)
        return inputs

    @cached_property
    def _narrowed(self) -> tuple[np.ndarray, "Encoder", np.ndarray]:
        """The fields in use, an encoder of those alone, and the places of the kept inputs among its own."""
        used = np.unique(self.origins.field)
        sources = map(self.field, used.tolist())
        columns = (
            Column(each.name, "category" if each.levels else "number", each.levels) for each in sources
        )
        flagged = np.flatnonzero(np.isin(used, self.flagged))
        encoder = Encoder(Schema(tuple(columns), named=True), self.scaling.take(used), flagged)
        made = np.flatnonzero(np.isin(self._all_origins.field, used))
        return used, encoder, np.searchsorted(made, np.arange(self._places[-1])[self._chosen])

    def _encode_kept(self, raw: Raw, dtype: np.dtype, n_jobs: int | None) -> Inputs:
        used, encoder, places = self._narrowed
        return encoder.encode(raw.of_fields(used), dtype, n_jobs).of_columns(places)

    def _report(self, raw: Raw, seen: np.ndarray) -> None:
        summary, told = self.scaling.summary, set[str]()
        seen = seen[: summary.low.size]
        seen[summary.has_blanks] &= ~kernels.SAW_BLANK
        for position in np.flatnonzero(seen).tolist():
            field = self.field(position)
            if seen[position] & kernels.SAW_STRAY:
                values, (floor, ceiling) = raw.column(position), self._recipe[kernels.FLOOR :, position]
                require_finite(field, values)
                stray = values[(values < floor) | (values > ceiling)][0]
                message = (
                    f"has values such as {stray:g}, far outside the {summary.low[position]:g} to "
                    f"{summary.high[position]:g} seen in training. Check its units."
                )
            else:
                mean = summary.mean[position]
                message = f"has blanks, but had none in training. They are read as its mean, {mean:g}."
            if told.isdisjoint(columns := (field.column, *field.others)):
                told.update(columns)
                tally = Tally(examples=[f"Column {field.name!r} {message}"])
                remark = Remark((field.column, "unusual"), lambda tally: tally.examples[0], tally)
                warnings.warn(remark, DataWarning, stacklevel=2)


def _require_positions(positions: np.ndarray, count: int, what: str) -> None:
    if positions.dtype.kind != "i" or not np.array_equal(positions, np.unique(positions.clip(0, count - 1))):
        raise InputError(f"{what} must be rising positions from 0 to {count - 1}.")
