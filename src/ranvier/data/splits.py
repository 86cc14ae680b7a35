"""Choosing rows to hold out, so that none of them is a copy of a training row."""

import numpy as np

from ranvier.data.raw import Raw
from ranvier.data.sources import float_blocks, is_sparse

_SAMPLED_VALUES = 4_000_000


def copy_groups(raw: Raw) -> np.ndarray:
    """For each row, the first row that it is a copy of, or else itself.

    Where columns have so few values that rows coincide by chance, new rows will repeat old ones too.
    Those are no copies, and to hold out whole groups of them would understate the score.
    """
    groups, singly = first_of_each(hash_rows(raw)), np.arange(raw.n_rows)
    return singly if np.array_equal(groups, singly) or coincide_by_chance(raw) else groups


def copies_among_sequences(steps: Raw, bounds: np.ndarray) -> np.ndarray:
    """`copy_groups` for sequences. Short ones may coincide by chance while long ones are copies."""
    lengths, singly = np.diff(bounds), np.arange(bounds.size - 1)
    places = np.arange(steps.n_rows) - np.repeat(bounds[:-1], lengths)
    placed = (hash_rows(steps) + 1) * _hash_factors(lengths.max(), seed=1)[places]
    groups = first_of_each(_sums_between(placed, bounds))
    if np.array_equal(groups, singly):
        return singly
    _, codes, counts = np.unique(placed, return_inverse=True, return_counts=True)
    agreement = np.bincount(places, counts[codes]) / np.bincount(places) ** 2  # of two sequences, by place
    # The matches that a sequence can expect, if the steps were independent.
    matches = np.bincount(lengths)[lengths] * np.cumulative_prod(agreement, include_initial=True)[lengths]
    return np.where(matches < 1, groups, singly)


def first_of_each(values: np.ndarray) -> np.ndarray:
    """For each row, the first row with its value."""
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return firsts[codes]


def quantile_bins(values: np.ndarray, count: int) -> np.ndarray:
    """For each value, which of `count` ranges with about as many each it lies in."""
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def hash_rows(raw: Raw) -> np.ndarray:
    """A number for each row, the same for rows that are equal."""
    factors = _hash_factors(raw.n_fields, seed=0)

    def bits(values: np.ndarray) -> np.ndarray:
        whole = (values + 0.0).view(np.uint64)  # -0 is 0
        return whole ^ (whole >> 32)  # Round numbers differ only in their top bits.

    if is_sparse(raw.values):
        return _sums_between(bits(raw.values.data) * factors[raw.values.indices], raw.values.indptr)
    return np.concatenate([bits(block) @ factors for _, block in float_blocks(raw.values, raw.n_rows)])


def _hash_factors(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64) | 1


def _sums_between(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.diff(np.cumulative_sum(values, include_initial=True)[bounds])


def coincide_by_chance(raw: Raw, n_rows: int = 0) -> bool:
    """Whether the columns have so few values that some rows would be alike without being copies.

    `raw` may be a sample of `n_rows`.
    """
    sample = raw.every(min(raw.n_rows * raw.n_fields // _SAMPLED_VALUES + 1, max(raw.n_rows // 2, 1)))
    matches = float(n_rows or raw.n_rows)  # that a row can expect, if the columns were independent
    for column in sample.T[np.ptp(sample, axis=0) != 0]:
        matches *= ((np.unique_counts(column).counts / column.size) ** 2).sum()
        if matches < 1:
            return False
    return True


def hold_out(
    groups: np.ndarray, strata: np.ndarray | None, share: float, random: np.random.Generator
) -> np.ndarray:
    """A mask of about `share` of the groups, drawn evenly from each stratum but never the whole of one."""
    order = random.permutation(np.flatnonzero(groups == np.arange(groups.size)))
    strata = np.zeros(groups.size, np.int32) if strata is None else strata.astype(np.int32)
    order = order[np.argsort(strata[order], kind="stable")]
    drawn = np.zeros(groups.size, bool)
    drawn[order] = np.diff(np.floor(np.arange(order.size + 1) * share + 0.5)) > 0
    left = np.bincount(strata, ~drawn[groups])
    # A stratum with nothing left gets one group back. Copies may differ in stratum, so look at every row.
    present, firsts = np.unique(strata, return_index=True)
    drawn[groups[firsts[left[present] == 0]]] = False
    return drawn[groups]
