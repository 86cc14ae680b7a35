"""The Python side of `answering.py`: it lays a model out, keeps that memory alive, and shares out rows."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ranvier.engine import image_passes
from ranvier.engine.answering import (
    APART,
    BLOCK,
    MODEL,
    PROGRAM,
    TURN,
    TURNED_ACTIVATE,
    TURNED_DENSE,
    answer,
)
from ranvier.engine.codes import Activation
from ranvier.engine.ends import Link
from ranvier.engine.examples import Inputs, Pixels
from ranvier.engine.plan import ACTIVATE, DENSE, INPUT, Plan
from ranvier.engine.team import TEAM
from ranvier.engine.work import FORWARD

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_NO_SINGLES, _NO_DOUBLES = np.empty((0, 0), _FLOAT32), np.empty((0, 0), _FLOAT64)
_NO_BYTES = np.empty(0, np.uint8)
NO_ESTIMATES, NO_CHOICES = np.empty((0, 0)), np.empty(0, np.int64)

# Costs are in multiply-adds. Rows are shared among threads in parts between these two.
_SMALLEST_PART, _LARGEST_PART = 8_000_000, 1_000_000_000
_PARTS, _FULL_VECTOR = 16, 16
_COST_PER_ROW, _COST_PER_VALUE = 300, 30
# Below this share of filled inputs, skipping the others beats turning them.
_SKIP_BELOW_SHARE = 0.3
# So does skipping the zeros that ReLU leaves, in a layer wider than this.
_MOST_TURNED_VECTORS = 4


class Encoding(NamedTuple):
    """From fields to inputs."""

    recipe: np.ndarray  # (rows of a recipe up to `ends.SURPRISE`, fields)
    flagged: np.ndarray
    places: np.ndarray  # of each field and flag, in `destinations`
    is_code: np.ndarray
    destinations: np.ndarray
    filled_share: float


class UsualBytes(NamedTuple):
    """What an image is like that needs no preparing."""

    floor: float
    ceiling: float
    ink: int  # 1 if it is lighter than the paper, -1 if darker, and 0 without paper


class Decoding(NamedTuple):
    """From the members' scores to answers."""

    rule: int
    link: Link = Link.identity
    nudge: float = 0.0
    scaling: np.ndarray | None = None  # (2, outputs): factors and shifts
    positive: int = -1
    threshold: float = 0.5


class Member(NamedTuple):
    plan: Plan
    padded: np.ndarray
    share: float


class Answerer:
    """A model laid out for a kernel. It never changes, so threads may share it."""

    def __init__(self, members: Sequence[Member], decoding: Decoding, sparse: bool, input_cost: int) -> None:
        outputs, self._kept = members[0].plan.output.units, list[np.ndarray]()
        copies = len(members) if decoding.rule == APART else 1 + (decoding.link is Link.two_sided)
        self.width = outputs * copies

        programs, row_size = [], 0
        for plan, padded, share in members:
            turned_steps, size = _turned_steps(plan, sparse)
            row_size, memory = max(row_size, size), (self._keep(padded), self._keep(plan.tables))
            for steps in (plan.operations, turned_steps):
                programs.append((*memory, self._keep(steps), len(steps), share))

        self._model = model = np.zeros(1, MODEL)
        self._address = self._keep(model)
        model["members"], model["n_members"] = self._keep(np.array(programs, PROGRAM)), len(members)
        model["row_size"], model["outputs"], model["width"] = row_size, outputs, self.width
        for name in ("rule", "link", "nudge", "positive", "threshold"):
            model[name] = getattr(decoding, name)
        model["scaling"] = 0 if decoding.scaling is None else self._keep(decoding.scaling)

        weights = sum(member.plan.weight_size for member in members)
        row_cost = weights + input_cost + _COST_PER_ROW + _COST_PER_VALUE * self.width
        self._smallest = max(_SMALLEST_PART // row_cost, _FULL_VECTOR)
        self._largest = max(_LARGEST_PART // row_cost, 1)
        self.few_rows = min(2 * self._smallest - 1, self._largest)  # not worth sharing

    def _keep(self, array: np.ndarray) -> int:
        self._kept.append(array := np.ascontiguousarray(array))
        return array.ctypes.data

    def __reduce__(self) -> Any:
        raise TypeError("An Answerer holds addresses, which mean nothing in a copy.")

    def fill(self, raw: np.ndarray, estimates: np.ndarray, choices: np.ndarray) -> int:
        """Answer on this thread, and say what was met. Nothing is checked.

        Either `estimates` is float64 (rows, `width`) or `choices` is int64 (rows,). The other has no rows.
        """
        raise NotImplementedError

    def in_parts(self, work: Callable[[slice], int], n_rows: int, n_jobs: int | None) -> int:
        """Call `work` on runs of rows that are short enough for Ctrl-C, and join what they met."""
        if n_rows <= self.few_rows:
            return work(slice(0, n_rows))
        height = min(max(n_rows // _PARTS, self._smallest), self._largest)
        height -= height % (BLOCK if height >= BLOCK else _FULL_VECTOR if height >= _FULL_VECTOR else 1)
        parts = [slice(first, min(first + height, n_rows)) for first in range(0, n_rows, height)]
        return reduce(or_, TEAM.share(work, parts, n_jobs))


class TableAnswerer(Answerer):
    """For raw rows of shape (rows, fields), of any real type and in any order."""

    def __init__(self, encoding: Encoding, members: Sequence[Member], decoding: Decoding) -> None:
        plan, n_fields = members[0].plan, encoding.recipe.shape[1]
        super().__init__(
            members, decoding, encoding.filled_share < _SKIP_BELOW_SHARE, _COST_PER_VALUE * n_fields
        )
        self._kernel, self._like, model = _unchecked(answer[plan.dtype]), np.empty(0, plan.dtype), self._model
        model["fields"], model["field_stride"] = n_fields, plan.padded(n_fields)
        model["recipe"] = self._keep(np.pad(encoding.recipe, ((0, 0), (0, -n_fields % plan.lanes))))
        model["input_stride"] = plan.input.stride
        if encoding.is_code.any() or not np.array_equal(encoding.destinations, np.arange(n_fields)):
            model["spread_stride"] = model["field_stride"]
            for name in ("flagged", "places", "destinations"):
                model[name] = self._keep(getattr(encoding, name).astype(np.int32))
            model["is_code"], model["n_flagged"] = self._keep(encoding.is_code), encoding.flagged.size

    def fill(self, raw: np.ndarray, estimates: np.ndarray, choices: np.ndarray) -> int:
        if (kind := raw.dtype) is not _FLOAT64:
            if kind == _FLOAT32:
                return self._kernel(self._address, _NO_DOUBLES, raw, estimates, choices, self._like)
            raw = raw.astype(_FLOAT64, copy=False)
        return self._kernel(self._address, raw, _NO_SINGLES, estimates, choices, self._like)


class ImageAnswerer(Answerer):
    """For images of the network's own shape. Only bytes are looked over for anything unusual."""

    def __init__(self, pixels: Pixels, usual: UsualBytes, member: Member, decoding: Decoding) -> None:
        from ranvier.engine.image_answering import IMAGES, answer_images

        dtype, maps = member.plan.dtype, member.plan.maps
        assert maps
        super().__init__([member], decoding, False, maps.cost + _COST_PER_VALUE * member.plan.input.units)
        self._kernel, self._no_floats = _unchecked(answer_images[dtype]), np.empty(0, dtype)
        inputs = Inputs((0, 0), self._no_floats, pixels=pixels)
        layout, distortion, operations, _, scaling, *_ = image_passes.allocate(
            maps, inputs, dtype, FORWARD, 1, 1
        )
        layouts = layout.repeat(2)
        layouts["are_bytes"] = 0, 1
        addresses = map(self._keep, (layouts, distortion, operations, scaling))
        self._model["images"] = self._keep(np.array([(*addresses, len(operations), *usual)], IMAGES))

    def fill(self, raw: np.ndarray, estimates: np.ndarray, choices: np.ndarray) -> int:
        if raw.dtype == np.uint8:
            return self._kernel(self._address, raw.ravel(), self._no_floats, estimates, choices)
        floats = raw.astype(self._no_floats.dtype, copy=False).ravel()
        return self._kernel(self._address, _NO_BYTES, floats, estimates, choices)


def _unchecked(dispatcher: Any) -> Callable[..., int]:
    """The compiled function itself. Numba's look at the arguments' types takes as long as a small network."""
    return dispatcher.get_overload(*dispatcher.signatures)


def _turned_steps(plan: Plan, sparse: bool) -> tuple[np.ndarray, int]:
    """The plan's operations with its last run of dense layers turned, and the size of a row for those."""
    operations, kinds = plan.operations, plan.operations["kind"]
    products = np.flatnonzero(kinds == DENSE)
    products = products[products > np.flatnonzero((kinds != DENSE) & (kinds != ACTIVATE)).max(initial=-1)]
    rectified = np.roll((kinds == ACTIVATE) & (operations["activation"] == Activation.relu), 1)
    is_wide = operations["units"] > _MOST_TURNED_VECTORS * plan.lanes
    skips = np.where(operations["source"] == INPUT, sparse, rectified & is_wide)
    products = products[products > np.flatnonzero(skips & (kinds == DENSE)).max(initial=-1)]
    if not products.size or not operations["has_bias"][kinds == DENSE].all():  # Skips feed rows.
        return operations, plan.row_size
    first = products[0]
    turn, steps = operations[[first]], operations[first:].copy()
    turn["kind"], turn["target"], steps["source"][0] = TURN, plan.row_size, plan.row_size
    steps["kind"] = np.where(steps["kind"] == DENSE, TURNED_DENSE, TURNED_ACTIVATE)
    # A turned product rectifies its sums before it stores them.
    rectifiers = np.flatnonzero((steps["kind"] == TURNED_ACTIVATE) & (steps["activation"] == Activation.relu))
    steps["activation"][rectifiers - 1] = Activation.relu
    steps = np.concatenate([operations[:first], turn, np.delete(steps, rectifiers)])
    return steps, plan.row_size + int(turn["source_stride"][0])
