"""Classification of columns as encoded, skipped, dropped or measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from polars_catenc._core import limits
from polars_catenc._suggest.integers import explain_id_column
from polars_catenc._suggest.labelled_sample import LabelledSample
from polars_catenc._suggest.sample import Sample
from polars_catenc._suggest.words import measure_word_gain

ROW_ID_REASON = "nearly all of its values are distinct, as in a row id or free text"
TARGET_COPY_REASON = "its value determines the target, so it is probably a copy of the target"
CARDINALITY_REASON = "it has too many levels to fit"


@dataclass(frozen=True)
class KeyColumn:
    name: str
    level_count: int  # in the sample, including null
    note: str
    word_gain: float | None = None  # set for free-form strings whose words predict the target
    words_only: bool = False  # the whole strings are unsuitable as levels


@dataclass
class Screening:
    encoded: dict[str, KeyColumn] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # each with its reason
    dropped: dict[str, str] = field(default_factory=dict)  # copies of the target, each with its reason
    measurements: list[str] = field(default_factory=list)
    combinable: list[str] = field(default_factory=list)  # the encoded columns that may join a combined key


def screen_columns(
    sample: Sample,
    labelled: LabelledSample | None,
    names: Sequence[str],
    requested: Sequence[str],
    text_names: Sequence[str],
    allows_words: bool,
) -> Screening:
    """Classify the columns in `names`. If any are `requested`, exactly those are encoded.

    With `allows_words`, free-form strings are encoded by their words where that improves prediction.
    """
    screening = Screening()
    for name in names:
        values, is_text = sample.columns[name], name in text_names
        is_discrete = is_text or values.dtype.is_integer()
        objection = _find_objection(sample, labelled, name) if is_discrete or name in requested else None
        note = None  # None for a column that is not a key
        if name in requested:
            note = f"Encoded as requested, although {objection}." if objection else ""
        elif not requested and is_text:
            note = ""
        elif not requested and is_discrete and (reason := _explain_id(sample, labelled, name)):
            note = f"The integers are treated as ids, because {reason}."

        word_gain = None
        if (
            is_text
            and note is not None
            and labelled is not None
            and allows_words
            and objection != TARGET_COPY_REASON
        ):
            word_gain = measure_word_gain(labelled, name)

        if objection and word_gain is not None:
            screening.encoded[name] = KeyColumn(name, values.n_unique(), "", word_gain, words_only=True)
        elif objection == TARGET_COPY_REASON and name not in requested:
            screening.dropped[name] = TARGET_COPY_REASON
        # Unique integers that are not ids count as a measurement, which passes through without a warning.
        elif objection and not requested and note is not None:
            screening.skipped[name] = objection
        elif note is not None:
            screening.encoded[name] = column = KeyColumn(name, values.n_unique(), note, word_gain)
            if not objection and column.level_count > 1:
                screening.combinable.append(name)
        elif not is_text and labelled is not None and labelled.is_monotonic_in_target(name):
            screening.dropped[name] = TARGET_COPY_REASON
        elif not is_text:
            screening.measurements.append(name)
    return screening


def _explain_id(sample: Sample, labelled: LabelledSample | None, name: str) -> str | None:
    if labelled is None:
        return explain_id_column(name, sample.columns[name], None)
    return explain_id_column(name, labelled.columns[name], labelled.target_matrix[0])


def _find_objection(sample: Sample, labelled: LabelledSample | None, name: str) -> str | None:
    """Return the reason why the column is unsuitable as a key, or None."""
    if sample.is_row_id(name):
        return ROW_ID_REASON
    if sample.estimate_level_count(sample.count_level_rows([name])) > limits.MAX_LEVELS / 2:
        return CARDINALITY_REASON
    if labelled is not None and labelled.determines_target(name):
        return TARGET_COPY_REASON
    return None
