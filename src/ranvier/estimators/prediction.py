"""An estimator's predictions, by one compiled call from raw numbers to answers.

Which way a call takes depends on the model and on the form of `X`, never on its values, so a row's answer
does not depend on the other rows. Where the kernel meets an unusual value, the model's own methods go
over the rows again, to warn or refuse. Commands use only those methods, and so load no more code.
"""

from functools import partial
from typing import Any
from weakref import ref

import numpy as np

from ranvier.committee import Committee
from ranvier.data.cells import is_frame
from ranvier.data.encoder import Encoder
from ranvier.data.few_rows import FewRows
from ranvier.data.images.encoder import ImageEncoder
from ranvier.data.raw import Raw
from ranvier.data.schema import Schema
from ranvier.data.sources import is_sparse
from ranvier.data.targets import FAINTEST, Classes, Decoder
from ranvier.engine.answerer import (
    NO_CHOICES,
    NO_ESTIMATES,
    Answerer,
    Decoding,
    ImageAnswerer,
    Member,
    TableAnswerer,
    UsualBytes,
)
from ranvier.engine.answering import APART, MEAN, OVERFLOW, SCORES
from ranvier.engine.ends import Link
from ranvier.engine.examples import Inputs
from ranvier.model import Predictor

# The kernel writes out each row's inputs, which is too slow for categories with more levels than this.
_MOST_SPREAD_INPUTS = 2048
_MOST_UNITS = 300_000
# Columns are copied into blocks of about this many values.
_BLOCK_VALUES = 2**16


class Predictions:
    """What one model needs to answer quickly. It does not refer to the model, which keeps it alive."""

    def __init__(self, model: Predictor) -> None:
        encoder, decoder = model.encoder, model.decoder
        shares, rule = np.ones(1), "scores"
        if isinstance(model, Committee):
            shares, rule = np.array([member.weight for member in model.members]), model.rule
        decoding = _decoding(decoder, rule)
        self._answerer = _answerer(model, shares if rule == "scores" else shares / shares.sum(), decoding)
        self._apart, self._labels = decoding.rule == APART, None
        if isinstance(decoder, Classes) and not decoder.multilabel and not self._apart:
            self._labels = decoder.labels
        self._reader: FewRows | None = None
        # The shapes of a row, and the types, of the arrays that need no reading.
        self._shapes: set[tuple[int, ...]] = set()
        self._types = "B" if isinstance(encoder, ImageEncoder) else "df?bhilqBHILQ"
        if self._answerer and not self._apart and isinstance(encoder, ImageEncoder):
            self._shapes = {encoder.shape, encoder.shape[:2] if encoder.shape[2] == 1 else encoder.shape}
        elif self._answerer and not self._apart and (not encoder.schema or encoder.schema.is_matrix):
            self._shapes = {(encoder.n_columns,)}

    def of_few(self, model: Predictor, X: Any, choose: bool) -> np.ndarray | None:
        """The answers for a small array or frame with nothing unusual in it, or else None."""
        answerer: Any = self._answerer
        if type(X) is not np.ndarray:
            if (X := self._read_few(model.encoder, X)) is None:
                return None
        elif X.shape[1:] not in self._shapes or X.dtype.char not in self._types:
            return None
        if not 0 < (n_rows := len(X)) <= answerer.few_rows:
            return None
        if choose and self._labels is not None:
            choices = np.empty(n_rows, np.int64)
            return None if answerer.fill(X, NO_ESTIMATES, choices) else self._labels[choices]
        estimates = np.empty((n_rows, answerer.width))
        if answerer.fill(X, estimates, NO_CHOICES):
            return None
        return model.decoder.answer(estimates) if choose else estimates

    def _read_few(self, encoder: Encoder, X: Any) -> np.ndarray | None:
        if not isinstance(self._answerer, TableAnswerer) or self._apart or not is_frame(X):
            return None
        if not encoder.schema and X.shape[1] != encoder.n_columns:
            return None
        self._reader = self._reader or FewRows(encoder.schema or Schema.of_numbers(encoder.n_columns))
        return self._reader.read(X)

    def of_any(self, model: Predictor, raw: Raw, choose: bool, n_jobs: int | None) -> np.ndarray:
        """What `model.predict` gives if `choose`, and else what `model.estimate` does."""
        answerer, encoder, decoder = self._answerer, model.encoder, model.decoder
        if answerer is None or is_sparse(raw.values):
            return (model.predict if choose else model.estimate)(raw, n_jobs)
        labels = self._labels if choose else None
        width = decoder.labels.size if isinstance(decoder, Classes) else decoder.n_outputs
        estimates = np.empty((raw.n_rows, width)) if labels is None else NO_ESTIMATES
        choices = NO_CHOICES if labels is None else np.empty(raw.n_rows, np.int64)
        fill = partial(_fill_apart, answerer, model) if self._apart else answerer.fill

        def run(values: Any) -> int:
            return answerer.in_parts(
                partial(_fill_part, fill, values, estimates, choices), raw.n_rows, n_jobs
            )

        if isinstance(encoder, ImageEncoder):
            images = raw.values
            may_be_ready = (
                images.dtype == np.uint8 and images.shape[1:] == encoder.shape and not encoder.deskew
            )
            if (not may_be_ready or run(images)) and run(images := encoder.prepare(images)) & OVERFLOW:
                model.estimate(Inputs.images(images.astype(model.networks[0].dtype), encoder.pixels), n_jobs)
        elif met := run(raw.values):
            (model.estimate if met & OVERFLOW else model.inputs)(raw, n_jobs)
        if labels is not None:
            return labels.take(choices)
        return decoder.answer(estimates) if choose else estimates


def _answerer(model: Predictor, shares: np.ndarray, decoding: Decoding) -> Answerer | None:
    encoder, networks = model.encoder, model.networks
    if any(sum(network.architecture.sizes) > _MOST_UNITS for network in networks):
        return None
    members = [Member(net.plan, net.padded, share) for net, share in zip(networks, shares, strict=True)]
    if isinstance(encoder, ImageEncoder) and len(members) == 1:
        return ImageAnswerer(encoder.pixels, UsualBytes(*encoder.usual_bytes()), members[0], decoding)
    if type(encoder) is Encoder and encoder.n_inputs <= encoder.scaling.centre.size + _MOST_SPREAD_INPUTS:
        return TableAnswerer(encoder.encoding(), members, decoding)
    return None


def _fill_part(fill: Any, values: Any, estimates: np.ndarray, choices: np.ndarray, part: slice) -> int:
    if not isinstance(values, list):
        return fill(values[part], estimates[part], choices[part])
    met, height = 0, max(_BLOCK_VALUES // len(values), 1024)
    for first in range(part.start, part.stop, height):
        rows = slice(first, min(first + height, part.stop))
        met |= fill(np.array([field[rows] for field in values], np.float64).T, estimates[rows], choices[rows])
    return met


def _decoding(decoder: Decoder, rule: str) -> Decoding:
    """Votes and the rarer decoders are left to `Predictor.combine`."""
    if rule == "vote" or decoder.link == "cut_logistic":
        return Decoding(APART)
    code, link = SCORES if rule == "scores" else MEAN, Link[decoder.link]
    if not isinstance(decoder, Classes):
        return Decoding(code, link, scaling=np.array([decoder.scaling.scale, decoder.scaling.centre]))
    if decoder.coding == "one_unit":
        link = Link.two_sided
    elif link is Link.logistic and not decoder.multilabel:
        return Decoding(APART)
    return Decoding(code, link, FAINTEST, None, decoder.positive if decoder.binary else -1, decoder.threshold)


def _fill_apart(
    answerer: Answerer, model: Predictor, raw: np.ndarray, estimates: np.ndarray, _: np.ndarray
) -> int:
    scores = np.empty((len(raw), answerer.width))
    if not (met := answerer.fill(raw, scores, NO_CHOICES)) & OVERFLOW:
        estimates[:] = model.combine(iter(np.hsplit(scores, len(model.networks))))
    return met


# By `id`. Looking in a WeakKeyDictionary would be a tenth of the time for one row.
_PREPARED: dict[int, tuple[Predictions, ref]] = {}


def predictions_of(model: Predictor) -> Predictions:
    """Kept apart from the model, so that no pickle or copy takes addresses along."""
    try:
        return _PREPARED[id(model)][0]
    except KeyError:
        forget = partial(_PREPARED.pop, id(model))  # `finalize` would stop acting as Python exits.
        return _PREPARED.setdefault(id(model), (Predictions(model), ref(model, forget)))[0]
