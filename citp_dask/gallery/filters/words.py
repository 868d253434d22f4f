"""Cells of text, which may list several values, and how they compare with a filter's words.

A column may have a million distinct cells, so each step works on all of them joined into one text.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat

import numpy as np

from citp_dask.gallery.filters.spans import FITS, UNFIT, UNSURE
from citp_dask.inputs.tables import UNKNOWN

# Spellings that one list, or two lists in one gallery, often mix.
_SYNONYMS = [
    ("f", "female", "woman"),
    ("m", "male", "man"),
    ("yes", "y", "true"),
    ("no", "n", "false"),
    ("grey", "gray"),
    ("blond", "blonde"),
    ("front", "frontal"),
    ("l", "left"),
    ("r", "right"),
]
_SPELLINGS = {word: group for group in _SYNONYMS for word in group}
_ANSWERS = {"yes": {*_SPELLINGS["yes"], "1", "1.0"}, "no": {*_SPELLINGS["no"], "0", "0.0"}}
_SEPARATORS = (",", "|", "\r", "\n", " or ", " and ", " & ", " + ")
_SLASH = re.compile(r"/(?!\d)")  # blue/green, but not 2016/14
_NOT_APPLICABLE = re.compile(r"n/[ak]\b(?<!\w...)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD_GAP = re.compile(r"[\s_:()\[\]]+|(?<=[^\W\d])-(?=[^\W\d])|\.(?!\d)")
_LETTER = re.compile(r"[^\W\d]")
_NOTHING = -1  # the verdict on the empty item after the last separator


def items_of(text: str) -> list[str]:
    """The values that one cell or filter lists."""
    return [item for item in map(str.strip, re.split("[;\0]", _separated(text))) if item]


class Items:
    """The values that a column's distinct cells list."""

    def __init__(self, cells: Sequence[str]) -> None:
        text = "\0".join(cells)
        if text.count("\0") >= len(cells):
            text = "\0".join(cell.replace("\0", ";") for cell in cells)
        text = _separated(text)
        self._items = list(map(str.strip, text.replace(";", "\0").split("\0")))
        self._lists: tuple[np.ndarray, np.ndarray] | None = None
        if len(self._items) > len(cells):
            numbers: dict[str, int] = {}
            codes = [numbers.setdefault(item, len(numbers)) for item in self._items]
            sizes = np.fromiter(map(str.count, text.split("\0"), repeat(";")), int) + 1
            self._items, self._lists = list(numbers), (np.array(codes), sizes.cumsum() - sizes)
        self._text = "\0".join(self._items) + "\0"
        lengths = np.fromiter(map(len, self._items), int)
        self._ends, self._empty = (lengths + 1).cumsum(), lengths == 0
        self._unknown = np.fromiter(map(UNKNOWN.__contains__, self._items), bool)
        self._unknown[self._holding(r"\?")] = True

    def verdicts(self, wanted: Sequence[str], negated: bool) -> np.ndarray:
        """int8 (cell,): whether it lists a wanted value or, if `negated`, any other."""
        verdicts = np.max([self._against(item, negated) for item in wanted], axis=0)
        if negated:
            verdicts = np.where(verdicts == FITS, UNFIT, FITS)
        verdicts[self._unknown] = UNSURE
        verdicts[self._empty] = _NOTHING
        if self._lists:
            codes, starts = self._lists
            verdicts = np.maximum.reduceat(verdicts[codes], starts)
        return np.where(verdicts == _NOTHING, UNSURE, verdicts)

    def _against(self, wanted: str, exactly: bool) -> np.ndarray:
        """int8 (item,). "dark brown" fits brown, and "brown" may be dark brown."""
        verdicts, words = np.full(len(self._items), UNFIT), _words(wanted)
        if len(words) == 1 and (word := min(words)) in _ANSWERS:
            # Only the opposite answer is known not to fit: "sometimes" or "reading" is not.
            answers = {
                spelling: FITS if answer == word else UNFIT
                for answer, spellings in _ANSWERS.items()
                for spelling in spellings
            }
            return np.fromiter(map(answers.get, self._items, repeat(UNSURE)), np.int8)
        if not re.search(r"\d", wanted):
            verdicts[self._letterless] = UNSURE  # A code or a number may stand for any word.
        found = [self._holding(pattern) for word in words for pattern in _patterns(word)]
        for i in np.unique(np.concatenate([self._holding(re.escape(wanted)), *found])).tolist():
            own = _words(self._items[i])
            if own == words or (not exactly and _has_all(own, words)):
                verdicts[i] = FITS
            elif _has_all(words, own):
                verdicts[i] = UNSURE
        return verdicts

    @cached_property
    def _letterless(self) -> np.ndarray:
        return ~np.fromiter(map(bool, map(_LETTER.search, self._items)), bool)

    def _holding(self, pattern: str) -> np.ndarray:
        """The items in which a regular expression is found."""
        found = [match.start() for match in re.finditer(pattern, self._text)]
        return np.searchsorted(self._ends[:-1], found, side="right")


def _separated(text: str) -> str:
    """Text without case or accents, and with a semicolon between any two values."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    text = _SLASH.sub(";", _NOT_APPLICABLE.sub("?", text.casefold()))
    for separator in _SEPARATORS:
        text = text.replace(separator, ";")
    return text


def _words(item: str) -> frozenset[str]:
    return frozenset(_SPELLINGS.get(word, [word])[0] for word in _WORD_GAP.split(item) if word)


def _has_all(words: frozenset[str], wanted: frozenset[str]) -> bool:
    return all(
        any(_is_code(one, word) or _is_code(word, one) for word in words) for one in wanted - words
    )


def _is_code(code: str, word: str) -> bool:
    """Whether it has three of the word's letters, from the first: BRO, BLK, TAT."""
    return len(code) == 3 and code.isalpha() and re.match(".*".join(code), word) is not None


def _patterns(word: str) -> list[str]:
    """What finds, among other text, a word, its synonyms, its codes, and what it is a code for."""
    patterns = list(map(re.escape, _SPELLINGS.get(word, [word])))
    if word.isalpha() and len(word) >= 3:
        patterns.append(r"\w*".join(word) if len(word) == 3 else rf"{word[0]}[{word[1:]}]{{2}}\b")
    return patterns
