"""What `assess`, `tune` and `compare` return. docs/assessment.md lists the keys."""

from typing import Any

import polars as pl


class Result(dict[str, Any]):
    """Plain data, as `--json` prints it. Each key is an attribute too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"This {type(self).__name__} has no {name!r}. It has {', '.join(self)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Assessment(Result):
    predictions: pl.DataFrame  # for each row scored


class Tuning(Assessment):
    best_params_: dict[str, Any]
    best_estimator_: Any  # fitted to all rows


class Comparison(Result):
    pass
