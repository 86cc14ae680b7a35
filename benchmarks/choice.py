"""The evidence behind solver="auto": each solver's error and time by task, rows and network."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1, make_friedman2, make_friedman3

from benchmarks.tables import Table, ratio, read_tables, score
from ranvier import MLPClassifier, MLPRegressor

SOLVERS = ("adamw", "lbfgs", "bfgs", "lm", "bayes")
NETWORKS = {"default": {}, "10 tanh": {"hidden_layer_sizes": (10,), "activation": "tanh"}}
TRAINING_ROWS = (40, 150, 600, 3000)
# JᵀJ for many classes or inputs would take most of the run.
MOST_CLASSES, MOST_COLUMNS = 3, 12


def groups(data: Path) -> dict[str, list[Table]]:
    tables = [table for table in read_tables(data) if table.X.shape[1] <= MOST_COLUMNS]
    smooth = [make(4500, random_state=0) for make in (make_friedman1, make_friedman2, make_friedman3)]
    return {
        "classes": [table for table in tables if table.classes and np.unique(table.y).size <= MOST_CLASSES],
        "regression": [table for table in tables if not table.classes],
        "no noise": [Table(str(at), False, pd.DataFrame(X), y) for at, (X, y) in enumerate(smooth)],
    }


def cells(tables: list[Table], network: dict) -> list[str]:
    estimator, field = (MLPClassifier, "log_loss") if tables[0].classes else (MLPRegressor, "error")
    models = [estimator(solver=solver, random_state=0, n_jobs=1, **network) for solver in SOLVERS]
    results = [{table.name: score(table, model) for table in tables} for model in models]
    seconds = [np.mean([one.seconds for one in result.values()]) for result in results]
    return [
        f"{ratio(result, results[0], field):.2f} ({mean:.2f})"
        for result, mean in zip(results, seconds, strict=True)
    ]


def main(data: Path) -> None:
    print(f"| Task | Network | Rows | Tables | {' | '.join(SOLVERS)} |")
    print("|---" * (len(SOLVERS) + 4) + "|")
    for task, tables in groups(data).items():
        for name, network in NETWORKS.items():
            for rows in TRAINING_ROWS:
                kept = rows * 3 // 2
                cut = [
                    table._replace(X=table.X[:kept], y=table.y[:kept])
                    for table in tables
                    if len(table.y) >= kept
                ]
                print(
                    f"| {task} | {name} | {rows:,} | {len(cut)} | {' | '.join(cells(cut, network))} |",
                    flush=True,
                )
