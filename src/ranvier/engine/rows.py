"""Copying, clearing and transposing rows of numbers."""

from ranvier.engine.simd import Address, Index, cases, emitted, loop


@emitted
def transpose_strip(
    source: Address, source_row: Index, rows: Index, columns: Index, out: Address, out_row: Index
) -> None:
    """Turn up to one vector's worth of rows into one column of vectors, padded with zeros."""
    lanes, half = source.lanes, source.lanes // 2
    # An output layer has few columns, and most of the shuffles then fall away.
    few = max(lanes // 4, 1)
    for is_wide in cases(columns.at_most(few + 1) - columns.at_most(few), (False, True)):
        with loop(columns, lanes) as column:
            block = [
                (source + (rows - 1).at_most(row) * source_row + column).load().where(rows > row, 0)
                for row in range(lanes)
            ]
            for _ in range(half.bit_length()):
                block = [
                    block[row].shuffle(
                        block[row + half], [side + i // 2 + i % 2 * lanes for i in range(lanes)]
                    )
                    for row in range(half)
                    for side in (0, half)
                ]
            for row, vector in enumerate(block if is_wide else block[:few]):
                (out + (column + row) * out_row).store(vector)


@emitted
def copy_turned(
    source: Address, source_row: Index, rows: Index, columns: Index, out: Address, out_row: Index
) -> None:
    """Transpose number by number, which is quicker than by vectors for a thin matrix."""
    with loop(rows) as row, loop(columns) as column:
        source.builder.store(
            source.builder.load((source + row * source_row + column).value),
            (out + column * out_row + row).value,
        )


@emitted
def pad_row(source: Address, count: Index, out: Address) -> None:
    """Copy an unpadded row to a padded one."""
    with loop(count, source.lanes) as at:
        (out + at).store((source + at).load_first(count - at, 0))


@emitted
def trim_row(source: Address, count: Index, out: Address) -> None:
    """Copy a padded row to an unpadded one."""
    with loop(count, source.lanes) as at:
        (out + at).store_first(count - at, (source + at).load())


@emitted
def clear(values: Address, count: Index) -> None:
    with loop(count, values.lanes) as at:
        (values + at).store(values.zero())


@emitted
def add_to(sums: Address, more: Address, count: Index) -> None:
    with loop(count, sums.lanes) as at:
        (sums + at).store((sums + at).load() + (more + at).load())


@emitted
def add_times(sums: Address, more: Address, factor: Address, count: Index) -> None:
    number = factor.load_one()
    with loop(count, sums.lanes) as at:
        (sums + at).store((sums + at).load() + number * (more + at).load())
