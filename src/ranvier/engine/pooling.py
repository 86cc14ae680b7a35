"""Max and average pooling. Each lane of a vector is one channel."""

from ranvier.engine.maps import AVERAGE_POOL, MAX_POOL
from ranvier.engine.simd import Address, Index, Variable, cases, emitted, loop, when


@emitted
def pool(
    source: Address,
    target: Address,
    winners: Address,
    origins: Address,
    pixels: Index,
    offsets: Address,
    inputs: Index,
    channels: Index,
    code: Index,
    keep_winners: Index,
) -> None:
    """Of equal values in a window, the first wins."""
    for kind in cases(code, (MAX_POOL, AVERAGE_POOL)):
        share = 1 / source.zero().like(inputs)
        with loop(pixels) as pixel, loop(channels, source.lanes) as channel:
            window, at = source + ((origins + pixel).load_index() + channel), pixel * channels + channel
            result, winner, number = Variable(window.load()), Variable(share.like(0)), Variable(share.like(0))
            with loop(inputs - 1) as other:
                value = (window + (offsets + (other + 1)).load_index()).load()
                if kind == MAX_POOL:
                    number.value += 1
                    winner.value = number.value.where(value > result.value, winner.value)
                    result.value = result.value.at_least(value)
                else:
                    result.value += value
            (target + at).store(result.value if kind == MAX_POOL else result.value * share)
            with when(keep_winners):
                (winners + at).store(winner.value)


@emitted
def unpool(
    below: Address,
    deltas: Address,
    winners: Address,
    origins: Address,
    pixels: Index,
    offsets: Address,
    inputs: Index,
    channels: Index,
    code: Index,
    overlap: Index,
) -> None:
    """Hand each window's error to its winner, or to all alike. `below` starts as zeros."""
    for kind in cases(code, (MAX_POOL, AVERAGE_POOL)):
        share = 1 / below.zero().like(inputs)
        with loop(pixels) as pixel, loop(channels, below.lanes) as channel:
            window, at = below + ((origins + pixel).load_index() + channel), pixel * channels + channel
            delta, to_go = (deltas + at).load(), Variable((winners + at).load())
            with loop(inputs) as number:
                place = window + (offsets + number).load_index()
                error = Variable(
                    delta.where(abs(to_go.value) < 0.5, 0) if kind == MAX_POOL else delta * share
                )
                to_go.value -= 1
                with when(overlap):
                    error.value += place.load()
                place.store_first(channels - channel, error.value)
