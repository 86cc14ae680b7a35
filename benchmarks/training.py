"""Whole `fit` calls beside scikit-learn, PyTorch and JAX, in microseconds for each Adam step."""

import gzip
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.peers import PEERS, Job, fit_ranvier, peers_for

# (layer sizes, batch size, rows, epochs)
SHAPES = [
    ((16, 16, 3), 1, 2_000, 10),
    ((8, 16, 3), 16, 16_000, 20),
    ((16, 64, 64, 4), 32, 16_000, 10),
    ((54, 256, 256, 7), 256, 25_600, 10),
    ((784, 300, 10), 128, 12_800, 10),
    ((784, 300, 10), 32, 12_800, 5),
    ((100, 512, 512, 10), 128, 12_800, 5),
    ((1024, 1024, 1024, 10), 256, 5_120, 5),
]
NEIGHBOURS = [
    ((13, 19, 5), 1, 2_000, 10),
    ((11, 20, 4), 12, 12_000, 20),
    ((20, 70, 50, 5), 40, 16_000, 10),
    ((61, 200, 300, 9), 200, 20_000, 10),
    ((700, 330, 12), 100, 10_000, 10),
    ((900, 250, 8), 24, 9_600, 5),
]
MNIST_BATCHES = (128, 32)
REPEATS = 5
# A library this much slower than another is not timed again.
OUT_OF_THE_RACE = 3


def random_job(sizes: tuple[int, ...], batch: int, n_rows: int, epochs: int, **more: object) -> Job:
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, sizes[0]), np.float32)
    scores = X @ random.standard_normal((sizes[0], sizes[-1]))
    y = scores.argmax(axis=1) if sizes[-1] > 1 else np.tanh(scores[:, 0] / scores.std())
    return Job(X, y, sizes[1:-1], batch, epochs, **more)


def one_hot_job(fields: int, levels: int, hidden: tuple[int, ...], batch: int) -> Job:
    random, n_rows = np.random.default_rng(0), 25_600
    codes = (random.integers(levels, size=(n_rows, fields)) + levels * np.arange(fields)).astype("i4")
    starts = np.arange(0, codes.size + 1, fields, dtype="i4")
    X = sparse.csr_array((np.ones(codes.size, "f4"), codes.ravel(), starts), (n_rows, fields * levels))
    return Job(X, (X @ random.standard_normal((X.shape[1], 4))).argmax(axis=1), hidden, batch, 4)


def mnist_job(data: Path, batch: int) -> Job:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((data / "mnist" / name).read_bytes()), np.uint8, offset=header)

    n_rows = 60_000 // batch * batch  # `scan` takes whole batches only
    X = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:n_rows] / np.float32(255)
    return Job(X, read("train-labels-idx1-ubyte.gz", 8)[:n_rows].astype(np.int64), (300,), batch, 3)


def jobs(data: Path) -> Iterator[tuple[str, Job]]:
    for note, shapes in (("", SHAPES), ("neighbour", NEIGHBOURS)):
        for shape in shapes:
            yield note, random_job(*shape)
    for batch in MNIST_BATCHES:
        yield "MNIST", mnist_job(data, batch)
    yield "one-hot", one_hot_job(20, 15, (64, 64), 64)
    yield "sparse", one_hot_job(20, 250, (128,), 64)
    yield "32 at once", random_job((8, 16, 3), 16, 1_600, 20, networks=32)
    yield "32 at once", random_job((20, 32, 32, 4), 32, 3_200, 10, networks=32)
    usual = (24, 48, 48, 5), 64, 19_200, 10
    yield "tanh", random_job(*usual, activation="tanh")
    yield "logistic", random_job(*usual, activation="logistic")
    yield "dropout", random_job(*usual, dropout=0.2)
    regression = random_job((24, 48, 48, 1), *usual[1:])
    yield "regression, from float64", regression._replace(X=regression.X.astype(float))
    yield "deep", random_job((10, *[12] * 8, 3), 32, 16_000, 10)
    yield "100 rows", random_job((6, 10, 3), 20, 100, 500)
    yield "a million rows", random_job((30, 40, 2), 200, 1_000_000, 2)


def quality(job: Job, answer: Callable) -> float:
    """Accuracy, or R², on some of the training rows."""
    outputs, wanted = answer(job.X[:2000]), job.y[:2000]
    if job.has_classes:
        return np.mean(outputs.argmax(axis=1) == wanted)
    return 1 - np.mean((outputs.ravel() - wanted) ** 2) / wanted.var()


def race(job: Job, peers: dict[str, Callable]) -> dict[str, tuple[float, float]]:
    """Each library's best microseconds a step, taking turns, and its `quality`."""
    fits = {"Ranvier": fit_ranvier, **peers}
    for name, fit in fits.items():  # JAX compiles for each shape of data; the others only need waking
        fit(job._replace(epochs=1) if name == "JAX" else job._replace(X=job.X[:512], y=job.y[:512], epochs=1))
    results: dict[str, tuple[float, float]] = {}
    for _ in range(REPEATS):
        for name, fit in fits.items():
            if name in results and results[name][0] > OUT_OF_THE_RACE * min(
                results[peer][0] for peer in peers
            ):
                continue
            time.sleep(0.2)  # the last library's threads spin for a while
            start = time.perf_counter()
            answer = fit(job)
            step = (time.perf_counter() - start) / job.steps * 1e6
            results[name] = min(results.get(name, (np.inf, 0)), (step, quality(job, answer)))
    return results


def microseconds(step: float) -> str:
    return f"{step:,.{2 if step < 10 else 1 if step < 100 else 0}f}"


def sgemm_rate() -> tuple[float, str]:
    """Multiply-adds a second in a large float32 product on all cores, and the library that does most."""
    import jax
    import torch

    matrix = np.random.default_rng(0).random((3000, 3000), "f4")
    operands = {"NumPy": matrix, "PyTorch": torch.from_numpy(matrix), "JAX": jax.numpy.asarray(matrix)}
    rates = []
    for name, operand in operands.items():
        for _ in range(5):
            start = time.perf_counter()
            jax.block_until_ready(operand @ operand)
            rates.append((len(matrix) ** 3 / (time.perf_counter() - start), name))
    return max(rates)


def multiply_adds(job: Job) -> int:
    """In a step: forward, for the gradient, and back through all but the first layer."""
    first, *others = (below * above for below, above in pairwise(job.sizes))
    return job.batch * (2 * first + 3 * sum(others))


def main(data: Path) -> None:
    peak, library = sgemm_rate()
    names = ["Network", "Batch", "Ranvier", *PEERS, "Lead", "Share of `sgemm`", "Fit: ours, fastest peer's"]
    print(f"| {' | '.join(names)} |\n|{'---|' * len(names)}")
    for note, job in jobs(data):
        results = race(job, peers_for(job))
        ours, fastest = results["Ranvier"], min(results[peer] for peer in peers_for(job))
        is_wide_and_dense = max(job.hidden) >= 200 and note in ("", "neighbour")
        cells = [
            "-".join(map(str, job.sizes)) + f" ({note})" * bool(note),
            str(job.batch),
            *(microseconds(results[name][0]) if name in results else "" for name in ("Ranvier", *PEERS)),
            f"{fastest[0] / ours[0]:.1f}x",
            f"{multiply_adds(job) / ours[0] * 1e6 / peak:.0%}" * is_wide_and_dense,
            f"{ours[1]:.3f}, {fastest[1]:.3f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nIn this run the fastest large `sgemm`, {library}'s, reached {2 * peak / 1e9:.0f} GFLOP/s.")
