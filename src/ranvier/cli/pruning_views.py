"""What pruning did, as text for people."""

from typing import Any

from ranvier.workflows.passages import Passages, Table
from ranvier.workflows.passages.scores import score_table
from ranvier.workflows.wording import format_score, score_name

_MOST_STEPS = 12


def pruning_path(result: dict[str, Any]) -> Passages:
    pruning, before, after = result["pruning"], result["n_weights_before"], result["n_weights"]
    measure, path, chosen = pruning["measure"], pruning["path"], pruning["chosen"]
    count = f"{pruning['validation_rows']:,}"
    yield f"Pruned {result['model']} from {before:,} weights to {after:,}."
    if pruning["refitted"]:
        yield (
            f"The size was chosen on {count} held-out rows, with the model trained afresh on the others. "
            f"The chosen network then relearned from all {result['rows']:,}."
        )
    else:
        yield f"The size was chosen on the {count} rows of {result['validation']}."
    if (teacher := pruning["teacher_score"]) is not None:
        yield (
            f"It was first distilled into one network of {path[0]['n_weights']:,} weights, which took the "
            f"{score_name(measure)} from {format_score(measure, teacher)} "
            f"to {format_score(measure, path[0]['score'])}."
        )
    shown = sorted(
        {*range(0, len(path), len(path) // _MOST_STEPS + 1), chosen, min(chosen + 1, len(path) - 1)}
    )
    yield Table(
        ["Weights", "Inputs", "Hidden units", score_name(measure), "Standard error", ""],
        [[*_line(path[at], measure), "chosen" * (at == chosen)] for at in shown],
        right=[0, 1, 3, 4],
    )
    if "scores" not in result:
        yield "These rows chose the network, so its score is a little hopeful. --test FILE gives a fair one."
        return
    sides = {"Before": result["scores_before"], "Pruned": result["scores"], "Baseline": result["baseline"]}
    yield f"Scores on the {result['scored_rows']:,} rows of {result['test']}:"
    yield score_table(sides)
    yield from result["cautions"]


def _line(step: dict[str, Any], measure: str) -> list[str]:
    return [
        f"{step['n_weights']:,}",
        f"{step['n_inputs']:,}",
        ", ".join(map(str, step["hidden_layer_sizes"])) or "none",
        format_score(measure, step["score"]),
        format_score(measure, step["error"], beside=step["score"]),
    ]
