"""Which spellings are one category, and which text columns are no categories at all."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ranvier.data.cells import Text
from ranvier.limits import MAX_CATEGORIES, require_at_most

_SHORT_WORDS = {"no", "ok", "on", "y", "n", "t", "f", "m"}
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_]|^unnamed: 0$|^row[\W_]?(?:names?|number)$)|[a-z]I[Dd]$"
    r"|(?i:^(?:index|key|no\.?|#)$)"
    # Not just any number: an atomic number or a week number is a measurement.
    r"|(?i:^(?:account|case|client|customer|employee|invoice|member|order|patient|policy|record|ref|reference|row"
    r"|serial|ticket|transaction)[ _.]?(?:no\.?|nr\.?|num|number|key|#)?$)"
)
_FEW_ROWS = 20  # up to here, values that never repeat may well be categories


def require_few_levels(name: str, count: int) -> None:
    """Refuse a column with more categories than the limit."""
    remedy = "Leave the column out, or group its values."
    require_at_most(count, MAX_CATEGORIES, f"categories in a column such as {name!r}", remedy)


def tidy(text: str) -> str:
    """`text` with one way of writing accents, and without spare spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(text: str) -> str:
    """What is left of `text` when letter case, letter width, spacing and a full stop do not count."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold().removesuffix(".") or text.strip()


def merge_spellings(spellings: Sequence[str], counts: Iterable[int]) -> list[str]:
    """For each spelling, the commonest way to write the same category: `YES` and `yes ` become `yes`."""
    tidied = [tidy(spelling) for spelling in spellings]
    totals: Counter[str] = Counter()
    for spelling, count in zip(tidied, counts, strict=True):
        totals[spelling] += count
    groups = defaultdict(list)
    for spelling in sorted(totals, key=lambda spelling: (-totals[spelling], spelling)):
        groups[fold(spelling)].append(spelling)
    if any(_case_has_meaning(group, totals) for group in groups.values() if len(group) > 1):
        return tidied
    commonest = {spelling: group[0] for group in groups.values() for spelling in group}
    return [commonest[spelling] for spelling in tidied]


def _case_has_meaning(group: list[str], totals: Counter[str]) -> bool:
    """Whether these are codes, such as the vowels `hid` and `hId` or the genotypes `AA` and `Aa`."""
    first, second = group[:2]
    if totals[second] * 10 < totals[first]:
        return False
    if len(first) <= 2:
        return fold(first) not in _SHORT_WORDS
    return any(word[0].islower() and not word.islower() for word in (first, second))


def match_spellings(spellings: Sequence[str], known: Sequence[str]) -> list[int]:
    """Where each spelling is in `known`, or -1: as typed, else in another case, else as the same number."""
    found = [-1] * len(spellings)
    for key in (str, tidy, fold, _as_number):
        places: dict[str, int] = {}
        for place, spelling in enumerate(map(key, known)):
            places[spelling] = -1 if spelling in places else place
        found = [at if at >= 0 else places.get(key(s), -1) for s, at in zip(spellings, found, strict=True)]
        if -1 not in found:
            break
    return found


def _as_number(text: str) -> str:
    """One spelling for `01`, `1.0` and `True`. It stays text, as long codes do not fit in a float."""
    text = fold(text)
    text = {"true": "1", "false": "0"}.get(text, text)
    number = re.fullmatch(r"\+?(-?)0*(\d+)(?:[.,](\d*?)0*)?", text)
    return f"{number[1]}{number[2]}.{number[3] or ''}" if number else text


def numbers_are_identifiers(name: str, values: np.ndarray) -> bool:
    """Whether a number column only names its rows. Counting up is no proof, so the name must say so too."""
    if not _IDENTIFIER_NAME.search(name) or len(values) < 3:
        return False
    return bool(np.all(values == np.floor(values))) and len(np.unique(values)) > 0.9 * len(values)


def why_no_category(name: str, text: Text) -> str:
    """Why a network could learn nothing from this text column, or "" if it could."""
    if len(text.distinct) <= _FEW_ROWS and not any(map(str.strip, text.distinct)):
        return "no values"
    if text.declared_category:
        return ""
    unrepeated = np.count_nonzero(text.counts() == 1)
    rows = len(text.codes)
    if rows >= 3 and unrepeated > 0.8 * rows and _IDENTIFIER_NAME.search(name):
        return "identifier"
    if unrepeated <= _FEW_ROWS:
        return ""
    sample = text.distinct[:1000]
    if unrepeated > 0.5 * rows and sum(len(value.split()) for value in sample) >= 5 * len(sample):
        return "free text"
    return "identifier" if unrepeated > 0.9 * rows else ""
