"""`ranvier predict`."""

import io
import sys
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING, Annotated

from ranvier.cli import terminal, views
from ranvier.cli.options import Data, Jobs, ModelFile, Reading, check_csv_output, option, split_names
from ranvier.cli.streaming import Stream, will_stream
from ranvier.errors import InputError

if TYPE_CHECKING:
    import polars as pl


def predict(
    model_file: ModelFile,
    source: Data,
    *,
    output: Annotated[
        str | None, option(None, "FILE", "Write the CSV here, not to stdout.", "-o", "--output")
    ] = None,
    probabilities: Annotated[
        bool, option(None, None, "Add a column for each class.", "--probabilities")
    ] = False,
    deviations: Annotated[
        bool, option(None, None, "Add error bars, for a model from --solver bayes.", "--std")
    ] = False,
    interval: Annotated[
        float | None,
        option(None, "COVERAGE", "Add lower and upper ends that hold this share of cases, such as 0.9."),
    ] = None,
    keep: Annotated[
        list[str] | None, option(None, "COLUMNS", "Copy these into the output. Repeatable.")
    ] = None,
    n_jobs: Jobs = None,
    reading: Reading,
    stream: Stream = None,
) -> None:
    """Predict for new rows with a saved model.

    The result is CSV with one row for each row of DATA, in order. The answer is in the column `prediction`.

    \b
    Examples:
      ranvier predict penguins.rnv new.csv
      ranvier predict churn.rnv new.csv --keep id --probabilities -o out.csv
      ranvier predict prices.rnv new.csv --interval 0.9
    """
    from ranvier.formats.output import atomic_output

    output = None if output == "-" else output
    if output is not None:
        check_csv_output(output, [model_file, source])

    from ranvier.data.reading import load_table, write_csv
    from ranvier.data.reading.parts import TableInParts, add_notes
    from ranvier.data.remarks import warning_once
    from ranvier.data.targets import Classes
    from ranvier.formats.model_file import read_model
    from ranvier.workflows.description import schema_of
    from ranvier.workflows.predictions import tabulate_predictions

    model = read_model(model_file).model
    if probabilities and not isinstance(model.decoder, Classes):
        raise InputError(
            f"--probabilities needs classes, but {model_file} is a regression model. Leave it out."
        )
    if deviations and getattr(model, "posterior", None) is None:
        raise InputError(
            f"--std needs a regression trained with --solver bayes, and {model_file} is not one."
        )
    if interval is not None and not getattr(model, "intervals", None):
        raise InputError(
            "--interval needs a regression trained with --model auto, on rows enough to hold some out. "
            f"{model_file} is not one."
        )
    schema = schema_of(model)
    options, kept = reading.options(), split_names(keep)
    file = TableInParts(source, options, kept, schema) if will_stream(source, stream) else None
    table = file.sample if file else load_table(source, options, verbatim=kept, schema=schema)
    if schema.formula and schema.formula.transformed:
        terminal.warn(views.scale_note(schema.formula.transformed))
    # The sample's rows come again, and are counted then.
    notes = tuple(note for note in table.notes if not (file and note.column))
    with ExitStack() as stack:
        stack.enter_context(warning_once(file.sampled.n_rows if file else table.frame.height))
        saved = None if output is None else stack.enter_context(atomic_output(output))
        for number, part in enumerate(
            file.parts(schema, table.reader, without_sample=False) if file else [table]
        ):
            with file.placing_faults() if file else nullcontext():
                answers = tabulate_predictions(model, part, probabilities, deviations, interval, n_jobs)
            if saved is None:
                _print_csv(answers, header=not number)
            else:
                write_csv(answers, saved, header=not number)
            notes = add_notes(notes, part.notes) if file else notes
        terminal.warn_of(notes, table.source)


def _print_csv(answers: "pl.DataFrame", header: bool) -> None:
    from ranvier.data.reading import write_csv

    with terminal.writing_results():
        if sys.stdout.isatty():  # it would obey an escape code in a label
            write_csv(answers, text := io.BytesIO(), header=header)
            print(*map(terminal.printable, text.getvalue().decode().split("\n")), sep="\n", end="")
        else:
            write_csv(answers, sys.stdout.buffer, header=header)
