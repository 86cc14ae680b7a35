"""A header's macros: sizes, the places of inputs and outputs, the codes of categories, and scales."""

from collections.abc import Iterator, Sequence

from ranvier.data.targets import Classes
from ranvier.formats.exporting.c_code import literal
from ranvier.formats.exporting.integers import Quantised
from ranvier.formats.exporting.interface import UNKNOWN, ImageInterface, Slot
from ranvier.formats.exporting.naming import Names, c_comment, identifier
from ranvier.formats.exporting.program import Program

_FIXED = ("API", "STORAGE", "INPUTS", "OUTPUTS", "UNKNOWN", "THRESHOLD", "HEIGHT", "WIDTH", "CHANNELS")
_FIXED_FOR_INTEGERS = ("INT_INPUTS", "INT_OUTPUTS", "INT_BLANK", "INT_THRESHOLD", "VECTORS", "VECTORS_H")


class Macros:
    def __init__(self, prefix: str) -> None:
        self._prefix, self._names = prefix, Names([*_FIXED, *_FIXED_FOR_INTEGERS])

    def _define(self, name: str, value: object, comment: str = "") -> str:
        value = f"({value})" if str(value).startswith("-") else value
        return f"#define {self._prefix}_{name} {value}" + f" /* {c_comment(comment)} */" * bool(comment)

    def _named(self, wanted: str, value: object, comment: str = "") -> str:
        return self._define(self._names.free(wanted.upper()), value, comment)

    def of(self, program: Program, quantised: Quantised | None) -> Iterator[str]:
        interface, decoder = program.interface, program.decoder
        yield self._define("INPUTS", interface.size)
        yield self._define("OUTPUTS", program.result.size)
        if isinstance(decoder, Classes) and (decoder.binary or decoder.multilabel):
            yield self._define("THRESHOLD", literal(decoder.threshold))
        if isinstance(interface, ImageInterface):
            low, high = interface.encoder.low, interface.encoder.high
            yield f"\n/* Like the training images, whose values ran from {low:g} to {high:g}. */"
            yield from map(self._define, ("HEIGHT", "WIDTH", "CHANNELS"), interface.shape)
        else:
            yield "\n/* Places among the inputs. */"
        words = [identifier(slot.name, str(at)) for at, slot in enumerate(interface.slots)]
        for at, (word, slot) in enumerate(zip(words, interface.slots, strict=True)):
            yield self._named(f"IN_{word}", at, f"{slot.name}: {slot.meaning()}")
        yield "\n/* Places among the outputs. */"
        outputs = [identifier(name, str(at)) for at, name in enumerate(program.output_names())]
        for at, (word, name) in enumerate(zip(outputs, program.output_names(), strict=True)):
            yield self._named(f"OUT_{word}", at, name)
        yield from self._of_values(words, interface.slots)
        if quantised:
            multilabel = isinstance(decoder, Classes) and decoder.multilabel
            yield from self._of_integers(quantised, outputs, multilabel)

    def _of_values(self, words: list[str], slots: Sequence[Slot]) -> Iterator[str]:
        if any(slot.levels for slot in slots):
            yield "\n/* Codes of categories. */"
            yield self._define("UNKNOWN", UNKNOWN, "any category that training did not have")
        for word, slot in zip(words, slots, strict=True):
            for code, level in enumerate(filter(None, slot.levels)):
                yield self._named(f"{word}_{identifier(level, str(code))}", code, level)
        for word, slot in zip(words, slots, strict=True):
            if origin := slot.origin:
                origin = int(origin) if origin.is_integer() and abs(origin) < 2**53 else origin
                yield self._named(
                    f"{word}_ORIGIN", origin, f"take this off {slot.name}, before it is a float"
                )

    def _of_integers(self, quantised: Quantised, outputs: list[str], multilabel: bool) -> Iterator[str]:
        yield "\n/* For the integer functions. A category is its code. */"
        yield self._define("INT_INPUTS", quantised.before.size)
        yield self._define("INT_OUTPUTS", quantised.scores.size)
        yield self._define("INT_BLANK", "INT32_MIN")
        if multilabel:
            yield self._define("INT_THRESHOLD", quantised.cuts[0], "a label applies above this")
        for at, (name, power) in enumerate(quantised.inputs):
            word = identifier(name, str(at))
            if quantised.takes_fields:
                yield self._named(f"INT_IN_{word}", at, name)
            if power is not None:
                yield self._named(f"IN_{word}_SCALE", _power_of_ten(power))
        for word, power in zip(outputs, quantised.target_scales, strict=False):
            yield self._named(f"OUT_{word}_SCALE", _power_of_ten(power))


def _power_of_ten(power: int) -> str:
    return str(10**power) if 0 <= power <= 9 else f"1e{power}"
