"""A formula as a model stores it: variables made from columns, and terms that multiply them."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import numpy as np

from ranvier import limits
from ranvier.data import expressions
from ranvier.data.cells import Cells, are_blank
from ranvier.data.expressions import Columns, Expression
from ranvier.errors import DataWarning, InputError

# Each factor of a term: the place of a variable, and whether its first level is left out.
Term = tuple[tuple[int, bool], ...]


@dataclass(frozen=True)
class Variable:
    """A column, or a call such as `log(x)`. It is a category if it has levels."""

    name: str  # as typed
    expression: Expression
    levels: tuple[str, ...] = ()  # in R's order
    shares: tuple[float, ...] = ()  # of the training rows at each level, which stand in for an unseen one

    def __post_init__(self) -> None:
        _require(len(set(self.levels)) == len(self.levels) == len(self.shares))
        _require(all(0 <= share <= 1 for share in self.shares))
        _require(len(self.name) * len(self.levels) <= limits.MAX_HEADER_BYTES)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(expressions.columns_in(self.expression)))

    @cached_property
    def labels(self) -> list[str]:
        """A name for each column of numbers that it gives."""
        degrees = [str(degree + 1) for degree in range(expressions.degree_of(self.expression))]
        return [self.name + suffix for suffix in self.levels or degrees or [""]]

    def evaluate(self, columns: Columns) -> Cells:
        """Its values. One that does not exist, such as the log of -1, becomes a blank with a warning."""
        values = expressions.evaluate(self.expression, columns)
        if isinstance(self.expression, str):
            return values
        values = np.where(np.isfinite(values), values, np.nan)
        given = ~np.any([are_blank(columns[name]) for name in self.columns], axis=0)
        if (lost := np.flatnonzero(are_blank(values) & given)).size:
            numbers = [
                (name, cells) for name in self.columns if isinstance(cells := columns[name], np.ndarray)
            ]
            example = "".join(f", such as where {name} is {cells[lost[0]]:g}" for name, cells in numbers[:1])
            warnings.warn(
                f"{self.name} has no finite value in {lost.size:,} of {given.size:,} rows{example}. "
                "It counts as blank there.",
                DataWarning,
                stacklevel=2,
            )
        return values

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Its numbers, or its codes with -1 for an unseen level, as an array of (labels, rows)."""
        if not self.levels:
            return np.atleast_2d(values)
        return np.where(
            values < 0, np.array(self.shares)[:, None], values == np.arange(len(self.levels))[:, None]
        )


@dataclass(frozen=True)
class Formula:
    text: str
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]
    transformed: tuple[str, ...] = ()  # responses such as `log(y)`, whose scale predictions are on
    classes: tuple[str, ...] = ()  # the response's levels in R's order, where that matters

    def __post_init__(self) -> None:
        _require(bool(self.terms))
        for term in self.terms:
            _require(0 < len(term) == len(dict(term)))
            _require(all(0 <= at < len(self.variables) for at, _ in term))

    def check(self, is_category: Mapping[str, bool]) -> None:
        """Refuse a formula, perhaps from a file, that cannot be computed from these columns."""
        for item in self.variables:
            expression = item.expression
            _require(expressions.check(expression, is_category) == expression and bool(item.columns))
            _require(
                not expressions.degree_of(expression) if item.levels else not is_category.get(expression)
            )
        _require(all(len(self.variables[at].labels) > skip for term in self.terms for at, skip in term))
        require_few_inputs(self.width)
        # Each input's name repeats those of its variables, so a small file could ask for huge ones.
        lengths = [len(item.name) + max(map(len, item.levels), default=2) for item in self.variables]
        longest = max(sum(lengths[at] for at, _ in term) for term in self.terms)
        _require(self.width * longest <= 4 * limits.MAX_HEADER_BYTES)

    @cached_property
    def width(self) -> int:
        return sum(
            math.prod(len(self.variables[at].labels) - skip for at, skip in term) for term in self.terms
        )

    def outputs(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """The name of each column that `multiply` gives, as R has it, and the columns that it is made of."""
        for term in self.terms:
            sources = tuple(name for at, _ in term for name in self.variables[at].columns)
            for labels in product(*(self.variables[at].labels[skip:] for at, skip in reversed(term))):
                yield ":".join(reversed(labels)), sources

    def multiply(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        """R's model matrix without its intercept, column by column, from each variable's numbers or codes."""
        n_rows, spread_width = values[0].shape[-1], sum(len(item.labels) for item in self.variables)
        limits.require_memory(
            8 * n_rows * (self.width + spread_width),
            f"Expanding the formula to {self.width:,} inputs for {n_rows:,} rows",
            "Use fewer interactions or rows.",
        )
        spread = [variable.spread(array) for variable, array in zip(self.variables, values, strict=True)]

        def cross(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
            return (later[:, None] * earlier).reshape(len(later) * len(earlier), n_rows)

        with np.errstate(over="ignore", invalid="ignore"):  # The encoder reports infinities by name.
            return [
                row for term in self.terms for row in reduce(cross, (spread[at][skip:] for at, skip in term))
            ]


def require_few_inputs(count: int) -> None:
    limits.require_at_most(
        count, limits.MAX_COLUMNS, "terms or inputs from a formula", "Use fewer interactions."
    )


def _require(condition: bool) -> None:
    if not condition:
        raise InputError("The stored formula is damaged.")
