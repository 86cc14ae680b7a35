"""Descriptions of layers. Each knows the shapes of its weights and how to enter itself in a plan."""

from dataclasses import dataclass

from ranvier.engine.codes import Activation
from ranvier.engine.plan import Buffer, Plan
from ranvier.errors import InputError


@dataclass(frozen=True)
class Dense:
    """activation(below @ weights + bias), of which a share `dropout` is silenced in training."""

    units: int
    activation: str = "identity"
    dropout: float = 0.0

    def __post_init__(self) -> None:
        if type(self.units) is not int or self.units < 1:
            raise InputError(f"A layer needs a whole number of units above 0, got {self.units!r}.")
        if not isinstance(self.activation, str) or self.activation not in Activation.__members__:
            raise InputError(
                f"An activation must be one of {', '.join(Activation.__members__)}; got {self.activation!r}."
            )
        if not isinstance(self.dropout, int | float) or not 0 <= self.dropout < 1:
            raise InputError(f"Dropout must be at least 0 and below 1, got {self.dropout!r}.")

    def shape(self, below: int) -> tuple[int, int]:
        """Of the layer's weights: a row for each unit below, then the biases."""
        return below + 1, self.units

    def add_to(self, plan: Plan, below: Buffer, skip: bool) -> Buffer:
        buffer = plan.dense(below, self.units)
        if skip:
            plan.add_inputs(buffer)
        plan.activate(buffer, Activation[self.activation], self.dropout)
        return buffer
