"""Writes a fit as a zip archive of JSON, TOML and raw arrays, and computes its id. See docs/format.md."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from typing import IO
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from polars_catenc._core import limits
from polars_catenc._core.key_expressions import format_level_frame
from polars_catenc._core.keys import format_level
from polars_catenc._core.statistics import KeyStatistics
from polars_catenc._core.targets import TargetSpec
from polars_catenc._model.batch import Batch
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc._serialization.dtypes import serialize_dtype
from polars_catenc._serialization.manifest import (
    FORMAT_VERSION,
    MANIFEST_MEMBER,
    RECIPE_MEMBER,
    SOURCE_DTYPES_MEMBER,
    BatchRecord,
    EncodingRecord,
    KeyRecord,
    Manifest,
    TargetRecord,
)
from polars_catenc._serialization.recipe_toml import format_recipe_toml, replace_notes
from polars_catenc.errors import UnsupportedError

# The id ignores this many mantissa bits of a learned value, since float sums depend on the row order.
_IGNORED_BIT_COUNT = 22
_FIXED_TIMESTAMP = (1980, 1, 1, 0, 0, 0)  # so that the same fit gives the same bytes
# A loaded fit needs its id twice: for the reader to verify it, and as `Fit.id`.
_FIT_IDS: WeakKeyDictionary[FitState, str] = WeakKeyDictionary()


def write_fit(state: FitState, fit_id: str, file: IO[bytes]) -> None:
    members = {MANIFEST_MEMBER: json.dumps(_build_manifest(state, fit_id), indent=1).encode()}
    members.update(_serialize_members(state))
    # Not part of the id: the same rows have different dtypes in different engines.
    dtypes = {name: serialize_dtype(dtype) for name, dtype in state.source_dtypes.items()}
    members[SOURCE_DTYPES_MEMBER] = json.dumps(dtypes).encode()

    # The reader enforces the same limits.
    if max(len(members[MANIFEST_MEMBER]), len(members[RECIPE_MEMBER])) > limits.MAX_RECIPE_BYTES:
        raise UnsupportedError(
            f"The fit's recipe or notes exceed the limit of {limits.MAX_RECIPE_BYTES:,} bytes. "
            "List fewer levels."
        )
    if (size := sum(map(len, members.values()))) > limits.MAX_FIT_BYTES:
        raise UnsupportedError(
            f"The fit takes {size:,} bytes, past the limit of {limits.MAX_FIT_BYTES:,}. Encode fewer levels."
        )
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name, _FIXED_TIMESTAMP), content, zipfile.ZIP_DEFLATED, 1)


def compute_fit_id(state: FitState) -> str:
    """A hash of the batch labels and of all that determines the features, in any row order and engine."""
    if state not in _FIT_IDS:
        _FIT_IDS[state] = _hash_state(state)
    return _FIT_IDS[state]


def _hash_state(state: FitState) -> str:
    encodings = [_serialize_encoding(fitted) for fitted in state.fitted_encodings]
    digest = hashlib.sha256(json.dumps([encodings, [batch.label for batch in state.batches]]).encode())
    if state.snapshot is not None:
        digest.update(json.dumps([state.snapshot.at, state.snapshot.parent_id]).encode())
    for key in state.statistics:
        if key.edges is not None:
            digest.update(json.dumps(key.edges).encode())
    for name, content in _serialize_members(state):
        if name.startswith("keys/") and not name.endswith(("/values.json", "/rows")):
            continue
        digest.update(name.encode())
        digest.update(_round_floats(content) if "/values/" in name else content)
    return digest.hexdigest()[:12]


def _round_floats(content: bytes) -> bytes:
    """Rounds float64 values to integers of their high bits, with one form for NaN and one for zero."""
    bits = np.nan_to_num(np.frombuffer(content, "<f8") + 0.0, nan=np.inf).view("<u8")
    return bytes((bits + (1 << (_IGNORED_BIT_COUNT - 1))) >> _IGNORED_BIT_COUNT)


def _serialize_members(state: FitState) -> Iterator[tuple[str, bytes]]:
    """The name and content of the recipe and of each array. The fit id depends on their order."""
    recipe_without_notes = replace_notes(state.recipe, [None] * (1 + len(state.recipe.encode)))
    yield RECIPE_MEMBER, format_recipe_toml(recipe_without_notes).encode()
    for index, statistics in enumerate(state.statistics.values()):
        values = format_level_frame(statistics.values).select(pl.all().implode())
        yield f"keys/{index}/values.json", values.write_ndjson().encode()
        for name, sums in statistics.sums.items():
            yield f"keys/{index}/{name}", sums.astype("<f8").tobytes()
    for index, fitted in enumerate(state.fitted_encodings):
        level_mapping = fitted.level_mapping
        yield f"blocks/{index}/entry", level_mapping.level_indices.astype("<i4").tobytes()
        yield f"blocks/{index}/merged", level_mapping.merged_codes.astype("<i4").tobytes()
        yield f"blocks/{index}/known", level_mapping.is_known.astype("u1").tobytes()
        yield f"blocks/{index}/named", level_mapping.level_codes.astype("<i4").tobytes()
        for name, learned_values in fitted.learned_values.items():
            yield f"blocks/{index}/values/{name}", learned_values.astype("<f8").tobytes()


def _build_manifest(state: FitState, fit_id: str) -> Manifest:
    target_indices = {
        fitted.key: state.target_specs.index(fitted.target_spec)
        for fitted in state.fitted_encodings
        if fitted.target_spec is not None
    }
    snapshot = state.snapshot
    return {
        "id": fit_id,
        "format": FORMAT_VERSION,
        "rows": state.row_count,
        "baseline_rows": state.baseline_row_count,
        "columns": list(state.columns.items()),
        "targets": [_serialize_target(target_spec) for target_spec in state.target_specs],
        "keys": [
            _serialize_key(statistics, target_indices.get(statistics.key))
            for statistics in state.statistics.values()
        ],
        "blocks": [_serialize_encoding(fitted) for fitted in state.fitted_encodings],
        "batches": [_serialize_batch(batch) for batch in state.batches],
        "first_batch": None if state.first_batch is None else _serialize_batch(state.first_batch),
        "snapshot": None if snapshot is None else {"at": snapshot.at, "parent_id": snapshot.parent_id},
        "notes": [state.recipe.note, *(encoding.note for encoding in state.recipe.encode)],
    }


def _serialize_target(target_spec: TargetSpec) -> TargetRecord:
    return {
        "column": target_spec.column,
        "weight": target_spec.weight,
        "labels": [format_level(label) for label in target_spec.labels],
        "label_type": target_spec.label_type,
        "per_class": target_spec.per_class,
        "binary": target_spec.binary,
        "centre": target_spec.center,
    }


def _serialize_key(statistics: KeyStatistics, target_index: int | None) -> KeyRecord:
    return {
        "types": list(statistics.types),
        "sums": list(statistics.sums),
        "target": target_index,
        "edges": None if statistics.key.edges is None else list(statistics.key.edges),
        "row_totals": {name: float(total) for name, total in statistics.row_totals.items()},
    }


def _serialize_encoding(fitted: FittedEncoding) -> EncodingRecord:
    return {
        "name": fitted.name,
        "features": list(fitted.feature_names),
        "values": list(fitted.learned_values),
    }


def _serialize_batch(batch: Batch) -> BatchRecord:
    return {
        "label": batch.label,
        "count_digest": batch.count_digest,
        "checksum": batch.checksum,
        "checksum_scale": batch.checksum_scale,
        "row_count": batch.row_count,
    }
