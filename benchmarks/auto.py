"""The Auto estimators against RealMLP, CatBoost and scikit-learn's MLP: errors, log losses and coverage."""

from pathlib import Path

import numpy as np

from benchmarks.more_tables import PEERS, read_more_tables
from benchmarks.table_peers import TABLE_PEERS
from benchmarks.tables import Result, Table, ratio, read_peer, read_tables, score
from ranvier import AutoClassifier, AutoRegressor


def auto(table: Table, effort: str = "normal") -> AutoClassifier | AutoRegressor:
    return (AutoClassifier if table.classes else AutoRegressor)(effort=effort, random_state=0, n_jobs=1)


def _cell(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f}"


def main(data: Path) -> None:
    usual, more = list(read_tables(data)), list(read_more_tables())
    peers = {
        name: read_peer(data / "tables/peers.csv", name) | read_peer(PEERS, name) for name in TABLE_PEERS
    }
    unseen = {table.name for table in usual[2::3] + more[1::2]}  # These had no say in the recipe.
    normal, quick, absent = {}, {}, Result(np.nan, np.nan, np.nan)
    print(
        "| Table | Error | RealMLP | CatBoost | Quick | Log loss | CatBoost | Coverage |\n" + "|---" * 8 + "|"
    )
    for table in usual + more:
        name = table.name
        normal[name], quick[name] = score(table, auto(table)), score(table, auto(table, "quick"))
        ours, realmlp, catboost = normal[name], peers["realmlp"][name], peers["catboost"].get(name, absent)
        errors = ours.error, realmlp.error, catboost.error, quick[name].error
        cells = map(_cell, (*errors, ours.log_loss, catboost.log_loss, ours.coverage))
        print(f"| {name}{' †' * (name in unseen)} | {' | '.join(cells)} |", flush=True)

    def against(
        peer: str, tables: list[Table], ours: dict[str, Result] = normal, field: str = "error"
    ) -> float:
        return ratio({t.name: ours[t.name] for t in tables if t.name in peers[peer]}, peers[peer], field)

    figures = {
        "Error against RealMLP": lambda tables: against("realmlp", tables),
        "Error against CatBoost": lambda tables: against("catboost", tables),
        "Error against RealMLP, classes alone": lambda tables: against(
            "realmlp", [t for t in tables if t.classes]
        ),
        "Log loss against CatBoost": lambda tables: against("catboost", tables, field="log_loss"),
        "Quick: error against scikit-learn's MLP": lambda tables: against("sklearn_mlp", tables, quick),
        "Coverage of 90% intervals": lambda tables: np.nanmean([normal[t.name].coverage for t in tables]),
    }
    groups = {
        "All 24": usual,
        "16 tuned on": [table for table in usual if table.name not in unseen],
        "8 set aside": usual[2::3],
        "6 more, tuned on": more[::2],
        "6 more, set aside": more[1::2],
    }
    print(f"\n| | {' | '.join(groups)} |\n" + "|---" * (len(groups) + 1) + "|")
    for title, figure in figures.items():
        print(f"| {title} | {' | '.join(_cell(figure(tables)) for tables in groups.values())} |")
