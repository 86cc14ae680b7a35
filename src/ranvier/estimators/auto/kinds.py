"""The kinds of network that are tried, as data. docs/auto.md has the evidence."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Embedded:
    """A network that starts with an `Embedding`, and is trained by AdamW until its held-out rows object.

    Its sizes and epochs are those for a table of a few thousand rows at normal effort.
    """

    name: str
    hidden: tuple[int, ...]
    activation: str
    rate: float  # of a dense layer's weights, times the root of its number of inputs
    decay: float
    epochs: float
    batch: int
    dropout: float = 0
    smoothing: float = 0  # of the labels
    basis: str | None = None  # None embeds no column
    basis_units: int = 16
    roughness: float = 0  # of the embeddings at the start
    embedding_pace: float = 0
    scale_pace: float = 3
    screened: bool = False  # it selects only the columns that seem to bear on the target
    projects: bool = True  # the inputs that it leaves out still reach it, through a projection
    fewest_steps: int = 0


@dataclass(frozen=True)
class Plain:
    """A small network, trained on all its rows at once under a penalty."""

    name: str
    hidden: tuple[int, ...]
    activation: str
    solver: str
    iterations: int


Kind = Embedded | Plain

# The most dependable come first: little effort or time goes no further than them.
FOR_CLASSES = (
    Embedded(
        "ramps", (64, 64, 64), "gelu", rate=0.16, decay=0.2, epochs=64, batch=64, dropout=0.2, smoothing=0.05,
        basis="ramp", basis_units=32, roughness=0.1, embedding_pace=0.01, scale_pace=6,
    ),
    Embedded("scaled", (192, 192), "relu", rate=0.08, decay=0.01, epochs=40, batch=48, smoothing=0.15),
    Embedded(
        "waves", (192, 192), "mish", rate=0.04, decay=0.2, epochs=28, batch=48, smoothing=0.15,
        basis="wave", roughness=0.6, embedding_pace=0.3,
    ),
)  # fmt: skip
FOR_NUMBERS = (
    Embedded(
        "ramps", (64, 64, 64), "mish", rate=0.04, decay=0.01, epochs=64, batch=64,
        basis="ramp", basis_units=32, roughness=0.1, embedding_pace=0.1, scale_pace=6,
    ),
    Embedded(
        "waves", (64, 64, 64), "mish", rate=0.04, decay=0.05, epochs=48, batch=64,
        basis="wave", roughness=0.3, embedding_pace=0.1,
    ),
    Embedded(
        "stiff ramps", (64, 64, 64), "mish", rate=0.16, decay=0.05, epochs=64, batch=32, dropout=0.1,
        basis="ramp", embedding_pace=0.03, scale_pace=1,
    ),
    Embedded(
        "fine waves", (64, 64), "mish", rate=0.04, decay=0.01, epochs=64, batch=128,
        basis="wave", roughness=6, embedding_pace=0.03, scale_pace=6,
    ),
)  # fmt: skip
PROJECTED = Embedded(
    "projected", (64,), "mish", rate=0.02, decay=0.01, epochs=16, batch=64, scale_pace=1, screened=True
)
BAYESIAN_FOR_CLASSES = Plain("bayesian", (4,), "gelu", "bayes", 30)
BAYESIAN_FOR_NUMBERS = Plain("bayesian", (16,), "gelu", "bayes", 100)
LINEAR = Plain("linear", (), "identity", "bayes", 40)
PENALISED = Plain("penalised", (100,), "relu", "lbfgs", 200)


@dataclass(frozen=True)
class Effort:
    kinds: int  # of the embedded ones
    folds: int
    width: float
    epochs: float
    fewest_steps: int
    longer: float  # times the epochs, for a winner that was still improving
    exact_cost: float  # the most multiply-adds in one iteration of a second-order member


EFFORTS = {
    "quick": Effort(kinds=2, folds=2, width=0.6, epochs=0.35, fewest_steps=200, longer=1, exact_cost=0),
    "normal": Effort(kinds=4, folds=5, width=1, epochs=1, fewest_steps=400, longer=2, exact_cost=2e8),
    "thorough": Effort(kinds=4, folds=10, width=1.4, epochs=1.5, fewest_steps=1500, longer=3, exact_cost=2e9),
}
