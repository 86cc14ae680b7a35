"""Options that several commands take, declared once."""

import re
import signal
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.data.reading import ReadOptions

BINARY_TABLE_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", *BINARY_TABLE_SUFFIXES)


def option(section: str | None, value: str | None, text: str, *flags: str, **settings: Any) -> Any:
    """An option that --help lists under `section`, with `value` standing for what it takes."""
    return typer.Option(*flags, metavar=value, help=text, rich_help_panel=section, **settings)


_TABLE = "A table: CSV or other text, xlsx, Parquet or JSON Lines; - for stdin."
Data = Annotated[str, typer.Argument(metavar="DATA", help=_TABLE)]
DataOrImages = Annotated[
    str,
    typer.Argument(metavar="DATA", help=f"{_TABLE} Or images: IDX, .npz or a folder of pictures."),
]
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, from `ranvier fit -o`.")]
Json = Annotated[bool, option(None, None, "Print one JSON object in place of text.", "--json")]
Jobs = Annotated[int | None, option(None, "N", "Cores to use; by default all cores.", "--jobs")]

READING = "Reading the file"


@dataclass(frozen=True)
class Reading:
    """Each field is the `ReadOptions` field of that name."""

    sep: Annotated[str | None, option(READING, "CHAR", "What separates columns; also tab or space.")] = None
    decimal: Annotated[str | None, option(READING, "MARK", "The decimal mark: . or ,")] = None
    date_order: Annotated[str | None, option(READING, "ORDER", "dmy, mdy or ymd, for 03/04/20.")] = None
    encoding: Annotated[str | None, option(READING, "NAME", "Such as utf-8 or cp1251.")] = None
    skip: Annotated[int | None, option(READING, "N", "Lines above the table.")] = None
    header: Annotated[
        bool | None, option(READING, None, "Whether the first row holds names.", "--header/--no-header")
    ] = None
    na: Annotated[list[str] | None, option(READING, "TEXT", "One more mark for a blank. Repeatable.")] = None
    sheet: Annotated[str | None, option(READING, "NAME", "A workbook's sheet, by name or position.")] = None
    drop: Annotated[list[str] | None, option(READING, "COLUMNS", "Leave these out: a,b. Repeatable.")] = None
    categorical: Annotated[
        list[str] | None, option(READING, "COLUMNS", "Train on these as categories. Repeatable.")
    ] = None

    def options(self) -> "ReadOptions":
        from ranvier.data.reading import ReadOptions

        if sys.platform != "win32":  # Importing Polars makes a wait for standard input deaf to Ctrl-C.
            signal.siginterrupt(signal.SIGINT, True)
        lists: dict[str, Any] = {
            "na": self.na or (),
            "drop": split_names(self.drop),
            "categorical": split_names(self.categorical),
        }
        return ReadOptions(**asdict(self) | lists)


def check_csv_output(output: str, inputs: list[str]) -> None:
    from ranvier.formats.container import kind_of
    from ranvier.formats.output import check_output

    check_output(output, inputs)
    path = Path(output)
    if path.is_file() and (kind := kind_of(path)):
        raise InputError(f"The output {path} would overwrite a {kind}. Choose another name.")
    if path.suffix.lower() in (*BINARY_TABLE_SUFFIXES, ".gz", ".json", ".jsonl", ".rnv"):
        raise InputError(
            f"-o writes plain CSV here, which {path} would not be. Use a name that ends in .csv."
        )


def those_given(**values: Any) -> dict[str, Any]:
    """An option that is left out has the value None."""
    return {name: value for name, value in values.items() if value is not None}


def split_names(given: list[str] | None) -> list[str]:
    """`a,b` is two columns, but `Weight, kg` is one."""
    return [name for names in given or () for name in re.split(r"(?<=.),(?=\S)", names)]
