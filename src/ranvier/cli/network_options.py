"""Options that set an estimator's parameters. The estimator itself judges their values."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Annotated, Any

import typer

from ranvier.cli.options import option, those_given
from ranvier.errors import InputError

_NETWORK, _TRAINING = "Network", "Training"
_RENAMED = {"skip_layer": "skip"}  # `--skip` is an option of the reader


def _per_layer(convert: Callable[[str], Any], example: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            values = tuple(convert(item.strip()) for item in text.split(","))
        except ValueError:
            raise typer.BadParameter(f"{text!r} is not of the form {example}.") from None
        return values[0] if len(values) == 1 else values

    return parse


def _sizes_or_grow(text: str) -> Any:
    return text if text == "grow" else layer_sizes(text)


def layer_sizes(text: str) -> Any:
    return () if text in ("", "0", "none") else _per_layer(int, "64 or 64,64")(text)


def count_or_word(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def _class_weights(text: str) -> str | dict[str, float]:
    try:
        pairs = (item.rsplit("=", 1) for item in text.split(","))
        return text if text == "balanced" else {label: float(weight) for label, weight in pairs}
    except ValueError:
        raise typer.BadParameter(f"{text!r} is neither balanced nor of the form yes=5,no=1.") from None


@dataclass(frozen=True)
class NetworkOptions:
    """Each field is the estimator parameter of that name, unless `_RENAMED`. None leaves it open."""

    hidden_layer_sizes: Annotated[
        Any,
        option(
            _NETWORK,
            "SIZES",
            "Units in each hidden layer: 64,64; none; or grow, to find them.",
            "--hidden",
            parser=_sizes_or_grow,
        ),
    ] = None
    activation: Annotated[
        Any,
        option(
            _NETWORK,
            "NAMES",
            "relu, tanh, logistic, identity, selu, gelu or mish; or one for each layer.",
            parser=_per_layer(str, "relu"),
        ),
    ] = None
    dropout: Annotated[
        Any,
        option(
            _NETWORK,
            "SHARES",
            "Share of units silenced in training; or one for each layer.",
            parser=_per_layer(float, "0.1 or 0.2,0.1"),
        ),
    ] = None
    skip_layer: Annotated[
        bool | None, option(_NETWORK, None, "Also join the inputs directly to the outputs.", "--skip-layer")
    ] = None
    coding: Annotated[
        str | None, option(_NETWORK, "NAME", "Output units for classes: one_unit, k_units or portions.")
    ] = None
    out_activation: Annotated[
        str | None, option(_NETWORK, "NAME", "For regression: identity, or logistic for targets from 0 to 1.")
    ] = None
    scale: Annotated[
        bool | None, option(_NETWORK, None, "Whether to scale inputs and targets.", "--scale/--no-scale")
    ] = None
    solver: Annotated[
        str | None,
        option(
            _TRAINING,
            "NAME",
            "auto; adam, adamw or sgd, on batches; "
            "or lbfgs, bfgs, lm, bayes, newton, gd or anneal, on all rows.",
        ),
    ] = None
    line_search: Annotated[str | None, option(_TRAINING, "NAME", "For gd: fixed, loose or exact.")] = None
    loss: Annotated[
        str | None,
        option(
            _TRAINING,
            "NAME",
            "For classes: log_loss or squared_error. "
            "For regression: squared_error, absolute_error, huber, quantile or poisson.",
        ),
    ] = None
    quantile: Annotated[float | None, option(_TRAINING, "Q", "The one that --loss quantile predicts.")] = None
    class_weight: Annotated[
        Any, option(_TRAINING, "WEIGHTS", "balanced, or by class: yes=5,no=1.", parser=_class_weights)
    ] = None
    alpha: Annotated[float | None, option(_TRAINING, "X", "The L2 penalty on weights.")] = None
    weight_decay: Annotated[float | None, option(_TRAINING, "X", "Decoupled decay, as in AdamW.")] = None
    learning_rate_init: Annotated[
        float | None, option(_TRAINING, "X", "The learning rate at the start.", "--learning-rate")
    ] = None
    learning_rate: Annotated[
        str | None,
        option(
            _TRAINING,
            "NAME",
            "How the rate changes: constant, cosine, one_cycle, plateau, adaptive or invscaling.",
            "--schedule",
        ),
    ] = None
    momentum: Annotated[float | None, option(_TRAINING, "X", "For sgd, from 0 to 1.")] = None
    batch_size: Annotated[Any, option(_TRAINING, "N", "Rows in a step, or full.", parser=count_or_word)] = (
        None
    )
    max_iter: Annotated[
        int | None, option(_TRAINING, "N", "The most epochs or iterations.", "--max-iter", "--epochs")
    ] = None
    tol: Annotated[float | None, option(_TRAINING, "X", "A gain smaller than this counts as none.")] = None
    n_init: Annotated[
        int | None, option(_TRAINING, "N", "Train from this many starts, and keep the best.")
    ] = None
    early_stopping: Annotated[
        bool | None,
        option(
            _TRAINING,
            None,
            "Whether to stop when a part of the training rows, set aside, no longer improves.",
            "--early-stopping/--no-early-stopping",
        ),
    ] = None

    def parameters(self) -> dict[str, Any]:
        return those_given(**{_RENAMED.get(name, name): value for name, value in vars(self).items()})


def network_flags(context: typer.Context) -> dict[str, Any]:
    """The command's option for each parameter that `NetworkOptions` sets."""
    names = {field.name for field in fields(NetworkOptions)}
    return {
        _RENAMED.get(str(flag.name), str(flag.name)): flag
        for flag in context.command.params
        if flag.name in names
    }


@contextmanager
def naming_options(context: typer.Context, typed: Collection[str]) -> Iterator[None]:
    """Reword an estimator's error, so that it names the command's options and not Python parameters.

    Quoted text is the user's. So is each of `typed`, such as a column's name, quoted or not.
    """
    flags = {option.name: "/".join(option.opts) for option in context.command.params}
    flags |= {name: flags[field] for field, name in _RENAMED.items() if field in flags}
    phrases = {"None, or ": "", "sample_weight": "--weight", "X_val": "--validation"}
    # A name that is also an English word counts only in backticks or as the subject of a rule.
    pieces = r"""(?<!\w)'[^']*'|"[^"]*"|`\w+`|^\w+(?= must )|\b[a-z]+_\w+|None, or """

    def reword(piece: re.Match[str]) -> str:
        name = piece[0].strip("`")
        is_typed = any(name in text and text in piece.string for text in typed)
        return piece[0] if is_typed else (flags | phrases).get(name, piece[0])

    try:
        yield
    except InputError as error:
        raise InputError(re.sub(pieces, reword, str(error))) from error
