"""Identifiers for features, mappings and temporary columns that are valid and unique in every engine."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from polars_catenc._core.keys import Level, format_level

MAX_IDENTIFIER_BYTES = 63  # PostgreSQL's limit
_HASH_LENGTH = 6
_ASCII_IDENTIFIER = re.compile(r"[A-Za-z0-9_]+")


@dataclass(frozen=True)
class Label:
    """A level as the suffix of a feature name: a value per key column, or no values for the pooled level."""

    parts: tuple[Level | None, ...]

    def __str__(self) -> str:
        if not self.parts:
            return "other"
        if self.parts.count(None) == len(self.parts):
            return "missing"
        return "_".join(map(_format_label_part, self.parts))


def _format_label_part(level: Level | None) -> str:
    if level is None:
        return "missing"
    if isinstance(level, str):
        return sanitize_name(level)
    is_negative = isinstance(level, int | float | Decimal) and level < 0
    return ("neg" if is_negative else "") + sanitize_name(format_level(level))


def _is_identifier_character(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LM" or category == "Nd" or character == "_"


def sanitize_name(text: str) -> str:
    """Replaces each run of characters other than letters, digits and underscores with one underscore."""
    if _ASCII_IDENTIFIER.fullmatch(text):
        return text
    spaced = "".join(character if _is_identifier_character(character) else " " for character in text)
    return "_".join(spaced.split()) or "blank"


def make_unique_name(name: str, is_taken: Callable[[str], bool], suffix: str | None = None) -> str:
    """The first of `name`, `name_2`, `name_3`, ... that is not taken, or `name` with `suffix` repeated."""
    candidate, attempt = name, 1
    while is_taken(candidate):
        attempt += 1
        candidate = f"{name}_{attempt}" if suffix is None else candidate + suffix
    return candidate


def reserve_name(name: str, taken_names: set[str], suffix: str | None = None) -> str:
    """Applies `make_unique_name` to a set of case-folded names, and adds the result to that set."""
    unique_name = make_unique_name(name, lambda candidate: candidate.casefold() in taken_names, suffix)
    taken_names.add(unique_name.casefold())
    return unique_name


def disambiguate_names(names: Sequence[str], identities: Sequence[object]) -> list[str]:
    """Appends a hash of its identity to each name that is duplicated or too long.

    Unlike a counter, the hash does not depend on the order of `names`.
    """
    folded_names = list(map(str.casefold, names))
    max_length = max(map(len, map(str.encode, names)), default=0)
    if len(set(folded_names)) == len(names) and max_length <= MAX_IDENTIFIER_BYTES:
        return list(names)
    name_counts = Counter(folded_names)
    taken_names = set(name_counts)
    unique_names = []
    for name, identity in zip(names, identities, strict=True):
        if name_counts[name.casefold()] > 1 or len(name.encode()) > MAX_IDENTIFIER_BYTES:
            candidates = _generate_hashed_names(name, identity)
            name = next(candidate for candidate in candidates if candidate.casefold() not in taken_names)
            taken_names.add(name.casefold())
        unique_names.append(name)
    return unique_names


def _generate_hashed_names(name: str, identity: object) -> Iterator[str]:
    prefix = name.encode()[: MAX_IDENTIFIER_BYTES - _HASH_LENGTH - 1].decode(errors="ignore")
    digest = json.dumps(identity, default=_serialize_identity)
    while True:
        # MD5, because the dbt macros generate the same names and Jinja has no other hash function.
        digest = hashlib.md5(digest.encode(), usedforsecurity=False).hexdigest()
        yield f"{prefix}_{digest[:_HASH_LENGTH]}"


def _serialize_identity(value: object) -> object:
    return value.parts if isinstance(value, Label) else str(value)
