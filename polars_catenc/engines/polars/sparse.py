"""Features as SciPy sparse matrices. The features of a wide encoding are never all dense at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from polars_catenc._core import thresholds
from polars_catenc._core.levels import RETURN_NULL
from polars_catenc._core.statistics import Array
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.aggregate import find_value_codes
from polars_catenc.engines.polars.derived_columns import map_codes_to_indicators
from polars_catenc.engines.polars.eager import compute_feature_columns, is_tabulated
from polars_catenc.errors import SchemaError


def convert_columns(columns: Sequence[pl.Series], row_count: int) -> Any:
    """`columns` as a CSR array, with NaN for null."""
    for column in columns:
        if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
            raise SchemaError(
                f"Column {column.name!r} has type {column.dtype}, which a sparse matrix cannot hold. "
                'Encode it as numbers, or drop it with remainder="drop".'
            )
    arrays = [column.cast(pl.Float64).to_numpy() for column in columns]
    return sparse.csr_array(np.column_stack(arrays) if arrays else (row_count, 0))


def encode_sparse(state: FitState, fitted: FittedEncoding, frame: pl.DataFrame) -> Any:
    """The features of one fitted encoding, without holdout."""
    is_indicators = all(feature.output.indicated_level_index is not None for feature in fitted.features)
    if is_indicators and not fitted.key.items:
        codes = find_value_codes(frame, fitted.statistics)
        if is_tabulated(fitted, codes):  # otherwise the dense path raises the level policy's error
            return _encode_indicators(fitted, codes)
    single_state = state.select_encoding(fitted)
    chunk_rows = max(thresholds.MAX_DENSE_CELLS // len(fitted.feature_names), 1)
    chunks = list(frame.iter_slices(chunk_rows)) or [frame]
    return sparse.vstack(
        [convert_columns(compute_feature_columns(single_state, chunk), chunk.height) for chunk in chunks]
    )


def _encode_indicators(fitted: FittedEncoding, codes: Array) -> Any:
    """Indicators of the level index, in time that does not depend on the number of features."""
    feature_count = len(fitted.features)
    column_indices = map_codes_to_indicators(fitted).take(codes)
    has_column = column_indices < feature_count
    row_offsets = np.cumulative_sum(has_column, include_initial=True)
    indicators = sparse.csr_array(
        (np.ones(row_offsets[-1]), column_indices[has_column], row_offsets), (len(codes), feature_count)
    )
    if not fitted.level_mapping.can_return_null:
        return indicators
    # Where the level policy returns null, every feature of the row is NaN.
    is_null = fitted.level_mapping.level_indices.take(codes) == RETURN_NULL
    null_rows = sparse.csr_array(np.where(is_null, np.nan, 0.0)[:, None])
    return indicators + null_rows @ sparse.csr_array(np.ones((1, feature_count)))
