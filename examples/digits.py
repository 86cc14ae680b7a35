"""Test errors on MNIST and Fashion-MNIST at default settings: the table in docs/benchmarks.md.

    python examples/digits.py MNIST_FOLDER --fashion FASHION_FOLDER

Each folder holds the four IDX files under their usual names, gzipped or not.
"""

import argparse
import time
from pathlib import Path
from statistics import median

from ranvier import ConvNetClassifier, Dense
from ranvier.demos.digits import read_mnist

MODELS = {
    "mlp": {"architecture": [Dense(300, "relu")], "image_size": 20, "deskew": True},
    "lenet1989": {"architecture": "lenet1989"},
    "lenet5": {"architecture": "lenet5"},
    "compact": {},
}


def print_row(name, folder, settings, seeds, n_jobs):
    training, test = read_mnist(folder, "train")[:2], read_mnist(folder, "t10k")[:2]
    errors, seconds = [], []
    for seed in seeds:
        start = time.perf_counter()
        model = ConvNetClassifier(**settings, random_state=seed, n_jobs=n_jobs).fit(*training)
        seconds.append(time.perf_counter() - start)
        errors.append(100 * (1 - model.score(*test)))
    each = ", ".join(f"{error:.2f}" for error in errors)
    print(
        f"| {name} | {model.n_weights_:,} | {median(errors):.2f} | {each} | {median(seconds):.0f} |",
        flush=True,
    )


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("mnist", type=Path)
parser.add_argument("--fashion", type=Path)
parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS), help="to train on MNIST")
parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
parser.add_argument("--jobs", type=int, help="threads, which change only the time")
arguments = parser.parse_args()

print("| Model | Weights | Median error, % | Each seed | Seconds |\n|---|---|---|---|---|")
for name in arguments.models:
    print_row(name, arguments.mnist, MODELS[name], arguments.seeds, arguments.jobs)
if arguments.fashion:
    print_row("compact, Fashion-MNIST", arguments.fashion, {}, arguments.seeds, arguments.jobs)
