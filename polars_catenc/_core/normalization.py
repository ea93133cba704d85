"""The string normalization of `normalize=True`, in Python and in Polars."""

import re
import unicodedata

import polars as pl

# The Unicode White_Space property. Python's own `\s` also matches four control characters.
WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
WHITESPACE += "\u2028\u2029\u202f\u205f\u3000"
_WHITESPACE_RUN = re.compile(f"[{WHITESPACE}]+")
# Printable ASCII with single spaces between words needs only lower case, which is several times faster.
_PLAIN_TEXT = r"^[!-~]+( [!-~]+)*$"

# Engines disagree on these characters: U+0130 may give two code points, and sigma depends on its position.
_CONTEXTUAL_CASES = {"İ": "i", "Σ": "σ", "ς": "σ"}
# Polars has the case mappings of Unicode 17, which Python 3.14 lacks.
_UNICODE_17_CASES = {code: code + 1 for code in (0xA7CE, 0xA7D2, 0xA7D4)}
_UNICODE_17_CASES |= {code: code + 27 for code in range(0x16EA0, 0x16EB9)}
_TRANSLATION = {ord(upper): ord(lower) for upper, lower in _CONTEXTUAL_CASES.items()} | _UNICODE_17_CASES


def normalize_text(text: str) -> str:
    """Applies NFC and lower case, and reduces whitespace to single spaces between words.

    NFC runs again after lower-casing, because some letters have a composed form only in lower case.
    """
    lower_case = unicodedata.normalize("NFC", text).translate(_TRANSLATION).lower()
    return _WHITESPACE_RUN.sub(" ", unicodedata.normalize("NFC", lower_case)).strip(" ")


def normalize_expression(text: pl.Expr) -> pl.Expr:
    """`normalize_text` for a String, Categorical or Enum expression."""
    composed = text.cast(pl.String).str.normalize("NFC")
    lower_case = composed.str.replace_many(_CONTEXTUAL_CASES).str.to_lowercase()
    return lower_case.str.normalize("NFC").str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars(" ")


def normalize_series(texts: pl.Series) -> pl.Series:
    """`normalize_text` for a String, Categorical or Enum column."""
    text, frame = pl.col("text"), texts.cast(pl.String).to_frame("text")
    result = frame.select(text.str.to_lowercase(), is_plain=text.str.contains(_PLAIN_TEXT))
    normalized = result["text"].alias(texts.name)
    if len(indices := (~result["is_plain"]).arg_true()):
        normalized = normalized.scatter(
            indices, frame[indices].select(normalize_expression(text)).to_series()
        )
    return normalized
