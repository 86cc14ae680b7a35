"""A dense model in integers: what its integer function takes and gives, and the way to and from floats."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from ranvier.data.scaling import Summary
from ranvier.data.targets import Classes, Decoder, Numbers
from ranvier.errors import InputError
from ranvier.formats.exporting import graph
from ranvier.formats.exporting.decoding import decoded
from ranvier.formats.exporting.encoding import Encoding
from ranvier.formats.exporting.evaluation import evaluate
from ranvier.formats.exporting.graph import Node, apply, blank, clip, constant, take, where
from ranvier.formats.exporting.integer_layers import HEADROOM, LARGEST_SUM, Fixed, integer_sums, rescaled
from ranvier.formats.exporting.interface import TableInterface
from ranvier.formats.exporting.program import Program
from ranvier.formats.exporting.ties import is_threshold_network
from ranvier.model import Model, Predictor

# An input is told in steps of at most this share of its standard deviation, and a target in finer ones.
_INPUT_RESOLUTION, _TARGET_RESOLUTION = 1e-3, 1e-4
_ROOM = 2**29  # Differences and sums of two such numbers still fit.
_SCORE_STEPS = 2**23  # which a float32 holds exactly


def require_dense(model: Predictor) -> None:
    if not isinstance(model, Model) or not model.network.architecture.is_dense:
        raise InputError(
            "Int8 needs one network of dense layers, such as an MLP or nnet. "
            "Pruning makes one of an Auto model or an ensemble."
        )
    classes = model.decoder
    if not isinstance(classes, Classes) or classes.multilabel or classes.link == "softmax":
        return
    if classes.n_outputs == 2 and classes.threshold != 0.5:
        raise InputError("Int8 cannot apply a threshold to two logistic units. Fit with coding='one_unit'.")


@dataclass(frozen=True, eq=False)
class Quantised:
    before: Node  # from the float inputs to the integer ones, as floats with NaN for a blank
    scores: Node  # in integers
    after: Node  # from those to the float outputs
    inputs: list[tuple[str, int | None]]  # each integer input's name, and for a number its power of ten
    takes_fields: bool  # The integer inputs are the parts of dates or a formula's terms, not the columns.
    target_scales: tuple[int, ...] = ()  # powers of ten, if the scores are the targets themselves
    # Where one score, or the lead of the second, tells the class: the highest of each class but the last.
    cuts: tuple[int, ...] = ()

    @classmethod
    def of(cls, program: Program, rows: np.ndarray, others: np.ndarray) -> "Quantised":
        """Calibrated on `rows`. The ranges of values also allow for the `others`."""
        interface, decoder, decides = program.interface, program.decoder, is_threshold_network(program.model)
        assert isinstance(interface, TableInterface)
        encoding = Encoding.of(interface, program.networks)
        fields, everything = encoding.fields.vector, np.vstack([rows, others])
        powers = _input_powers(interface.encoder.scaling.summary, encoding, evaluate(fields, rows))
        scaled = apply("round", fields * constant(10.0**powers, "scales"))
        before = where(blank(scaled), scaled, clip(scaled, -2 * _ROOM, 2 * _ROOM))
        inputs = _inputs(
            encoding, powers, evaluate(before, everything), evaluate(encoding.vector(), everything)
        )
        sums = integer_sums(program.networks[0], inputs, encoding.inputs, len(rows), decides)

        takes_fields = not isinstance(fields, graph.Input)
        names = _field_names(interface, encoding) if takes_fields else interface.names()
        numbers = set(encoding.fields.places[encoding.numbers].tolist())
        described = [(name, int(powers[at]) if at in numbers else None) for at, name in enumerate(names)]
        given = graph.Input(sums.node.size)
        if isinstance(decoder, Numbers) and decoder.link == "identity":
            targets, powers = _targets(decoder, sums)
            after, scales = given * 10.0**-powers, tuple(powers.astype(int).tolist())
            return cls(before, targets, after, described, takes_fields, target_scales=scales)
        step = max(HEADROOM * abs(sums.exact).max(), 1e-20) / _SCORE_STEPS
        step = min(step, sums.steps.min()) if decides else step  # No sum above 0 may be rounded to 0.
        scores, after = rescaled(sums.node, sums.steps / step)[0], decoded(decoder, given * step, decides)
        return cls(before, scores, after, described, takes_fields, cuts=_cuts(decoder, step))

    def integers(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the outputs of the integer function, exactly as the C has them."""
        numbers = evaluate(self.before, rows.astype(np.float32)).astype(float)
        scores = evaluate(self.scores, numbers)
        return np.nan_to_num(numbers, nan=-(2**31)).astype(np.int32), scores.astype(np.int32)

    def estimate(self, rows: np.ndarray) -> np.ndarray:
        return evaluate(self.after, self.integers(rows)[1].astype(np.float32))


def _field_names(interface: TableInterface, encoding: Encoding) -> list[str]:
    used = np.unique(np.r_[encoding.numbers, encoding.levels, encoding.blanks])
    fields = dict(zip(encoding.fields.places[used].tolist(), map(interface.encoder.field, used), strict=True))
    return [fields[at].name if at in fields else "not used" for at in range(encoding.fields.vector.size)]


def _power_of_ten(resolution: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The one that tells values of this size finely enough, as far as 32 bits allow."""
    fine = np.ceil(-np.log10(np.where(resolution > 0, resolution, 1e-6))).clip(0)
    return np.minimum(fine, np.floor(np.log10(_ROOM / np.maximum(size, 1e-28))))


def _input_powers(summary: Summary, encoding: Encoding, fields: np.ndarray) -> np.ndarray:
    """A column of whole numbers stays as it is."""
    numbers = encoding.numbers
    places = encoding.fields.places[numbers]
    ends = np.nan_to_num([summary.low[numbers], summary.high[numbers]], posinf=0, neginf=0)
    values = np.vstack([fields[:, places], ends - encoding.fields.offsets[numbers]])
    size = np.nanmax(abs(values), axis=0) + HEADROOM * (ends[1] - ends[0])
    found = _power_of_ten(_INPUT_RESOLUTION * summary.deviation[numbers], size)
    is_whole = ~(values % 1 > 0).any(axis=0) & summary.has_whole_sums[numbers]
    powers = np.zeros(fields.shape[1])
    powers[places] = np.where(is_whole, found.clip(max=0), found)
    return powers


def _inputs(encoding: Encoding, powers: np.ndarray, given: np.ndarray, exact: np.ndarray) -> Fixed:
    source, places = graph.Input(given.shape[1]), encoding.fields.places[encoding.numbers]
    parts, steps = encoding.flags(source), np.ones(exact.shape[1])
    if places.size:
        numbers, scales = take(source, places), 10.0 ** powers[places]
        step = np.where(encoding.factors > 0, encoding.factors / scales, 1)
        size = HEADROOM * (
            np.nan_to_num(abs(given[:, places])).max(axis=0) + abs(encoding.centres * scales) + 1
        )
        # Small whole numbers get some more bits, since their centres and means have fractions.
        finer = 2.0 ** np.floor(np.log2(np.minimum(step / _INPUT_RESOLUTION, _ROOM / size))).clip(0, 10)
        limit = 2 * _ROOM // (finer.max() if size.max() * finer.max() < _ROOM else finer)
        centres, fills = (np.round(each * scales * finer) for each in (encoding.centres, encoding.fills))
        centred = clip(numbers, -limit, limit) * finer - constant(centres, "centres")
        parts.insert(0, where(blank(numbers), constant(fills, "fills"), centred))
        steps[: places.size] = step / finer
    vector = graph.join(parts)
    return Fixed(vector, steps, evaluate(vector, given), exact)


def _targets(decoder: Numbers, sums: Fixed) -> tuple[Node, np.ndarray]:
    """The targets times powers of ten, and those powers."""
    scale, centre = decoder.scaling.scale, decoder.scaling.centre
    size = abs(centre) + HEADROOM * abs(sums.exact).max(axis=0) * scale
    powers = _power_of_ten(_TARGET_RESOLUTION * decoder.scaling.summary.deviation, size)
    ratios = (sums.steps * scale * 10.0**powers).clip(2.0**-60)
    return rescaled(sums.node, ratios)[0] + np.round(centre * 10.0**powers), powers


def _cuts(decoder: Decoder, step: float) -> tuple[int, ...]:
    """Found by bisection on the decoder itself."""
    if not isinstance(decoder, Classes) or not (
        decoder.multilabel or decoder.binary or decoder.n_outputs == 1
    ):
        return ()

    def chosen(score: int) -> int:
        scores = np.zeros((1, decoder.n_outputs))
        scores[0, -1] = score * step
        return int(decoder.choose(decoder.decode(scores)).flat[-1])

    scores, count = range(-LARGEST_SUM, LARGEST_SUM + 1), 2 if decoder.multilabel else decoder.labels.size
    return tuple(bisect_right(scores, number, key=chosen) - LARGEST_SUM - 1 for number in range(count - 1))
