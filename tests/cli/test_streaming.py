"""Streamed `fit` and `predict`, with a window of a few hundred rows. Runs in memory are the oracle."""

import gzip
import io
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil
import pytest

from ranvier import limits, load
from ranvier.data.reading import delimited
from ranvier.engine.runner import Optimiser

N, WINDOW = 4000, 500
MLP = "--hidden 16 --epochs 12"
DESCRIPTION = ("rows", "columns", "notes", "task", "task_reason", "targets")


@pytest.fixture(autouse=True)
def _tiny_window(monkeypatch):
    monkeypatch.setattr(limits, "WINDOW_ROWS", (WINDOW, WINDOW))
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20_000)


@pytest.fixture
def table(_in_scratch_folder):
    """sorted.csv, in the order of `kind`, which follows from `a` and `b`."""
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, N)).round(5)
    kind = np.where(a > 0.5, "high", np.where(b > 0, "left", "right"))
    town = random.choice(["north", "south", "01"], N)
    frame = pl.DataFrame({"a": a, "b": b, "town": town, "size": (1e9 + 5 * a * b).round(3), "kind": kind})
    frame = frame.sort("kind", maintain_order=True)
    frame.write_csv("sorted.csv")
    return frame


def with_cells(frame, **cells):
    """As text, with some cells changed: column={row: text}."""
    frame = frame.cast(pl.String)
    return frame.with_columns(frame[name].scatter([*new], [*new.values()]) for name, new in cells.items())


@pytest.fixture
def steps(monkeypatch):
    """The targets and weights of the rows given to the engine, call by call, in their order."""
    calls, train, start = [], Optimiser.train, Optimiser.__init__

    def remember(optimiser, plan, examples, *more):
        optimiser.examples = examples
        start(optimiser, plan, examples, *more)

    def record(optimiser, order, *more):
        weights = optimiser.examples.weights
        calls.append((optimiser.examples.targets[order, 0], None if weights is None else weights[order]))
        return train(optimiser, order, *more)

    monkeypatch.setattr(Optimiser, "__init__", remember)
    monkeypatch.setattr(Optimiser, "train", record)
    return calls


@pytest.mark.parametrize("model", [MLP, "--effort quick"])
@pytest.mark.parametrize(("target", "score"), [("kind", "accuracy"), ("size", "r2")])
def test_a_sorted_file_is_learned_as_well_as_in_memory(run_json, table, model, target, score):
    line = f"fit sorted.csv --target {target} {model} --test sorted.csv"
    streamed, whole = run_json(line, "--stream"), run_json(line)
    assert streamed["rows_in_memory"] < 2 * WINDOW < whole["rows_in_memory"]
    assert streamed["scores"][score] > max(whole["scores"][score] - 0.02, 0.9)
    assert (streamed["training_rows"], streamed["duplicates"]) == (N, N)


def test_an_epoch_takes_each_row_once_and_mixes_the_classes(run_json, table, steps):
    table.with_columns(w=pl.int_range(1, N + 1)).write_csv("w.csv")  # The weights number the rows.
    run_json("fit w.csv --target kind --weight w --test w.csv --stream --epochs 2 --no-early-stopping")
    classes, weights = map(np.concatenate, zip(*steps, strict=True))
    first, second = np.rint(weights / weights.min()).reshape(2, N)
    assert sorted(first) == sorted(second) == list(range(1, N + 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.1
    assert all(len(set(batch)) == 3 for batch in classes.reshape(-1, 50))


def test_scored_rows_and_their_copies_are_never_trained_on(run_json, steps):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(random.normal(size=(1000, 3)).round(6), ["a", "b", "y"])
    pl.concat([rows] * 4).with_row_index("id").write_csv("copies.csv")
    report = run_json("fit copies.csv --target y --stream --epochs 1 --no-early-stopping")
    _, counts = np.unique(np.concatenate([targets for targets, _ in steps]), return_counts=True)
    assert set(counts) == {4}
    assert counts.sum() == report["training_rows"] < 4000 - 2 * report["scored_rows"]
    assert report["duplicates"] == 0


@pytest.mark.parametrize("form", ["csv", "gz", "parquet", "headless", "commas"])
def test_what_first_appears_at_the_end_is_read_as_in_memory(run, run_json, table, form):
    frame = table.with_columns(
        day=pl.Series([f"0{1 + row % 9}/0{1 + row % 7}/2020" for row in range(N)]), rare=pl.lit(None)
    )
    frame = with_cells(
        frame,
        town={N - 9: "west", N - 8: None, N - 7: "NORTH"},
        a={N - 6: None, 3000: "oops", N - 5: "bad", 5: "9"},
        day={0: "25/12/2020"},
        rare={N - 4: "5", N - 3: "7"},
        kind={N - 1: "zebra", N - 2: "LEFT"} | dict.fromkeys(range(100, 700)),
    )
    if form == "commas":
        frame = frame.with_columns(pl.col("a", "b", "size").str.replace(".", ",", literal=True))
    text = frame.write_csv(include_header=form != "headless", separator=";" if form == "commas" else ",")
    Path("late").write_bytes(gzip.compress(text.encode()) if form == "gz" else text.encode())
    if form == "parquet":
        frame.cast({"b": pl.Float32, "town": pl.Categorical}).write_parquet("late", row_group_size=700)
    line = "fit late --target 5 --hidden 4 --epochs 1"
    streamed, whole = run_json(line, "--stream", "-o", "s.rnv"), run_json(line, "-o", "w.rnv")
    for report in (streamed, whole):
        report["notes"] = sorted(note.replace("'bad', 'oops'", "'oops', 'bad'") for note in report["notes"])
    assert {key: streamed[key] for key in DESCRIPTION} == {key: whole[key] for key in DESCRIPTION}
    assert streamed["classes"] == ["high", "left", "right", "zebra"]
    ours, theirs = (load(name).model_.encoder for name in ("s.rnv", "w.rnv"))
    assert ours.schema == theirs.schema
    assert ours.input_names() == theirs.input_names()
    np.testing.assert_allclose(ours.input_scaling(), theirs.input_scaling(), rtol=1e-6, atol=1e-9)
    line = "predict s.rnv late --probabilities --keep 3"
    streamed, whole = run(line, "--stream"), run(line)
    assert (streamed.stdout, streamed.stderr) == (whole.stdout, whole.stderr)


def test_wild_values_on_disk_do_not_set_the_scale(run, table):
    with_cells(table, a=dict.fromkeys([7, 2000, 3999], "999999")).write_csv("wild.csv")
    result = run("fit wild.csv --target kind --stream -o m.rnv", *MLP.split())
    assert result.stderr.count("999999") == 1
    assert "in 3 of 4,000 rows" in result.stderr
    assert load("m.rnv").score(table, table["kind"]) > 0.95


def test_balanced_classes_weigh_the_same_in_all(run_json, table, steps):
    with_cells(table, kind=dict.fromkeys(range(N - 3, N), "zebra")).write_csv("rare.csv")
    line = "fit rare.csv --target kind --test rare.csv --class-weight balanced --epochs 1 --no-early-stopping"
    run_json(line, "--stream")
    classes, weights = map(np.concatenate, zip(*steps, strict=True))
    np.testing.assert_allclose(np.bincount(classes.astype(int), weights), weights.sum() / 4, rtol=1e-4)


def test_a_formula_streams(run_json, table):
    report = run_json(
        "fit sorted.csv --stream --hidden none --epochs 30 --formula", "I(size - 1e9) ~ a:b + town"
    )
    assert report["rows"] == N
    assert report["scores"]["r2"] > 0.99


@pytest.mark.parametrize(
    ("last", "message"),
    [("1,2,north,3,left,extra\n1,2,north,3,left", "4002"), ("inf,2,north,3,left", "'a' contains infinity")],
)
def test_a_fault_far_down_is_named_and_nothing_is_written(run, table, last, message):
    run("fit sorted.csv --target kind --hidden 4 --epochs 1 -o m.rnv")
    Path("bad.csv").write_text(Path("sorted.csv").read_text() + last + "\n")
    Path("out.csv").write_text("before")
    for line in ("fit bad.csv --target kind -o new.rnv", "predict m.rnv bad.csv -o out.csv"):
        assert message in run(line, "--stream", code=2).stderr
    assert Path("out.csv").read_text() == "before"
    assert {path.name for path in Path().iterdir()} == {"sorted.csv", "m.rnv", "bad.csv", "out.csv"}


def test_predict_gives_each_warning_once_with_the_whole_count(run, table):
    run("fit sorted.csv --target kind --hidden 4 --epochs 1 -o m.rnv")
    changed = with_cells(table, town={1: "x", 2000: "y", 3999: "x"}, b={2: "5000", 3000: "7000"})
    changed.write_csv("new.csv")
    streamed, whole = run("predict m.rnv new.csv --stream -o out.csv"), run("predict m.rnv new.csv")
    assert "in 3 of 4,000 rows: 'x', 'y'" in streamed.stderr
    assert sorted(streamed.stderr.splitlines()) == sorted(whole.stderr.splitlines())
    assert pl.read_csv("out.csv").equals(pl.read_csv(io.StringIO(whole.stdout)))


def test_too_many_categories_are_refused(run, table, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STREAMED_CATEGORIES", 100)
    table.with_columns(town=pl.format("t{}", pl.int_range(N) % 400)).write_csv("many.csv")
    assert "--drop it" in run("fit many.csv --target kind --stream", code=2).stderr


def test_a_file_with_hardly_any_targets_is_refused(run, table):
    with_cells(table, kind=dict.fromkeys(range(20, N - 20))).write_csv("few.csv")
    assert "too few to stream by" in run("fit few.csv --target kind --stream", code=2).stderr


def test_it_streams_by_itself_when_memory_is_short(run, run_json, table, monkeypatch):
    table.write_parquet("sorted.parquet")
    monkeypatch.setattr(limits, "free_memory", lambda: 2**29)
    line = "--target kind --hidden 4 --epochs 1"
    for name in ("sorted.csv", "sorted.parquet"):
        assert run_json(f"fit {name} {line}")["rows_in_memory"] < N
    assert run_json(f"fit sorted.csv {line} --no-stream")["rows_in_memory"] == N
    assert "--no-stream" in run(f"fit sorted.csv {line} --time-order", code=2).stderr


@pytest.mark.parametrize("option", ["--solver lbfgs", "--group town", "--ensemble vote", "--checkpoint c"])
def test_what_needs_all_rows_is_refused(run, table, option):
    message = run(f"fit sorted.csv --target kind --stream {option}", code=2).stderr
    assert option.split()[0] in message
    assert "needs all rows in memory" in message


def test_standard_input_is_refused(run):
    assert "twice" in run("fit - --target y --stream", code=2, stdin="x,y\n1,2\n").stderr


def test_the_store_avoids_memory_and_full_disks(run, table, monkeypatch, tmp_path):
    (ram := tmp_path / "ram").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(ram))
    mounts = [SimpleNamespace(mountpoint=str(ram.resolve()), fstype="tmpfs")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    message = run("fit sorted.csv --target kind --stream", code=2).stderr
    assert "ram is itself in memory" in message
    assert "TMPDIR" in message
