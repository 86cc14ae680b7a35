"""LeNet-5 beside PyTorch, JAX and ONNX Runtime, in images a second."""

import time
from collections.abc import Iterable
from pathlib import Path

from benchmarks.digits_peers import Form, jax_epochs, onnx_predictions, torch_epochs
from ranvier import ConvNetClassifier, read_images

# The peers have no fixed costs to spread, so a short epoch gives their full speed.
PEERS_IMAGES = 6_400
BATCHES = (128, 32)
PREDICTED = (10_000, 256, 1)
REPEATS = 3
# A form this much slower than its library's best is not timed again.
OUT_OF_THE_RACE = 1.5


def race(libraries: dict[str, Iterable[Form]], calls: int = 1) -> dict[str, tuple[float, str]]:
    """Each library's best images a second and the form that gave it, taking turns after a first call."""
    forms = [(library, *form) for library, offered in libraries.items() for form in offered]
    seconds: dict[str, dict[str, float]] = {library: {} for library in libraries}
    for _ in range(REPEATS):
        for library, name, run in forms:
            found = seconds[library]
            if name not in found:
                run()
            elif found[name] > OUT_OF_THE_RACE * min(found.values()):
                continue
            time.sleep(0.2)  # the last library's threads spin for a while
            start = time.perf_counter()
            n_images = sum(run() for _ in range(calls))
            taken = (time.perf_counter() - start) / n_images
            found[name] = min(found.get(name, taken), taken)
    return {
        library: max((1 / taken, name) for name, taken in found.items()) for library, found in seconds.items()
    }


def print_row(first: int, results: dict[str, tuple[float, str]]) -> None:
    ours = results["Ranvier"][0]
    fastest = max(speed for library, (speed, _) in results.items() if not library.startswith("Ranvier"))
    cells = [f"{speed:,.0f}" + f" ({form})" * bool(form) for speed, form in results.values()]
    print(f"| {first:,} | {' | '.join(cells)} | {ours / fastest:.1f}x |", flush=True)


def main(data: Path) -> None:
    images = read_images(data / "mnist/train-images-idx3-ubyte.gz")
    labels = read_images(data / "mnist/train-labels-idx1-ubyte.gz")

    def fits(batch: int, augment: str | None) -> list[Form]:
        model = ConvNetClassifier("lenet5", augment=augment, max_iter=1, batch_size=batch, random_state=0)
        return [("", lambda: model.fit(images, labels).progress_.rows_seen)]

    print("| Batch | Ranvier | Ranvier, distorting | PyTorch | JAX | Lead |\n" + "|---" * 6 + "|")
    for batch in BATCHES:
        libraries = {
            "Ranvier": fits(batch, None),
            "Ranvier, distorting": fits(batch, "handwriting"),
            "PyTorch": torch_epochs(images[:PEERS_IMAGES], labels[:PEERS_IMAGES], batch),
            "JAX": jax_epochs(images[:PEERS_IMAGES], labels[:PEERS_IMAGES], batch),
        }
        print_row(batch, race(libraries))

    print("\n| Images in a call | Ranvier | ONNX Runtime | Lead |\n" + "|---" * 4 + "|")
    model = ConvNetClassifier("lenet5", max_iter=1, random_state=0).fit(images, labels)
    for count in PREDICTED:
        some = images[:count]
        ours = [("", lambda some=some: len(model.predict_proba(some)))]
        libraries = {"Ranvier": ours, "ONNX Runtime": onnx_predictions(model, some)}
        print_row(count, race(libraries, calls=min(20_000 // count, 500)))
