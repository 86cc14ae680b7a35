"""Test error falls as networks are added, by voting and by boosting. Run it with no arguments."""

import numpy as np
from scipy.stats import binom
from sklearn.datasets import make_gaussian_quantiles

from ranvier import EnsembleClassifier, MLPClassifier

SIZES = (1, 3, 5, 11, 21, 41)


def error_curves() -> dict[str, list[float]]:
    """The test error at each of `SIZES`. The classes are the inside and the outside of a sphere."""
    X, y = make_gaussian_quantiles(n_samples=6000, n_features=6, n_classes=2, random_state=0)
    # Too few units to enclose the sphere, so that each network alone is only a rough guide.
    member = MLPClassifier(4, learning_rate_init=0.03, max_iter=40, early_stopping=False)
    curves = {}
    for method in ("vote", "boost"):
        ensemble = EnsembleClassifier(member, max(SIZES), method=method, random_state=0).fit(
            X[:2000], y[:2000]
        )
        errors = [float(np.mean(answers != y[2000:])) for answers in ensemble.staged_predict(X[2000:])]
        curves[method] = [errors[min(size, len(errors)) - 1] for size in SIZES]
    # A majority errs when more than half of its voters do.
    curves["independent"] = [float(binom.sf(size // 2, size, curves["vote"][0])) for size in SIZES]
    return curves


if __name__ == "__main__":
    print("Networks    Voting  Boosting  Independent voters")
    for size, vote, boost, independent in zip(SIZES, *error_curves().values(), strict=True):
        print(f"{size:8}  {vote:8.1%}  {boost:8.1%}  {independent:18.1%}")
    print("\nReal voters make many of the same mistakes, so they fall short of independent ones.")
