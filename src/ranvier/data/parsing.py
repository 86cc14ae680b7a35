"""Text as numbers, dates and times: the one place that decides, for files and frames alike."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from ranvier.data.notation import BLANK_MARKS, DATE_ORDERS, DECIMAL_MARKS, MONTHS, Notation, may_hold_values
from ranvier.errors import InputError

_SAMPLE = 2_000
_STYLES = {"number": DECIMAL_MARKS, "date": DATE_ORDERS, "time": ("",)}
_UNIT = re.compile(
    r"[-+(\N{MINUS SIGN}]?([$€£¥₹])\s?[-\d.,' ]+\)?"
    r"|[-+\N{MINUS SIGN}]?[\d.,' ]*\d(?:\s?([%$€£¥₹]|°[CF]?|[kmc]?[gml]|lbs?)|\s([^\W\d][\w/]{0,9}))"
)
_CODE = r"^0\d+$|^\d{20,}$"  # postcodes and account numbers would lose digits as numbers

_MONTH_NAME = rf"(?<m>{'|'.join(MONTHS)})[a-z]*\.?"
_DAY, _MONTH, _YEAR = r"(?<d>\d\d?)", r"(?<m>\d\d?)", r"(?<y>\d{4}|\d\d)"
_CLOCK = r"(?<H>\d+):(?<M>[0-5]\d)(?::(?<S>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
_AFTER_DATE = rf"(?:(?:t|,? +){_CLOCK} ?(?<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
_BEFORE_DATE = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLEAR_DATES = (
    rf"(?<y>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
    r"(?<y>\d{4})[-/](?<m>\d\d)(?<d>)",
    rf"{_DAY}\.?[- /]?{_MONTH_NAME}[- /]?{_YEAR}",
    rf"{_MONTH_NAME}[- ](?:{_DAY}(?:st|nd|rd|th)?,?[- ])?(?<y>\d{{4}})",
    rf"{_DAY}\.{_MONTH}\.{_YEAR}",  # nobody who writes points puts the month first
)
_ORDERED_DATES = {
    "dmy": rf"{_DAY}[-/]{_MONTH}[-/]{_YEAR}",
    "mdy": rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
    "ymd": rf"(?<y>\d\d)[-/]{_MONTH}[-/]{_DAY}",
}
_ISO_FORMATS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}


def find_notations(
    texts: pl.Series, expected: Notation | None = None, given: Collection[str | None] = ()
) -> list[Notation]:
    """The notations that fit a text column best: none for words, several if the column is ambiguous.

    With `expected`, the column is known to be of that kind and unit, and only the style is open.
    A style in `given` rules out the others of its kind.
    """
    texts = texts.drop_nulls()
    sample = _present(texts.gather_every(len(texts) // _SAMPLE + 1))
    if len(sample) < min(len(texts), _SAMPLE) // 10:
        sample = _present(texts).head(_SAMPLE)
    if expected:
        return _best_styles(texts, sample, expected, given)
    if not may_hold_values(sample.to_list()):
        return []
    kinds = [Notation("number", unit=_common_unit(sample)), Notation("date"), Notation("time")]
    fits = []
    for kind in kinds:
        notations = _best_styles(texts, sample, kind, given)
        fits.append((parse(sample, notations[0]).is_not_null(), notations))
        if fits[-1][0].all():
            break
    readable, notations = max(fits, key=lambda fit: fit[0].sum())
    if notations[0].kind == "number" and sample.to_frame().select(_holds_codes(pl.first())).item():
        return []
    return notations if _words_are_strays(sample.filter(readable), sample.filter(~readable)) else []


def plain_numbers(texts: pl.DataFrame, points_are_safe: bool) -> pl.DataFrame:
    """Those columns that hold only blanks and numbers as programs write them, as Float64.

    This is the common case of `find_notations` and `parse`, for many columns at once.
    """
    if not texts.width:
        return texts
    values = texts.lazy().cast(pl.Float64, strict=False).fill_nan(None).collect()
    doubts = [
        texts.gather_every(texts.height // _SAMPLE + 1).select(_holds_codes(pl.all())),
        values.select(pl.all().abs().max().fill_null(2**53) >= 2**53),
    ]
    if not points_are_safe:
        doubts.append(texts.select(pl.all().str.contains(".", literal=True).any()))
    return pl.DataFrame(
        after
        for before, after, *doubted in zip(texts, values, *(doubt.row(0) for doubt in doubts), strict=True)
        if not any(doubted)
        if after.count() == before.count() or not holds_words(before.filter(after.is_null()))
    )


def holds_words(texts: pl.Series) -> bool:
    """Whether any of `texts` is more than a mark for "no value"."""
    return len(_present(texts.unique())) > 0


def choose(texts: pl.Series, notations: Sequence[Notation], preferred: Iterable[str]) -> Notation:
    """The one of `notations` to use: the only one, or the first with a style in `preferred`."""
    if len(notations) == 1:
        return notations[0]
    for style in preferred:
        for notation in notations:
            if notation.style == style:
                return notation
    first, second = (parse(texts, notation) for notation in notations[:2])
    row = int((first != second).arg_max() or 0)
    remedy = (
        "Say which is the decimal mark with --decimal . or --decimal , (decimal= in Python)"
        if notations[0].kind == "number"
        else f"Say which with --date-order {notations[0].style} or {notations[1].style} "
        "(date_order= in Python)"
    )
    raise InputError(
        f"In column {texts.name!r}, {texts[row]!r} could be {first[row]} or {second[row]}, and no other "
        f"value settles it. {remedy}."
    )


def point_if_no_comma(texts: pl.Series) -> str:
    """The style to fall back on: 1.234 is a fraction unless something hints at decimal commas."""
    return "" if texts.str.contains(",", literal=True).any() else "."


def parse(texts: pl.Series, notation: Notation) -> pl.Series:
    """`texts` as numbers, dates or times, with null for all that cannot be read."""
    if notation.kind == "number":
        return _parse_numbers(texts, notation).alias(texts.name)
    if notation.kind == "date" and (values := _parse_iso_dates(texts)) is not None:
        return values
    distinct = texts.drop_nulls().unique()
    plain = distinct.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    values = _parse_dates(plain, notation.style or "dmy") if notation.kind == "date" else _parse_times(plain)
    return texts.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def describe_strays(texts: pl.Series, values: pl.Series, kind: str) -> str:
    """A sentence on the texts that `parse` turned into blanks although they were none, or ""."""
    strays = _present(texts.filter(values.is_null()))
    if len(strays) == 0:
        return ""
    examples = ", ".join(map(repr, strays.unique(maintain_order=True).head(3)))
    if values.null_count() == len(values):
        raise InputError(f"Column {texts.name!r} should hold {kind}s, but it holds {examples}.")
    count = "1 value that is" if len(strays) == 1 else f"{len(strays):,} values that are"
    return f"Column {texts.name!r} has {count} not a {kind}, taken as blank: {examples}."


def _holds_codes(texts: pl.Expr) -> pl.Expr:
    """Whether digits here are codes, such as `007`, and no amounts."""
    return texts.str.contains(_CODE).any() & ~texts.str.contains(r"\d[.,]\d").any()


def _present(texts: pl.Series) -> pl.Series:
    texts = texts.str.strip_chars()
    return texts.filter(~texts.str.to_lowercase().is_in(list(BLANK_MARKS)))


def _words_are_strays(values: pl.Series, words: pl.Series) -> bool:
    """Whether `words` are slips in a column of `values`. With `2`, `4` and `more`, all are categories."""
    if len(values) == 0 or len(words) == 0:
        return len(values) > 0
    are_few = 5 * len(words) <= len(values) + len(words)
    if values.n_unique() > 10:
        return are_few or words.n_unique() <= 3
    return are_few and 2 * values.n_unique() > len(values)


def _common_unit(sample: pl.Series) -> str:
    texts = sample.head(100).to_list()
    units = Counter(match[match.lastindex or 0] for match in map(_UNIT.fullmatch, texts) if match)
    # With two units (kg and lb, am and pm) the numbers alone would mislead.
    return next(iter(units)) if len(units) == 1 and 2 * units.total() > len(texts) else ""


def _best_styles(
    texts: pl.Series, sample: pl.Series, notation: Notation, given: Collection[str | None]
) -> list[Notation]:
    """The styles that read the most values. Where they agree on every value, the style stays open."""
    best = [notation._replace(style=style) for style in _STYLES[notation.kind]]
    if chosen := [candidate for candidate in best if candidate.style in given]:
        return chosen
    for part in (sample, texts):
        readings = {candidate: parse(part, candidate) for candidate in best}
        most = max(values.count() for values in readings.values())
        best = [candidate for candidate in best if readings[candidate].count() == most]
        if len(best) > 1 and all(readings[other].equals(readings[best[0]]) for other in best[1:]):
            # Agreement on a sample says little about numbers, as the fractions may come later.
            if part is texts or most == 0 or not texts.str.contains(r"[,/]|\d\.|^\s*\d\d?-").any():
                return [notation._replace(style="")]
        elif len(best) == 1 or len(texts) <= _SAMPLE:
            break
    # 03/04/20 with the year first is too rare to ask about, if another order fits.
    return [candidate for candidate in best if candidate.style != "ymd"] or best


def _parse_numbers(texts: pl.Series, notation: Notation) -> pl.Series:
    mark = notation.style or "."
    plain = texts
    if mark == ",":
        plain = texts.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() > texts.null_count():
        rows = (values.is_null() & texts.is_not_null()).arg_true()
        values = values.scatter(rows, _parse_dressed_numbers(texts.gather(rows), mark, notation.unit))
    values = values.fill_nan(None)
    if (values.abs() >= 2**53).any():  # a float would round these
        integers = texts.str.strip_chars().cast(pl.Int64, strict=False)
        if integers.null_count() == values.null_count():
            return integers
    return values


def _parse_dressed_numbers(texts: pl.Series, mark: str, unit: str) -> pl.Series:
    """Numbers with spaces, a unit, thousands separators, or a minus sign as accountants write it."""
    text = pl.first()
    if unit:
        text = text.str.replace(unit, "", literal=True)
    text = (
        text.str.normalize("NFKC")
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace_many(
            {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'", "true": "1", "false": "0"}
        )
        .str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-$1$2")
        .str.replace(r"^([-+]?[\d.,]+)d([-+]\d+)$", "${1}e$2")  # Fortran's exponent
    )
    separator = "[.' ]" if mark == "," else "[,' ]"
    groups = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # the second is Indian
    is_number = pl.first().str.contains(rf"^[-+]?(?:{groups}|\d*)(?:[{mark}]\d*)?(?:e[-+]?\d+)?$")
    digits = pl.first().str.replace_all(separator, "").str.replace(",", ".", literal=True)
    value = pl.when(is_number).then(digits.cast(pl.Float64, strict=False))
    return texts.to_frame().select(text).select(value).to_series()


def _parse_iso_dates(texts: pl.Series) -> pl.Series | None:
    """The usual case, many times faster than the patterns; None if any value is written otherwise."""
    first = texts.drop_nulls().first()
    if not isinstance(first, str) or len(first) not in _ISO_FORMATS or not first[:4].isdigit():
        return None
    layout = _ISO_FORMATS[len(first)].replace(" ", "T" if "T" in first else " ")
    values = texts.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    is_whole = values.null_count() == texts.null_count() and (texts.str.len_bytes() == len(first)).all()
    return values if is_whole else None


def _parse_dates(texts: pl.Series, order: str) -> pl.Series:
    values = pl.repeat(None, len(texts), dtype=pl.Datetime("us"), eager=True)
    for pattern in (_ORDERED_DATES[order], *_CLEAR_DATES):
        pattern = _BEFORE_DATE + pattern + _AFTER_DATE
        if texts.str.contains(pattern).any():
            fields = texts.str.extract_groups(pattern).struct.unnest()
            values = values.fill_null(fields.select(_moment()).to_series())
    return values


def _moment() -> pl.Expr:
    """The moment that the groups of a date pattern spell, in UTC if they name a zone."""
    year = pl.col("y").cast(pl.Int32)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.col("m").replace({name: str(number) for number, name in enumerate(MONTHS, 1)})
    day = pl.col("d").fill_null("").replace("", "1")
    date = pl.concat_str(year, month, day, separator="-")
    midnight = date.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    zone = pl.col("zone").str.replace(":", "").str.pad_end(5, "0").cast(pl.Int32, strict=False).fill_null(0)
    offset = pl.duration(minutes=zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100))
    return midnight + _clock().fill_null(pl.duration(seconds=0)) - offset


def _parse_times(texts: pl.Series) -> pl.Series:
    """Times of day, and durations such as `37:30:00`, both as the time since midnight."""
    texts = texts.str.replace(r"^([01]\d|2[0-3])\.(\d\d)\.(\d\d)$", "$1:$2:$3")
    fields = texts.str.extract_groups(rf"^(?<minus>-)?{_CLOCK}$").struct.unnest()
    return fields.select(pl.when(pl.col("minus").is_null()).then(_clock()).otherwise(-_clock())).to_series()


def _clock() -> pl.Expr:
    hours, minutes, seconds = (pl.col(name).cast(pl.Float64, strict=False) for name in "HMS")
    half = pl.col("half")
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "pm"))
    total = hours * 3600 + minutes * 60 + seconds.fill_null(0)
    return (total * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
