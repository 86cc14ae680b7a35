"""`export`: a model as C, as ONNX or as equations. Nothing here imports scikit-learn."""

from collections.abc import Mapping
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ranvier.committee import Committee
from ranvier.errors import InputError
from ranvier.formats.exporting.c_header import prefix_for, write_header
from ranvier.formats.exporting.c_vectors import write_vectors
from ranvier.formats.exporting.equations import write_equations
from ranvier.formats.exporting.integers import Quantised, require_dense
from ranvier.formats.exporting.interface import interface_of
from ranvier.formats.exporting.naming import Names
from ranvier.formats.exporting.program import Program
from ranvier.formats.exporting.ties import is_threshold_network
from ranvier.formats.output import PathLike, atomic_output, check_output
from ranvier.model import Model
from ranvier.workflows.fidelity import TOLERANCE, check_floats, compare_integers, output_scales, predicted
from ranvier.workflows.results import Export

FORMATS = {".h": "c", ".onnx": "onnx", ".txt": "equations"}
_MADE_UP, _CHECKED, _FOR_THRESHOLDS, _VECTORS, _CALIBRATED = 200, 1000, 2**16, 32, 5000
_VALUES_IN_ROWS = 2**21  # Wide models get fewer rows of each kind.
_WORK_IN_CHECKS = 10**9  # A weight counts 1, and a unit 100.


def export(
    model: Any,
    path: PathLike,
    X: Any = None,
    y: Any = None,
    *,
    int8: bool = False,
    vectors: PathLike | None = None,
    name: str | None = None,
    origin: Mapping[str, float] | None = None,
) -> Export:
    """Write a fitted model with its preprocessing: as C (`.h`), ONNX (`.onnx`) or equations (`.txt`).

    The export is checked against `predict`, on made-up rows and on any of `X`, (rows, columns). `int8` gives
    C in integers, calibrated on `X`; with `y` it is scored too. `vectors` names a `.csv` or `.h` file of
    test vectors. C identifiers start with `name`, by default the file's. `origin` maps columns to numbers
    that the caller will take off them. docs/export.md describes the files and the result.

    >>> from tempfile import TemporaryDirectory
    >>> from ranvier import MLPClassifier
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> model = MLPClassifier(4, alpha=0.1, random_state=0).fit(X, X[:, 1] > 0)
    >>> with TemporaryDirectory() as folder:
    ...     result = export(model, f"{folder}/net.h")
    >>> result.function, result.flash < 4000, result.difference < 1e-4
    ('net_predict', True, True)
    """
    kind = check_request(path, X is not None, int8, vectors, name)
    if y is not None and not int8:
        raise InputError("y is only used to score int8. Leave it out, or pass int8=True.")
    if not isinstance(origin, Mapping | None):
        raise InputError(f"origin must be a dict from column names to numbers, got {origin!r}.")
    predictor = _predictor_of(model)
    if int8:
        require_dense(predictor)
    exporting = Exporting(predictor, X, origin or {})
    prefix = prefix_for(Path(path).stem, name)
    report: dict[str, Any] = {"path": str(path), "format": kind} | exporting.report
    quantised = exporting.quantised() if int8 else None
    if quantised:
        rows = exporting.rows
        report["int8"] = {"rows": len(rows)} | compare_integers(
            exporting.program, predicted(exporting.program, rows), quantised.estimate(rows), y
        )
    if kind == "c":
        text, size = write_header(exporting.program, prefix, quantised)
        files = {path: text.encode()}
        report |= {"function": f"{prefix}_predict{'_int' * int8}", "flash": size.flash, "ram": size.ram}
        report["bytes"] = size._asdict()
    elif kind == "onnx":
        from ranvier.formats.exporting.onnx_file import write_onnx

        files = {path: write_onnx(exporting.program, prefix)}
    else:
        files = {path: write_equations(exporting.program).encode()}
    if vectors is not None:
        is_c = Path(vectors).suffix.lower() == ".h"
        files[vectors] = (
            exporting.c_vectors(Path(path).name, prefix, quantised)
            if is_c
            else exporting.csv_vectors(quantised)
        )
        report["vectors"] = {"path": str(vectors), "rows": len(exporting.examples)}
    with ExitStack() as stack:
        for target, content in files.items():
            stack.enter_context(atomic_output(target)).write(content)
    return Export(report | {"file_size": len(files[path])})


def check_request(
    path: PathLike, has_data: bool, int8: bool, vectors: PathLike | None, name: str | None
) -> str:
    """Refuse what cannot be done before any work is spent on it. Returns the format."""
    if (kind := FORMATS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"The name of {path} must end in .h for C, .onnx for ONNX, or .txt for equations.")
    if int8 and kind != "c":
        raise InputError("Int8 is only for C. Export to a name that ends in .h.")
    if int8 and not has_data:
        raise InputError("Int8 needs some rows of data to calibrate on, such as the training rows.")
    prefix_for("", name)
    check_output(path)
    if vectors is not None:
        if Path(vectors).suffix.lower() not in (".csv", *[".h"] * (kind == "c")):
            raise InputError(f"Test vectors go to a .csv file, or for C to a .h file; got {vectors}.")
        check_output(vectors, [path])
    return kind


def _predictor_of(model: Any) -> Model | Committee:
    if hasattr(model, "__sklearn_is_fitted__") and not model.__sklearn_is_fitted__():
        raise InputError(f"This {type(model).__name__} is not fitted yet. Call `fit` before exporting it.")
    if not isinstance(predictor := getattr(model, "model_", model), Model | Committee):
        raise InputError(
            f"export takes one of Ranvier's own feed-forward models, but got a {type(model).__name__}."
        )
    predictor.require_feed_forward("export")
    return predictor


class Exporting:
    """A model's program, once it is known to follow the model, with rows to try it on."""

    def __init__(self, model: Model | Committee, X: Any, origins: Mapping[str, float]) -> None:
        interface = interface_of(model.encoder, origins)
        self._most = max(_VALUES_IN_ROWS // max(interface.size, model.encoder.n_inputs), _VECTORS)
        work = sum(network.weights.size + 100 * sum(network.architecture.sizes) for network in model.networks)
        affordable = max(min(self._most, _WORK_IN_CHECKS // work), _VECTORS)
        # A threshold network may be wrong on a single row, and is quick to run.
        counts = (_FOR_THRESHOLDS,) * 2 if is_threshold_network(model) else (_MADE_UP, _CHECKED)
        self._made_up = interface.made_up_rows(min(counts[0], affordable), np.random.default_rng(0))
        self.rows = self._made_up[:0] if X is None else interface.rows(X)
        checked = np.vstack([_spaced(self.rows, min(counts[1], affordable)), self._made_up])
        self.program = program = Program.of(model, interface, checked)
        self.report = {
            "inputs": interface.size,
            "outputs": program.output_names(),
            "n_weights": model.n_weights,
            "checked_rows": len(checked),
            "difference": check_floats(program, checked),
        }
        self.examples = _spaced(self._made_up if X is None else self.rows, _VECTORS).astype(np.float32)

    def quantised(self) -> Quantised:
        extremes = np.nan_to_num(self.rows)
        ends = np.unique([extremes.argmin(axis=0), extremes.argmax(axis=0)])
        others = np.vstack([_spaced(self.rows[ends], self._most), self._made_up])
        return Quantised.of(self.program, _spaced(self.rows, min(_CALIBRATED, 2 * self._most)), others)

    def c_vectors(self, header: str, prefix: str, quantised: Quantised | None) -> bytes:
        if quantised:
            return write_vectors(header, prefix, *quantised.integers(self.examples)).encode()
        expected = predicted(self.program, self.examples)
        slack = TOLERANCE * output_scales(self.program, expected)
        expected = expected.astype(np.float32)
        slack += np.spacing(abs(expected).max(axis=0))
        return write_vectors(header, prefix, self.examples, expected, slack).encode()

    def csv_vectors(self, quantised: Quantised | None) -> bytes:
        import polars as pl

        from ranvier.data.reading import write_csv

        expected = quantised.estimate(self.examples) if quantised else predicted(self.program, self.examples)
        outputs = [f"expected_{name}" for name in self.program.output_names()]
        names = map(Names().free, [*self.program.interface.names(), *outputs])
        columns = (
            pl.Series(name, values)
            for name, values in zip(names, [*self.examples.T, *expected.T], strict=True)
        )
        write_csv(pl.DataFrame(list(columns)), text := BytesIO())
        return text.getvalue()


def _spaced(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of them, from first to last."""
    return rows if len(rows) <= count else rows[np.linspace(0, len(rows) - 1, count).astype(int)]
