"""A memory restores noisy digits, overflows, and cuts a graph."""

from collections.abc import Iterator

import numpy as np

from ranvier.classic.hopfield.rules import RULES
from ranvier.estimators.hopfield import Hopfield
from ranvier.theory import hopfield_capacity

_SHOWN, _NOISE = 7, 0.1
_UNITS, _LOADS = 1000, (0.10, 0.12, 0.14, 0.16, 0.18, 0.20)
_MOST_PROBES, _WRONG_BITS_ALLOWED = 200, 0.05


def flipped(patterns: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Patterns of -1 and 1, with each bit flipped by a chance of `share`."""
    return np.where(random.random(patterns.shape) < share, -patterns, patterns)


def share_recalled(
    rule: str, units: int, load: float, seed: int, noise: float = 0.0, n_jobs: int | None = None
) -> float:
    """With `load` random patterns a unit, the share that come back with 95% of their bits right."""
    random = np.random.default_rng(seed)
    patterns = random.choice([-1, 1], (round(load * units), units))
    memory, wanted = Hopfield(rule, random_state=seed, n_jobs=n_jobs).fit(patterns), patterns[:_MOST_PROBES]
    wrong = (memory.recall(flipped(wanted, noise, random)) != wanted).mean(axis=1)
    return float((wrong <= _WRONG_BITS_ALLOWED).mean())


def _drawn(label: str, images: np.ndarray) -> Iterator[str]:
    for at, rows in enumerate(np.where(images[:_SHOWN] > 0, "#", ".").swapaxes(0, 1)):
        yield f"  {label if at == 0 else '':9}" + "  ".join(map("".join, rows))
    yield ""


def _digits(seed: int, n_jobs: int | None) -> Iterator[str]:
    from sklearn.datasets import load_digits

    digits, random = np.where(load_digits().images[:10] > 7, 1, -1), np.random.default_rng(seed)
    wanted = np.tile(digits, (50, 1, 1))
    probes = flipped(wanted, _NOISE, random)
    memories = {rule: Hopfield(rule, random_state=seed, n_jobs=n_jobs).fit(digits) for rule in RULES}
    yield f"Ten digits are stored in 64 units. Then {_NOISE:.0%} of their pixels are flipped."
    yield ""
    yield from _drawn("Noisy", probes)
    yield from _drawn("Recalled", memories["pseudoinverse"].recall(probes))
    energies = memories["pseudoinverse"].trace(probes[0]).energies
    yield "Each flip of a unit lowers the energy. For the first digit it goes:"
    yield "  " + ", ".join(f"{energy:.1f}" for energy in energies[:10]) + ", ..." * (energies.size > 10)
    yield ""
    yield f"  {'Rule':15}{'Stable digits':>13}{f'Restored, of {len(probes)}':>19}"
    for rule, memory in memories.items():
        restored = (memory.recall(probes) == wanted).all(axis=(1, 2)).mean()
        yield f"  {rule:15}{memory.stable_.sum():13}{restored:19.0%}"
    yield ""
    yield "Digits share most of their pixels, and Hebb's rule blurs them into one. The"
    yield "pictures are from the pseudo-inverse rule, which allows for that overlap."


def _collapse(seed: int, n_jobs: int | None) -> Iterator[str]:
    limit = hopfield_capacity(_UNITS)
    yield f"Hebb's rule does hold random patterns, but on {_UNITS:,} units only about {limit:.0f}."
    yield "Past that the whole memory fades, not just the newest patterns."
    yield ""
    yield "  Patterns  Recalled"
    for load in _LOADS:
        share = share_recalled("hebb", _UNITS, load, seed, n_jobs=n_jobs)
        yield f"  {load * _UNITS:8.0f}{share:10.0%}  {'#' * round(40 * share)}".rstrip()


def _max_cut(seed: int, n_jobs: int | None) -> Iterator[str]:
    random = np.random.default_rng(seed)
    edges = np.triu(random.random((200, 200)) < 0.05, 1).astype(int)
    network = Hopfield.from_weights(-(edges + edges.T), random_state=seed, n_jobs=n_jobs)
    start = random.choice([-1, 1], len(edges))
    splits = {"At random": start, "After settling": network.recall(start), "Annealed": network.anneal().state}
    yield f"Split {len(edges)} nodes in two, so as to cut as many of {edges.sum():,} edges as possible."
    yield "With a weight of -1 for each edge, the lowest energy is the largest cut."
    yield ""
    for name, sides in splits.items():
        yield f"  {name:16}{edges[sides[:, None] != sides].sum():5} edges cut"
    yield ""
    yield "Settling stops in the nearest valley. Annealing adds noise, and slowly cools it."


def run(seed: int, n_jobs: int | None) -> Iterator[str]:
    yield from _digits(seed, n_jobs)
    yield ""
    yield from _collapse(seed, n_jobs)
    yield ""
    yield from _max_cut(seed, n_jobs)
