"""A small model as equations. They are also Python, given the functions of its `math` module."""

import keyword
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ranvier import limits
from ranvier.data.targets import Classes
from ranvier.errors import InputError
from ranvier.formats.exporting import graph
from ranvier.formats.exporting.definitions import DEFINITIONS, definition_of
from ranvier.formats.exporting.graph import Node
from ranvier.formats.exporting.interface import UNKNOWN, ImageInterface
from ranvier.formats.exporting.naming import Names, identifier, one_line
from ranvier.formats.exporting.program import Program

# How tightly each kind of expression binds.
_CHOICE, _TEST, _SUM, _PRODUCT, _SIGN, _ATOM = range(6)
_OPERATORS = {"<": _TEST, "==": _TEST, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_KNOWN = "abs exp log sqrt sin cos tan atan floor ceil round max min tanh erf log2 log10 log1p expm1"
_CALLS = {name: name for name in _KNOWN.split()} | {"^": "pow", "blank": "isnan"}
_MERGED = {"+": "total", "max": "largest", "min": "least"}
_LINE = 100


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def write_equations(program: Program) -> str:
    if isinstance(program.interface, ImageInterface):
        raise InputError("Equations are for models of tables. Export this one as .h or .onnx.")
    limits.require_at_most(
        program.model.n_weights,
        limits.MAX_EQUATION_WEIGHTS,
        "weights in equations",
        "Prune the model, or export it as .h or .onnx.",
    )
    names = Names([*keyword.kwlist, *_CALLS.values(), *DEFINITIONS, "nan"])

    def variable(text: str, otherwise: str) -> str:
        word = identifier(text, otherwise)
        return names.free(f"{otherwise[0]}_{word}" if word[0].isdigit() else word)

    slots = program.interface.slots
    inputs = [variable(slot.name, f"x{at}") for at, slot in enumerate(slots)]
    start = "p_" if isinstance(program.decoder, Classes) else ""
    outputs = [
        variable(start + identifier(name, str(at)), f"y{at}")
        for at, name in enumerate(program.output_names())
    ]
    # Python takes "coding:" in either of the first two lines for the file's encoding, so no name goes there.
    lines = ["# A neural network, exported by Ranvier.", "# Inputs. A blank is nan."]
    for name, slot in zip(inputs, slots, strict=True):
        codes = ", ".join(f"{code} for {level}" for code, level in enumerate(slot.levels) if level)
        meaning = f"{codes}, {UNKNOWN} for any other" if codes and slot.is_used else slot.meaning()
        lines.append(one_line(f"#   {name}{f' ({slot.name})' * (name != slot.name)}: {meaning}"))
    writer = _Writer(names, inputs)
    body = list(writer.statements(program.result, outputs))
    lines += [*(f"\n{text}" for text in writer.functions.values()), *body]
    if (classes := program.classes) and classes.binary:
        answer = program.output_names()[classes.positive]
        lines.append(
            one_line(f"# The answer is {answer} where {outputs[classes.positive]} > {classes.threshold}.")
        )
    return "\n".join(lines) + "\n"


def _number(value: float) -> _Text:
    """With the digits that float32 has."""
    text = str(np.float32(value)).removesuffix(".0")
    return _Text(text, _SIGN if text.startswith("-") else _ATOM)


class _Writer:
    def __init__(self, names: Names, inputs: list[str]) -> None:
        self._names, self._inputs = names, inputs
        self._values: dict[Node, list[_Text]] = {}
        self.functions: dict[str, str] = {}

    def statements(self, result: Node, outputs: list[str]) -> Iterator[str]:
        """A vector gets variables if it has a name, or if its values are needed more than once."""
        nodes = graph.in_order(result)
        uses = Counter[Node]()
        for node in nodes:
            for source in node.sources:
                is_spread = isinstance(node, graph.Product | graph.Take) or source.size < node.size
                uses[source] += 1 + (is_spread and not isinstance(node, graph.Join))
        for node in nodes:
            values = self._values[node] = self._compute(node)
            is_plain = all(value.text.isidentifier() for value in values) or isinstance(node, graph.Constant)
            if node is result or (not is_plain and (node.name or uses[node] > 1)):
                variables = outputs if node is result else self._variables(node)
                yield ""
                yield from map(_statement, variables, values)
                self._values[node] = list(map(_Text, variables))

    def _variables(self, node: Node) -> list[str]:
        stem = node.name or (_MERGED[node.function] if isinstance(node, graph.Reduce) else "t")
        if node.size == 1:
            return [self._names.free(stem)]
        return [self._names.free(f"{stem}{'_' * stem[-1].isdigit()}{at + 1}") for at in range(node.size)]

    def _compute(self, node: Node) -> list[_Text]:
        sources = [self._values[source] for source in node.sources]
        match node:
            case graph.Input():
                return list(map(_Text, self._inputs))
            case graph.Constant():
                return list(map(_number, node.values))
            case graph.Take():
                return [sources[0][at] for at in node.places]
            case graph.Join():
                return [value for values in sources for value in values]
            case graph.Product():
                return [
                    _weighted(sources[0], *unit) for unit in zip(node.weights.T, node.biases, strict=True)
                ]
            case graph.Reduce():
                return [_merged(node.function, sources[0][at :: node.size]) for at in range(node.size)]
        assert isinstance(node, graph.Apply)
        return [self._apply(node, [each[at % len(each)] for each in sources]) for at in range(node.size)]

    def _apply(self, node: graph.Apply, arguments: list[_Text]) -> _Text:
        name, (first, *others) = "/" if node.function == "ratio" else node.function, arguments
        if name in _OPERATORS:
            return _operation(name, first, others[0])
        if name == "negative":
            return _Text(f"-{first.within(_ATOM)}", _SIGN)
        if name == "where":
            return _Text(f"{others[0].within(_TEST)} if {first.text} else {others[1].text}", _CHOICE)
        if name not in _CALLS and name not in self.functions:
            inner = _Writer(Names(["x"]), ["x"])
            inner.functions = self.functions
            *steps, last = filter(None, inner.statements(definition_of(node), ["return"]))
            lines = [*steps, last.replace("return =", "return", 1)]
            self.functions[name] = "\n    ".join([f"def {name}(x):", *lines])
        return _Text(f"{_CALLS.get(name, name)}({', '.join(each.text for each in arguments)})")


def _operation(symbol: str, left: _Text, right: _Text) -> _Text:
    binding = _OPERATORS[symbol]
    if right.text == {_SUM: "0", _PRODUCT: "1"}.get(binding):
        return left
    if binding == _SUM and right.binding == _SIGN:
        symbol, right = "+-".replace(symbol, ""), _Text(right.text[1:])
    return _Text(f"{left.within(binding)} {symbol} {right.within(binding + 1)}", binding)


def _merged(function: str, values: list[_Text]) -> _Text:
    if function == "+":
        return _Text(" + ".join(value.within(_SUM) for value in values), _SUM)
    return _Text(f"{function}({', '.join(value.text for value in values)})")


def _weighted(values: list[_Text], weights: np.ndarray, bias: float) -> _Text:
    """Pruned weights are left out."""
    terms = [_number(bias).text] * bool(bias) + [
        f"{_number(weight).text} * {value.within(_SIGN)}"
        for value, weight in zip(values, weights, strict=True)
        if weight
    ]
    first, *rest = terms or ["0"]
    return _Text(" ".join([first, *(f"- {t[1:]}" if t.startswith("-") else f"+ {t}" for t in rest)]), _SUM)


def _statement(variable: str, value: _Text) -> str:
    """A long one is broken before signs."""
    if len(line := f"{variable} = {value.text}") <= _LINE:
        return line
    lines = [f"{variable} ="]
    for term in re.split(r" (?=[-+] )", value.within(_ATOM)):
        if len(lines[-1]) + len(term) >= _LINE and not lines[-1].endswith("="):
            lines.append("   ")
        lines[-1] += f" {term}"
    return "\n".join(lines)
