"""Sentences that count rows, so that those about the parts of a table add up to one about the whole."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

_MOST_EXAMPLES = 100_000


class Tally(NamedTuple):
    rows: int = 0
    among: int = 0
    examples: Sequence[Any] = ()


class Remark(str):
    """What `wording` makes of `tally`. Remarks with one `topic` tell of the same thing."""

    topic: Hashable
    wording: Callable[[Tally], str]
    tally: Tally

    def __new__(cls, topic: Hashable, wording: Callable[[Tally], str], tally: Tally) -> Self:
        remark = super().__new__(cls, wording(tally))
        remark.topic, remark.wording, remark.tally = topic, wording, tally
        return remark

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # The wording is a closure, which cannot be pickled.


def sentence_of(warning: Any) -> Any:
    return warning.args[0] if len(warning.args) == 1 else str(warning)


def topic_of(sentence: Any) -> Hashable:
    return sentence.topic if isinstance(sentence, Remark) else str(sentence)


def add_up(earlier: Any, later: Any, among: int) -> Any:
    """One sentence for two on the same topic, about a table of `among` rows. `earlier` may be None."""
    if not isinstance(later, Remark):
        return later
    first = earlier or Remark(later.topic, later.wording, later.tally._replace(rows=0))
    examples = list(dict.fromkeys([*first.tally.examples, *later.tally.examples]))[:_MOST_EXAMPLES]
    return Remark(first.topic, first.wording, Tally(first.tally.rows + later.tally.rows, among, examples))


@contextmanager
def warning_once(among: int) -> Iterator[None]:
    """Around work on the parts of a table of `among` rows. Each warning comes once, at the end."""
    found: dict[Hashable, tuple[Any, type[Warning]]] = {}

    def hold(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        sentence = sentence_of(message)
        earlier = found.get(topic := topic_of(sentence), (None,))[0]
        found[topic] = add_up(earlier, sentence, among), category

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = hold
        yield
    for sentence, category in found.values():
        warnings.warn(sentence, category, stacklevel=2)
