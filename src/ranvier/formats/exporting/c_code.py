"""Graphs as C functions, with the tables and helpers that they need."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ranvier.formats.exporting import graph
from ranvier.formats.exporting.c_library import FLOATS, Dialect
from ranvier.formats.exporting.c_memory import Layout
from ranvier.formats.exporting.definitions import definition_of
from ranvier.formats.exporting.graph import Node
from ranvier.formats.exporting.naming import Names

_WIDEST_GAP = 255
# About what a kernel takes of a Cortex-M0's flash. Storage that needs a second one must save this much.
_KERNEL_BYTES = 80
_LINE = 100
# A table of up to this many places is smaller than a routine for division.
_SHORT_TABLE = 256


class Sparse(NamedTuple):
    """A matrix's values that are not 0, row by row, each with its distance from the last."""

    values: np.ndarray
    gaps: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Sparse":
        places = np.flatnonzero(matrix) if matrix.any() else np.zeros(1, int)
        # A gap too wide for a byte is bridged by zeros.
        bridges = np.maximum(np.diff(places, prepend=0) - 1, 0) // _WIDEST_GAP
        ends = np.cumsum(bridges + 1) - 1
        values, gaps = np.zeros(ends[-1] + 1, matrix.dtype), np.full(ends[-1] + 1, _WIDEST_GAP, np.uint8)
        values[ends], gaps[ends] = matrix.ravel()[places], np.diff(places, prepend=0) - bridges * _WIDEST_GAP
        return cls(values, gaps)


def literals(values: np.ndarray) -> list[str]:
    """The shortest that read back as the same numbers. No locale affects them."""
    with np.printoptions(legacy=False):
        texts = values.ravel().astype(str).tolist()
    if values.dtype.kind != "f":
        return ["INT32_MIN" if text == "-2147483648" else text for text in texts]
    special = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
    return [special.get(text) or text + "f" for text in texts]


def literal(value: float) -> str:
    return literals(np.array(value, np.float32))[0]


def c_array(name: str, values: np.ndarray) -> str:
    texts = literals(values)
    count = max(_LINE // (max(map(len, texts)) + 2), 1)
    lines = ",\n    ".join(", ".join(texts[at : at + count]) for at in range(0, len(texts), count))
    kind = "float" if values.dtype.kind == "f" else f"{values.dtype}_t"
    return f"static const {kind} {name}[{values.size}] = {{\n    {lines}\n}};"


def narrowest(values: np.ndarray) -> np.ndarray:
    """Whole numbers, in the smallest type that holds them."""
    low, high = values.min(), values.max()
    kinds = (np.uint8, np.int8, np.uint16, np.int16, np.int32)
    return values.astype(
        next(kind for kind in kinds if np.iinfo(kind).min <= low <= high <= np.iinfo(kind).max)
    )


def prefixed(code: str, prefix: str) -> str:
    return code.replace("@@", f"{prefix.upper()}_").replace("@", f"{prefix}_")


class Source:
    """The C in the making. It holds nothing of the user's, so `@` can stand for the prefix."""

    def __init__(self) -> None:
        self.tables: dict[str, np.ndarray] = {}
        self.helpers: dict[str, str] = {}  # each after those that it calls
        self.operations = Counter[str]()  # how often each stands in the code
        self.work_bytes = 0  # of the function that needs most
        self._names = Names()
        self._known: dict[tuple[str, bytes], str] = {}

    def table(self, name: str, values: np.ndarray) -> str:
        key = values.dtype.str, values.tobytes()
        if key not in self._known:
            self._known[key] = self._names.free(f"@{name}")
            self.tables[self._known[key]] = values
        return self._known[key]

    def calling(self, code: str, dialect: Dialect) -> str:
        """`code`, once the helpers that it calls are entered."""
        for name in re.findall(r"@(\w+)\(", code):
            if name in dialect.helpers and name not in self.helpers:
                text = dialect.helpers[name].strip()
                self.calling(text.partition("{")[2], dialect)
                self.helpers[name] = text
        return code

    def declarations(self) -> Iterator[str]:
        yield from self.helpers.values()
        yield from (c_array(name, values) for name, values in self.tables.items())


class Body:
    """The statements that fill `outputs` from `inputs`, with the help of `work`."""

    def __init__(self, result: Node, source: Source, dialect: Dialect) -> None:
        self._source, self._dialect, self._layout = source, dialect, Layout(result)
        self._sparse = self._choose_sparse()
        self.window_size = 0
        self.work_size = self._layout.size
        self.lines = [line for step in self._layout.steps for line in self._step(step)]

    def _stored(self, values: np.ndarray, integers: type | None = None) -> np.ndarray:
        if self._dialect is FLOATS:
            return values.astype(np.float32)
        return values.astype(integers) if integers else narrowest(values)

    def _choose_sparse(self) -> dict[Node, Sparse]:
        layers = [step for step in self._layout.steps if isinstance(step, graph.Product | graph.Convolve)]
        matrices = [self._stored(layer.weights, np.int8) for layer in layers]
        packed = list(map(Sparse.of, matrices))
        saved = np.array(
            [a.nbytes - b.values.nbytes - b.gaps.size for a, b in zip(matrices, packed, strict=True)]
        )
        # One kernel for all layers may be smaller than the best storage for each.
        choices = [np.zeros(saved.size, bool), np.ones(saved.size, bool), saved > 0]
        chosen = max(choices, key=lambda choice: saved[choice].sum() - _KERNEL_BYTES * np.unique(choice).size)
        return {layers[at]: packed[at] for at in np.flatnonzero(chosen)}

    def _step(self, node: Node) -> Iterator[str]:
        match node:
            case graph.Join():
                array, offset = self._layout.place_of(node)
                for part in node.sources:
                    if not self._layout.is_kept(part) or self._layout.place_of(part) != (array, offset):
                        yield from self._fill(_element(array, offset, _counter(part)), part, None)
                    offset += part.size
            case graph.Product():
                yield self._product(node, self._pointer(node.sources[0]), self._pointer(node))
            case graph.Windowed():
                yield from self._slide(node)
            case graph.Reduce():
                yield from self._reduce(node)
            case _:
                yield from self._fill(_element(*self._layout.place_of(node), _counter(node)), node, node)

    def _fill(self, target: str, node: Node, step: Node | None) -> Iterator[str]:
        steps, value = _Expression(self, step).of(node)
        yield from self._loop(
            f"int i = 0; i < {node.size}; ++i" * (node.size > 1), [*steps, f"{target} = {value};"]
        )

    def _loop(self, head: str, lines: list[str]) -> Iterator[str]:
        self._source.operations["loop"] += bool(head)
        if not head and len(lines) == 1:
            yield lines[0]
            return
        yield (f"for ({head}) " * bool(head) + "{" * (len(lines) > 1)).strip()
        yield from (f"    {line}" for line in lines)
        yield from "}" * (len(lines) > 1)

    def _reduce(self, node: graph.Reduce) -> Iterator[str]:
        steps, value = _Expression(self, None).of(node.sources[0])
        count, size = node.sources[0].size, node.size
        head = f"int i = 0; i < {count}; ++i"
        if size > 1:
            head = f"int i = 0, j = 0; i < {count}; ++i, j = j < {size - 1} ? j + 1 : 0"
        total = _element(*self._layout.place_of(node), "j" if size > 1 else "0")
        merged = _bare(self.operation(node.function, [total, "x"]))
        steps += [f"const {self._dialect.value} x = {value};", f"{total} = i < {size} ? x : {merged};"]
        yield from self._loop(head, steps)

    def _product(self, node: graph.Product | graph.Convolve, source: str, target: str) -> str:
        table, (n_in, n_out) = self._source.table, node.weights.shape
        biases = table("biases", self._stored(node.biases, np.int32))
        self._source.operations["product"] += 1
        if sparse := self._sparse.get(node):
            weights = f"{sparse.values.size}, {table('weights', sparse.values)}, {table('gaps', sparse.gaps)}"
        else:
            weights = f"{n_in}, {table('weights', self._stored(node.weights, np.int8))}"
        call = f"@{'sparse' if sparse else 'dense'}({source}, {weights}, {biases}, {target}, {n_out});"
        return self._source.calling(call, self._dialect)

    def _slide(self, node: graph.Windowed) -> Iterator[str]:
        (size, stride, padding), (height, width, channels) = node.window, node.shape
        count = size * size * node.below[2]
        self.window_size = max(self.window_size, count)
        top, left = (
            f"{axis}{f' * {stride}' * (stride > 1)}{f' - {padding}' * (padding > 0)}" for axis in "yx"
        )
        below = ", ".join(map(str, node.below))
        lines = [
            f"float *const pixel = {self._pointer(node)} + (y * {width} + x) * {channels};",
            f"@window({self._pointer(node.sources[0])}, {below}, {top}, {left}, {size}, window);",
        ]
        self._source.calling(lines[1], self._dialect)
        if isinstance(node, graph.Convolve):
            lines.append(self._product(node, "window", "pixel"))
        elif isinstance(node, graph.Pool):
            merged = self.operation(
                "max" if node.function == "max" else "+", ["window[i]", f"window[i + {channels}]"]
            )
            share = "" if node.function == "max" else f" * {literal(size**-2)}"
            lines += self._loop(
                f"int i = {count - channels - 1}; i >= 0; --i", [f"window[i] = {_bare(merged)};"]
            )
            lines += self._loop(f"int i = 0; i < {channels}; ++i", [f"pixel[i] = window[i]{share};"])
        yield f"for (int y = 0; y < {height}; ++y)"
        self._source.operations["loop"] += 1
        yield from (f"    {line}" for line in self._loop(f"int x = 0; x < {width}; ++x", lines))

    def _pointer(self, node: Node) -> str:
        array, offset = self.place_of(node)
        return f"{array} + {offset}" if offset else array

    def place_of(self, node: Node) -> tuple[str, int]:
        if isinstance(node, graph.Constant):
            return self._source.table(node.name or "table", self._stored(node.values)), 0
        return ("inputs", 0) if isinstance(node, graph.Input) else self._layout.place_of(node)

    def is_computed_in(self, step: Node | None, node: Node) -> bool:
        return not isinstance(node, graph.Input | graph.Constant) and (
            node is step or not self._layout.is_kept(node)
        )

    def read(self, node: Node, index: str) -> str:
        if isinstance(node, graph.Constant) and node.size == 1:
            return literals(self._stored(node.values))[0]
        return _element(*self.place_of(node), index)

    def taken(self, node: graph.Take) -> str:
        """Evenly spaced, repeated or tiled places need no table."""
        places, source = node.places, node.sources[0]
        if not (moves := np.flatnonzero(places != places[0])).size:
            return self.read(source, str(places[0]))
        run, first = int(moves[0]), int(places[0])
        stride, period = int(places[run]) - first, np.unique(places).size
        index = "i" + f" / {run}" * (run > 1) + f" % {period}" * (run * period < places.size)
        is_regular = np.array_equal(places, first + np.arange(places.size) // run % period * stride)
        if not is_regular or (index != "i" and places.size <= _SHORT_TABLE):
            return self.read(source, self._source.table("places", narrowest(places)) + "[i]")
        self._source.operations["divide_index"] += index != "i"
        return self.read(source, f"{first} + " * (first != 0) + index + f" * {stride}" * (stride != 1))

    def looked_up(self, source: Node, place: str) -> str:
        if self._dialect is FLOATS:  # A pixel that is NaN must not lead outside the array.
            self._source.operations["lookup"] += 1
            place = f"(uint32_t)(int32_t){place} % {source.size}u"
        return self.read(source, place)

    def applied(self, node: graph.Apply, arguments: list[str]) -> str:
        name, helpers = node.function, self._source.helpers
        if name == "+" and self._dialect is FLOATS and arguments[1].startswith("-"):
            self._source.operations["subtract"] += 1  # as a compiler makes it
        if name in self._dialect.operations:
            return self.operation(name, arguments)
        if name not in helpers:
            steps, value = _Expression(self, None, "x").of(definition_of(node))
            lines = "".join(f"    {line}\n" for line in (*steps, f"return {value};"))
            helpers[name] = f"static inline float @{name}(float x)\n{{\n{lines}}}"
        self._source.operations["call"] += 1
        return f"@{name}({_bare(arguments[0])})"

    def operation(self, name: str, arguments: list[str]) -> str:
        template = self._source.calling(self._dialect.operations[name], self._dialect)
        self._source.operations[name if self._dialect is FLOATS else "integer"] += 1
        return template.format(*(arguments if template.startswith("(") else map(_bare, arguments)))

    @property
    def value_type(self) -> str:
        return self._dialect.value


class _Expression:
    """One value of a vector, at the place `i`. What is needed twice gets a variable."""

    def __init__(self, body: Body, step: Node | None, parameter: str = "") -> None:
        self._body, self._step, self._parameter = body, step, parameter
        self._uses, self._variables, self._lines = Counter[Node](), dict[Node, str](), list[str]()

    def of(self, node: Node) -> tuple[list[str], str]:
        self._count(node)
        return self._lines, _bare(self._text(node))

    def _count(self, node: Node) -> None:
        self._uses[node] += 1
        if self._uses[node] == 1 and self._body.is_computed_in(self._step, node):
            for source in node.sources:
                self._count(source)

    def _text(self, node: Node) -> str:
        body = self._body
        if isinstance(node, graph.Input) and self._parameter:
            return self._parameter
        if not body.is_computed_in(self._step, node):
            return body.read(node, _counter(node))
        if node in self._variables:
            return self._variables[node]
        if isinstance(node, graph.Take):
            text = body.taken(node)
        elif isinstance(node, graph.Apply):
            text = body.applied(node, list(map(self._text, node.sources)))
        else:
            text = body.looked_up(node.sources[0], self._text(node.sources[1]))
        if self._uses[node] == 1:
            return text
        name = self._variables[node] = f"t{len(self._variables) + 1}"
        kind = "int" if graph.is_test(node) else body.value_type
        self._lines.append(f"const {kind} {name} = {_bare(text)};")
        return name


def _counter(node: Node) -> str:
    return "i" if node.size > 1 else "0"


def _element(array: str, offset: int, index: str) -> str:
    return f"{array}[{offset + int(index) if index.isdigit() else f'{offset} + ' * (offset > 0) + index}]"


def _bare(text: str) -> str:
    """Without the brackets that an operator's template puts round it all."""
    return text[1:-1] if text.startswith("(") else text
