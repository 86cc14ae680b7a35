"""Whole `fit` calls beside scikit-learn, PyTorch and JAX, in microseconds for each Adam step."""

import gzip
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import PEERS, Job, fit_ranvier

# (layer sizes, batch size, rows, epochs)
SHAPES = [
    ((16, 16, 3), 1, 2_000, 10),
    ((8, 16, 3), 16, 16_000, 20),
    ((16, 64, 64, 4), 32, 16_000, 10),
    ((54, 256, 256, 7), 256, 25_600, 10),
    ((784, 300, 10), 128, 12_800, 10),
    ((784, 300, 10), 32, 12_800, 5),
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
REPEATS = 3
# A library this much slower than another is not timed again.
OUT_OF_THE_RACE = 3


def random_job(sizes: tuple[int, ...], batch: int, n_rows: int, epochs: int) -> Job:
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, sizes[0]), np.float32)
    return Job(
        X, (X @ random.standard_normal((sizes[0], sizes[-1]))).argmax(axis=1), sizes[1:-1], batch, epochs
    )


def mnist_job(data: Path, batch: int) -> Job:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((data / "mnist" / name).read_bytes()), np.uint8, offset=header)

    n_rows = 60_000 // batch * batch  # `scan` takes whole batches only
    X = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:n_rows] / np.float32(255)
    return Job(X, read("train-labels-idx1-ubyte.gz", 8)[:n_rows].astype(np.int64), (300,), batch, 3)


def jobs(data: Path) -> Iterator[tuple[str, Job]]:
    for note, shapes in (("", SHAPES), (" (neighbour)", NEIGHBOURS)):
        for shape in shapes:
            yield note, random_job(*shape)
    for batch in MNIST_BATCHES:
        yield " (MNIST)", mnist_job(data, batch)


def race(job: Job, fits: dict[str, Callable]) -> dict[str, tuple[float, float]]:
    """Each library's best microseconds a step, taking turns, and its accuracy on the training rows."""
    for name, fit in fits.items():  # JAX compiles for each shape of data; the others only need waking
        fit(job._replace(epochs=1) if name == "JAX" else job._replace(X=job.X[:512], y=job.y[:512], epochs=1))
    results: dict[str, tuple[float, float]] = {}
    for _ in range(REPEATS):
        for name, fit in fits.items():
            if name in results and results[name][0] > OUT_OF_THE_RACE * min(
                results[peer][0] for peer in fits if peer in PEERS
            ):
                continue
            time.sleep(0.2)  # the last library's threads spin for a while
            start = time.perf_counter()
            scores = fit(job)
            step = (time.perf_counter() - start) / job.steps * 1e6
            accuracy = np.mean(scores(job.X[:2000]).argmax(axis=1) == job.y[:2000])
            results[name] = min(results.get(name, (np.inf, 0)), (step, accuracy))
    return results


def main(data: Path) -> None:
    fits = {"Ranvier": fit_ranvier, **PEERS}
    print(f"| Network | Batch | {' | '.join(fits)} | Lead | Accuracy: ours, fastest peer's |")
    print("|---" * (len(fits) + 4) + "|")
    for note, job in jobs(data):
        results = race(job, fits)
        ours, fastest = results["Ranvier"], min(results[peer] for peer in PEERS)
        times = " | ".join(
            f"{step:,.{2 if step < 10 else 1 if step < 100 else 0}f}" for step, _ in results.values()
        )
        shape = "-".join(map(str, job.sizes))
        verdict = f"{fastest[0] / ours[0]:.1f}x | {ours[1]:.3f}, {fastest[1]:.3f}"
        print(f"| {shape}{note} | {job.batch} | {times} | {verdict} |", flush=True)
