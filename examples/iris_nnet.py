"""A network of 25 weights learns three species of iris from 25 flowers of each, and names the other 75."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

from ranvier import nnet

FORMULA = "Species ~ Sepal.Length * Petal.Length * Petal.Width"
SETTINGS = {"size": 2, "rang": 0.1, "decay": 5e-4, "maxit": 200, "softmax": False}


def read_iris() -> pd.DataFrame:
    bundled = load_iris()
    iris = pd.DataFrame(bundled.data, columns=["Sepal.Length", "Sepal.Width", "Petal.Length", "Petal.Width"])
    return iris.assign(Species=bundled.target_names[bundled.target])


def training_rows(seed: int) -> np.ndarray:
    """A mask of 25 flowers from each species' 50."""
    random = np.random.default_rng(seed)
    return np.concatenate([random.permutation(50) < 25 for _ in range(3)])


def main() -> None:
    iris, train = read_iris(), training_rows(seed=0)
    network = nnet(FORMULA, iris, subset=train, random_state=0, **SETTINGS)
    print(network, end="\n\n")

    test = iris[~train]
    predicted = network.predict(test)
    print(pd.crosstab(test["Species"], predicted, colnames=["Predicted"]))
    print(f"\n{(predicted == test['Species']).sum()} of {len(test)} right")


if __name__ == "__main__":
    main()
