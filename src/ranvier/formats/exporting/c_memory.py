"""Which of a graph's vectors the C keeps in memory, and where. The rest are computed where they are used."""

from collections import defaultdict
from dataclasses import dataclass

from ranvier.formats.exporting import graph
from ranvier.formats.exporting.graph import Node

_BY_PLACE = graph.Apply | graph.Lookup | graph.Take


@dataclass(eq=False)
class _Buffer:
    size: int
    last_step: int = 0
    start: int = 0


class Layout:
    """Each of `steps` is a loop or a call that fills one vector. Their buffers share `size` values."""

    def __init__(self, result: Node) -> None:
        nodes = graph.in_order(result)
        self._loops = _loops(nodes)
        self.steps = list(filter(self.is_kept, nodes))
        self._outputs = _Buffer(result.size)
        self._homes = {result: (self._outputs, 0)}
        for join in (node for node in reversed(self.steps) if isinstance(node, graph.Join)):
            buffer, offset = self._homes.setdefault(join, (_Buffer(join.size), 0))
            for part in join.sources:
                if self.is_kept(part):
                    self._homes.setdefault(part, (buffer, offset))
                offset += part.size
        self.size = self._allot(nodes)

    def is_kept(self, node: Node) -> bool:
        return self._loops.get(node) == {node}

    def place_of(self, node: Node) -> tuple[str, int]:
        """The array that holds a kept vector, and where in it."""
        buffer, offset = self._homes[node]
        return ("outputs", offset) if buffer is self._outputs else ("work", buffer.start + offset)

    def _allot(self, nodes: list[Node]) -> int:
        reads: dict[Node, list[tuple[Node, bool]]] = defaultdict(list)  # and whether at the loop's own place
        for node in nodes:
            for source in filter(self.is_kept, node.sources):
                is_aligned = isinstance(node, graph.Apply) and source.size == node.size
                for loop in self._loops[node]:
                    reads[loop].append(
                        (source, is_aligned and isinstance(loop, _BY_PLACE) and loop.size == node.size)
                    )
        last_read = {source: number for number, step in enumerate(self.steps) for source, _ in reads[step]}
        for node, (buffer, _) in self._homes.items():
            buffer.last_step = max(buffer.last_step, last_read.get(node, 0))
        live: list[_Buffer] = []
        size = 0
        for number, step in enumerate(self.steps):
            live = [buffer for buffer in live if buffer.last_step >= number]
            if step not in self._homes:
                buffer = self._spent(step, number, reads[step]) or _Buffer(step.size)
                self._homes[step], buffer.last_step = (buffer, 0), last_read[step]
            buffer = self._homes[step][0]
            if buffer is not self._outputs and buffer not in live:
                buffer.start = _first_gap(live, buffer.size)
                live.append(buffer)
                size = max(size, buffer.start + buffer.size)
        return size

    def _spent(self, step: Node, number: int, reads: list[tuple[Node, bool]]) -> _Buffer | None:
        """A buffer that this step may overwrite as it reads it."""
        buffers = [(self._homes[source][0], is_aligned) for source, is_aligned in reads]
        shuffled = {self._outputs, *(buffer for buffer, is_aligned in buffers if not is_aligned)}
        spent = (each for each, _ in buffers if each.last_step == number and each not in shuffled)
        return next((buffer for buffer in spent if buffer.size == step.size), None)


def _loops(nodes: list[Node]) -> dict[Node, set[Node]]:
    """For each computed vector, the steps that compute it. One that is kept is a step of its own."""
    readers, needed_whole = defaultdict[Node, set[Node]](set), {nodes[-1]}
    loops: dict[Node, set[Node]] = {}
    for node in reversed(nodes):
        if isinstance(node, graph.Input | graph.Constant) and node is not nodes[-1]:
            continue
        is_shared = len(readers[node]) > 1 and not _is_cheap(node)
        is_kept = node in needed_whole or is_shared or not isinstance(node, _BY_PLACE)
        loops[node] = {node} if is_kept else readers[node]
        for at, source in enumerate(node.sources):
            readers[source] |= loops[node]
            if isinstance(node, graph.Apply):
                is_by_place = source.size == node.size or _is_cheap(source)
            else:
                is_by_place = isinstance(node, graph.Reduce) or (isinstance(node, graph.Lookup) and at == 1)
            if not is_by_place:
                needed_whole.add(source)
    return loops


def _is_cheap(node: Node) -> bool:
    """Whether it is better computed again than kept."""
    return isinstance(node, graph.Take) or graph.is_test(node)


def _first_gap(live: list[_Buffer], size: int) -> int:
    start = 0
    for buffer in sorted(live, key=lambda buffer: buffer.start):
        if buffer.start - start >= size:
            break
        start = buffer.start + buffer.size
    return start
