"""The evidence behind solver="auto": each solver's error and time by task, rows and network."""

from pathlib import Path

import numpy as np

from benchmarks.tables import ratio, read_tables, score
from ranvier import MLPClassifier, MLPRegressor

SOLVERS = ("adamw", "lbfgs", "bfgs", "lm", "bayes", "auto")
NETWORKS = {"default": {}, "10 tanh": {"hidden_layer_sizes": (10,), "activation": "tanh"}}
TRAINING_ROWS = (40, 150, 600, 3000)
# JᵀJ for many classes or inputs would take most of the run.
MOST_CLASSES, MOST_COLUMNS = 3, 16


def main(data: Path) -> None:
    tables = [table for table in read_tables(data) if table.X.shape[1] <= MOST_COLUMNS]
    tables = [table for table in tables if not table.classes or np.unique(table.y).size <= MOST_CLASSES]
    print(f"| Task | Network | Rows | Tables | {' | '.join(SOLVERS)} |")
    print("|---" * (len(SOLVERS) + 4) + "|")
    for estimator, task, field in (
        (MLPRegressor, "regression", "error"),
        (MLPClassifier, "classes", "log_loss"),
    ):
        for name, network in NETWORKS.items():
            for rows in TRAINING_ROWS:
                kept = rows * 3 // 2
                chosen = [
                    table._replace(X=table.X[:kept], y=table.y[:kept])
                    for table in tables
                    if table.classes == (task == "classes") and len(table.y) >= kept
                ]
                results = {}
                for solver in SOLVERS:
                    model = estimator(solver=solver, random_state=0, n_jobs=1, **network)
                    results[solver] = {table.name: score(table, model) for table in chosen}
                cells = [
                    f"{ratio(result, results['adamw'], field):.2f} ({np.mean([one.seconds for one in result.values()]):.2f} s)"
                    for result in results.values()
                ]
                print(f"| {task} | {name} | {rows:,} | {len(chosen)} | {' | '.join(cells)} |", flush=True)
