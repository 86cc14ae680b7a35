"""The names of the engine's choices. A kernel receives the number; files and users see the name."""

from enum import IntEnum, auto


class Activation(IntEnum):
    identity = auto()
    logistic = auto()
    tanh = auto()
    relu = auto()
    selu = auto()
    gelu = auto()
    mish = auto()


class Loss(IntEnum):
    softmax = auto()  # k-way log loss; the target is the class's number
    logistic = auto()  # log loss of each output on its own: two classes, or multi-label
    squared_error = auto()
    absolute_error = auto()
    huber = auto()
    quantile = auto()
    poisson = auto()
    linear = auto()  # outputs times targets, whose gradient is a derivative of the outputs


class Rule(IntEnum):
    accumulate = auto()  # add the gradient up and leave the weights
    momentum = auto()
    nesterov = auto()
    adam = auto()
