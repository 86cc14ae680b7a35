"""Whether a text column holds numbers, dates or times: the one place that decides, for files and frames.

Polars is not used here. Its threads do not survive a fork, and a pandas user may fit in a forked pool.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ranvier.data.cells import Text
from ranvier.data.notation import DATE_ORDERS, DECIMAL_MARKS, Notation, is_blank, looks_like_value
from ranvier.data.remarks import Remark, Tally
from ranvier.errors import InputError

SAMPLE_ROWS = 2_000
_MOST_NUMBERS_AS_CATEGORIES = 50
_STYLES = {"number": DECIMAL_MARKS, "date": DATE_ORDERS, "time": ("",)}
_DTYPES = {"number": "float64", "date": "datetime64[us]", "time": "timedelta64[us]"}
_DEPENDS_ON_STYLE = {"number": re.compile(r"[^.,]*+[.,]"), "date": re.compile(r"\D*+\d\d?[-/]\d")}
_UNIT = re.compile(
    r"[-+(\N{MINUS SIGN}]?([$€£¥₹])\s?[-\d.,' ]+\)?"
    r"|[-+\N{MINUS SIGN}]?[\d.,' ]*\d(?:\s?([%$€£¥₹]|°[CF]?|[kmc]?[gml]|lbs?)|\s([^\W\d][\w/]{0,9}))"
)
_CODE = re.compile(r"(?m)^(?:0\d+|\d{20,})$")
_ISO_DATES = re.compile(r"(?:(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?)?\n)*+", re.ASCII)


def find_notations(
    text: Text, expected: Notation | None = None, given: Collection[str | None] = ()
) -> list[Notation]:
    """The notations that fit a text column best: none for words, several if the column is ambiguous.

    With `expected`, the column is known to be of that kind and unit, and only the style is open.
    A style in `given` rules out the others of its kind.
    """
    sample = _sample(text)
    if expected:
        return _best_styles(text, sample, expected, given)
    if not sample or 2 * sum(map(looks_like_value, sample)) < len(sample):
        return []
    fits = []
    for kind in (Notation("number", unit=_common_unit(list(sample))), Notation("date"), Notation("time")):
        notations = _best_styles(text, sample, kind, given)
        words = Counter({cell: rows for cell, rows in sample.items() if notations[0].read(cell) is None})
        fits.append((words, notations))
        if not words:
            break
    words, notations = min(fits, key=lambda fit: fit[0].total())
    if notations[0].kind == "number" and are_codes(sample):
        return []
    return notations if _words_are_strays(sample - words, words) else []


def are_codes(texts: Iterable[str]) -> bool:
    """Whether digits here are codes, such as `007` or an account number, which would lose some as numbers."""
    joined = "\n".join(texts)
    return bool(_CODE.search(joined)) and not re.search(r"\d[.,]\d", joined)


def choose(name: str, text: Text, notations: Sequence[Notation], preferred: Iterable[str]) -> Notation:
    """The one of `notations` to use: the only one, or the first with a style in `preferred`."""
    if len(notations) == 1:
        return notations[0]
    for style in preferred:
        for notation in notations:
            if notation.style == style:
                return notation
    first, second = notations[:2]
    example = next(cell for cell in _present(text.distinct) if first.read(cell) != second.read(cell))
    readings = [str(_read_all([example], notation)[0]).partition("T")[0] for notation in (first, second)]
    remedy = (
        "Say which is the decimal mark with --decimal . or --decimal , (decimal= in read_table)"
        if first.kind == "number"
        else f"Say which with --date-order {first.style} or {second.style} (date_order= in read_table)"
    )
    raise InputError(
        f"In column {name!r}, {example!r} could be {readings[0].removesuffix('.0')} or "
        f"{readings[1].removesuffix('.0')}, and no other value settles it. {remedy}."
    )


def point_if_no_comma(text: Text) -> str:
    """The style to fall back on: 1.234 is a fraction unless something hints at decimal commas."""
    return "" if any("," in cell for cell in text.distinct) else "."


def parse(
    name: str, text: Text, notation: Notation, is_guess: bool = False, is_part: bool = False
) -> tuple[np.ndarray, str]:
    """`text` as float64, datetime64 or timedelta64, and a sentence on any words that became blanks.

    If the column's kind `is_guess`, it is refused where that would lose its main content. Where `text`
    `is_part` of a column, it need not hold any value of that kind.
    """
    values = _read_all(text.distinct, notation)
    unread = np.isnan(values)
    strays = [at for at in np.flatnonzero(unread) if not is_blank(text.distinct[at])]
    if not strays:
        return values[text.codes], ""
    words = [text.distinct[at] for at in strays]
    examples = ", ".join(map(repr, words[:3]))
    if unread.all() and not is_part:
        raise InputError(f"Column {name!r} should hold {notation.kind}s, but it holds {examples}.")
    counts = text.counts()
    rows = counts[strays].sum()
    if is_guess and _are_main_content(words, rows, counts[~unread].sum()):
        raise InputError(
            f"Column {name!r} has many {notation.kind}s, but mostly words such as {examples}. Name it with "
            "--categorical if it holds categories, or give the words to --na if they mean no value "
            "(categorical= and na= in read_table)."
        )

    def wording(tally: Tally) -> str:
        count = "1 value that is" if tally.rows == 1 else f"{tally.rows:,} values that are"
        shown = ", ".join(map(repr, tally.examples[:3]))
        return f"Column {name!r} has {count} not a {notation.kind}, taken as blank: {shown}."

    return values[text.codes], Remark((name, "strays"), wording, Tally(rows, len(text.codes), words[:3]))


def _read_all(texts: Sequence[str], notation: Notation) -> np.ndarray:
    dtype = _DTYPES[notation.kind]
    if notation.kind == "date" and _ISO_DATES.fullmatch("\n".join(texts) + "\n"):
        try:  # the usual case, which NumPy reads many times faster
            return np.array(texts, dtype)
        except ValueError:
            pass
    return np.array(list(map(notation.read, texts)), dtype)


def _present(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if not is_blank(text)]


def _sample(text: Text) -> Counter[str]:
    """How many rows hold each of an even spread of the distinct texts, blanks aside."""
    step = len(text.distinct) // SAMPLE_ROWS + 1
    sample: Counter[str] = Counter()
    for cell, count in zip(text.distinct[::step], text.counts()[::step].tolist(), strict=True):
        if not is_blank(cell):
            sample[cell.strip()] += count
    return sample


def _words_are_strays(values: Counter[str], words: Counter[str]) -> bool:
    """Whether `words` are slips in a column of `values`. With `2`, `4` and `more`, all are categories."""
    if not values or not words:
        return bool(values)
    if len(values) <= _MOST_NUMBERS_AS_CATEGORIES and _are_main_content(words, words.total(), values.total()):
        return False
    are_few = 4 * words.total() <= values.total()
    if len(values) > 10:
        return are_few or len(words) <= 3
    return are_few and 2 * len(values) > values.total()


def _are_main_content(words: Iterable[str], word_rows: int, value_rows: int) -> bool:
    """One word, however frequent, is a mark such as `<LOD`."""
    return word_rows > value_rows and len({word.strip().lower() for word in words}) > 1


def _common_unit(texts: Sequence[str]) -> str:
    texts = [text for text in texts[:100] if len(text) < 40]
    units = Counter(match[match.lastindex or 0] for match in map(_UNIT.fullmatch, texts) if match)
    # With two units (kg and lb, am and pm) the numbers alone would mislead.
    return next(iter(units)) if len(units) == 1 and 2 * units.total() > len(texts) else ""


def _best_styles(
    text: Text, sample: Collection[str], notation: Notation, given: Collection[str | None]
) -> list[Notation]:
    """The styles that read the most values. Where they agree on every value, the style stays open."""
    best = [notation._replace(style=style) for style in _STYLES[notation.kind]]
    if len(best) == 1 or any(candidate.style in given for candidate in best):
        return [candidate for candidate in best if candidate.style in given] or best
    for part in (sample, text.distinct):  # the one value that settles it may be outside the sample
        telling = _present(filter(_DEPENDS_ON_STYLE[notation.kind].match, part))
        readings = {candidate: list(map(candidate.read, telling)) for candidate in best}
        fewest = min(values.count(None) for values in readings.values())
        best = [candidate for candidate in best if readings[candidate].count(None) == fewest]
        if len(best) == 1:
            return best
        if 0 < len(sample) == len(telling) == fewest:  # not of this kind at all
            break
    if all(readings[candidate] == readings[best[0]] for candidate in best):
        return [notation._replace(style="")] if best[0].style in (".", "dmy") else best[:1]
    # 03/04/20 with the year first is too rare to ask about, if another order fits.
    return [candidate for candidate in best if candidate.style != "ymd"]
