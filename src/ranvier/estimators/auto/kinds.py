"""The kinds of network that are tried, as data. docs/auto.md has the evidence."""

from dataclasses import dataclass

EFFORTS = ("quick", "normal", "thorough")


@dataclass(frozen=True)
class Kind:
    """A recipe for one network."""

    name: str
    hidden: tuple[int, ...] = (96, 96, 96)
    activation: str = "mish"
    solver: str = "adamw"
    basis: str = "wave"  # of the embedding of numbers; "" for none
    basis_units: int = 16
    frequency: float = 0.6
    embedding_pace: float = 0.1
    scale_pace: float = 6
    rate: float = 0.1
    decay: float = 0.2
    dropout: float = 0.15
    smoothing: float = 0.0
    epochs: float = 64
    fewest_steps: int = 0
    batch: int = 64
    schedule: str = "one_cycle"
    average: bool = False
    columns: int = 200
    project: bool = True
    alpha: float = 0
    iterations: int = 16
    last: bool = False
