"""Finds the labels of one column among those of another, when their types differ.

Two labels of text or bytes are the same only if they are spelt the same. Any other two are the same
if they are the same number, to the precision of the shorter one. A match takes the code of the
known label. Labels that differ within either column are never merged: that is an error instead.
"""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array
from .categories import LARGEST_EXACT, NUMERAL, SHORT_FLOATS, Labels, Originals, code_of

# The precision of a number is the size in bytes of the float that has rounded it, if any has.
_EXACT, _DOUBLE, _SINGLE = math.inf, 8, 4
_FLOAT_OF_SIZE: dict[float, Any] = {8: float, 4: np.float32, 2: np.float16}
_MOST_TYPED_DECIMALS = 9  # A fraction with more of them is taken for a hash.


class _Reading(NamedTuple):
    """What a label says, whatever its type."""

    code: float
    label: Any
    text: str | None
    number: float | None
    precision: float


def _spelt_number(text: str) -> float | None:
    numeral = NUMERAL.fullmatch(text)
    if numeral is None:
        return None
    if numeral["whole"]:
        return int(text)
    return float(text) if numeral["fraction"] else int(bool(numeral["true"]))


def _precision(number: Any) -> float:
    if isinstance(number, SHORT_FLOATS):
        return number.itemsize
    if isinstance(number, int):
        return _EXACT
    if number.is_integer():
        return _EXACT if abs(number) <= LARGEST_EXACT else _DOUBLE
    # A float32 that was widened shows by its tail, as 0.1 does in 0.10000000149011612.
    single = np.float32(number)
    return _SINGLE if float(single) == number != float(str(single)) else _DOUBLE


def _decoded(label: bytes) -> str:
    return label.decode(errors="surrogateescape")


def _read(code: float, originals: Originals) -> _Reading:
    label = originals.get(code, code)
    if not isinstance(label, str | bytes):
        number = float(label) if isinstance(label, SHORT_FLOATS) else label
        return _Reading(code, label, None, number, _precision(label))
    text = _decoded(label) if isinstance(label, bytes) else label
    spelt = _spelt_number(text)
    return _Reading(code, label, text, spelt, _EXACT if spelt is None else _precision(spelt))


def _rounded(number: Any, precision: float) -> Any:
    if precision == _EXACT:
        return number
    try:
        return float(_FLOAT_OF_SIZE[precision](number))
    except OverflowError:
        return math.inf


def _usual_spellings(number: float) -> Iterator[Any]:
    """What may lie behind a code whose original is not known."""
    if abs(number) <= LARGEST_EXACT:
        yield str(float(number))
    if number % 1 == 0:
        yield from (int(number), str(int(number)))
    if number in (0, 1):
        yield from (str(bool(number)), str(bool(number)).lower())


def _may_be_hash(code: float) -> bool:
    return 0 < code < 1


def _spells_a_number(originals: Originals) -> bool:
    return any(_read(code, originals).number is not None for code in originals)


class KnownLabels:
    """The labels of one column of a model's samples, or of the first of two tables."""

    def __init__(self, codes: Collection[float], originals: Originals, name: str) -> None:
        """`name` is that of their table, for errors."""
        self._codes, self._name = set(codes), name
        if self._codes.isdisjoint(originals):  # They are those of some other table.
            self._originals: Originals = {}
        else:  # A model may have kept only some of its rows, and still knows all their labels.
            self._originals = originals
            self._codes.update(originals)
        self._kinds = set(map(type, self._originals.values()))
        self._bytes_by_text: dict[float, float] = {}
        if bytes in self._kinds:
            for code, label in self._originals.items():
                if isinstance(label, bytes):
                    self._bytes_by_text[code_of(_decoded(label))] = code
        self._has_whole_numbers: bool | None = None  # That were not given as text.
        self._indexes: dict[float, dict[tuple[float, Any], list[_Reading]]] = {}

    def has_all(self, numbers: Array) -> bool:
        return self._codes.issuperset(numbers.tolist())

    def matched(self, labels: Labels, name: str) -> Array:
        """The codes of the labels, with that of the known label for each that is the same as one.

        They are `labels.codes` themselves if none has changed. `name` is that of the column.
        """
        distinct = set(labels.codes.tolist() if labels.distinct is None else labels.distinct)
        doubtful = distinct - self._codes
        is_all_unseen = len(doubtful) == len(distinct)
        if not labels.is_text:
            doubtful.update(self._shortened(labels.originals))
        elif doubtful and not self._bytes_by_text:
            doubtful = self._doubtful_text(doubtful, labels.originals)
        changes = self._changes(doubtful, distinct, labels, name) if doubtful else {}
        if changes:
            codes = labels.codes.tolist()
            return np.array([changes.get(code, code) for code in codes])
        if is_all_unseen and len(distinct) > 1:
            self._refuse_another_kind(distinct, labels, name)
        return labels.codes

    def _doubtful_text(self, unseen: set[float], originals: Originals) -> set[float]:
        """Leave out the words, and also the digits if no whole number is known. They are new."""
        doubtful = unseen.intersection(originals)
        if doubtful and self._has_whole_numbers is None:
            ends = min(self._codes, default=0), max(self._codes, default=0)
            self._has_whole_numbers = not (self._kinds <= {str} and all(map(_may_be_hash, ends)))
        if self._has_whole_numbers:
            return doubtful
        spelt = ((code, originals[code]) for code in doubtful)
        return {code for code, label in spelt if isinstance(label, bytes) or not label.isdigit()}

    def _shortened(self, originals: Originals) -> Iterator[float]:
        """The codes of short floats. Each may be several known numbers, even if it equals one."""
        for code, label in originals.items():
            is_known_so = type(self._originals.get(code)) is type(label)
            if isinstance(label, SHORT_FLOATS) and not is_known_so:
                yield code

    def _changes(
        self, doubtful: set[float], distinct: set[float], labels: Labels, name: str
    ) -> dict[float, float]:
        changes: dict[float, float] = {}
        taken_by: dict[float, Any] = {}
        with np.errstate(all="ignore"):
            for code in sorted(doubtful):
                given = _read(code, labels.originals)
                found = self._same_as(given)
                if len(found) > 1:
                    first, second, *_ = sorted(map(repr, found.values()))
                    raise ValueError(
                        f"{name} has the label {given.label!r}, which could be {first} or {second} "
                        f"of {self._name}. Give the column the type that it has there."
                    )
                for known, label in found.items():
                    if known != code and (known in distinct or known in taken_by):
                        rival = taken_by.get(known, label)
                        raise ValueError(
                            f"{name} has the labels {rival!r} and {given.label!r}, and each could "
                            f"be {label!r} of {self._name}. Give the column the type that it has "
                            "there."
                        )
                    if known != code:
                        changes[code], taken_by[known] = known, given.label
        return changes

    def _same_as(self, given: _Reading) -> dict[float, Any]:
        """The known labels that this one may be, by their codes."""
        spelt = given.code if given.text is None else code_of(given.text)
        if given.text is not None and spelt in self._codes:
            return {spelt: given.text}
        if spelt in self._bytes_by_text:
            code = self._bytes_by_text[spelt]
            return {code: self._originals[code]}
        if given.number is None:
            return {}
        found = {
            known.code: known.label
            for known in self._equal_numbers(given.number, given.precision)
            if given.text is None or known.text is None
        }
        if given.text is None and not self._originals:
            guesses = {code_of(label): label for label in _usual_spellings(given.number)}
            found |= {code: label for code, label in guesses.items() if code in self._codes}
        return found

    def _equal_numbers(self, number: float, precision: float) -> Iterator[_Reading]:
        index = self._index(precision)
        for shorter in (_EXACT, *_FLOAT_OF_SIZE):
            if shorter <= precision:
                yield from index.get((shorter, _rounded(number, shorter)), ())

    def _index(self, precision: float) -> dict[tuple[float, Any], list[_Reading]]:
        """The known numbers, each as it compares with a number of this precision."""
        if precision not in self._indexes:
            index: dict[tuple[float, Any], list[_Reading]] = {}
            for code in self._codes:
                known = _read(code, self._originals)
                if known.number is not None:
                    shorter = min(precision, known.precision)
                    index.setdefault((shorter, _rounded(known.number, shorter)), []).append(known)
            self._indexes[precision] = index
        return self._indexes[precision]

    def _refuse_another_kind(self, distinct: set[float], labels: Labels, name: str) -> None:
        """Words on one side and numbers on the other are two encodings, and not new labels."""
        if labels.is_text:
            words, numbers = labels.originals, self._codes
        else:
            words, numbers = self._originals, distinct
        if not numbers or any(map(_may_be_hash, numbers)):
            return
        if not (labels.is_text or self._is_text()):
            return
        with np.errstate(all="ignore"):
            if _spells_a_number(words):
                return
        given, known = ("text", "numbers") if labels.is_text else ("numbers", "text")
        raise ValueError(
            f"{name} holds {given}, and that column of {self._name} holds {known}, so no label "
            "matches. Encode the labels as they are there."
        )

    def _is_text(self) -> bool:
        is_long = (round(code, _MOST_TYPED_DECIMALS) != code for code in self._codes)
        return all(map(_may_be_hash, self._codes)) and any(is_long)
