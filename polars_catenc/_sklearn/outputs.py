"""Assembly of `Encoder`'s output: the passthrough columns, followed by the features."""

from collections.abc import Collection, Mapping, Sequence
from itertools import batched
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix, hstack
from sklearn import get_config

from polars_catenc._core import thresholds
from polars_catenc._fitting.name_features import build_feature_names
from polars_catenc._fitting.resolve_recipe import build_encoding_specs
from polars_catenc._model.recipe_spec import list_named_keys
from polars_catenc._sklearn.inputs import is_pandas_frame, read_table
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.engines.inputs import ListNullableColumns
from polars_catenc.engines.polars.sparse import convert_columns, encode_sparse
from polars_catenc.fit import Fit

_NUMERIC_INFERRED_DTYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def build_dense_output(
    fit: Fit | None, table: Any, passthrough_names: list[str], encoded: pl.DataFrame, container: str
) -> Any:
    """Return an array, or the frame type that `container` names.

    scikit-learn's `set_output` would build the frame from an array, which loses the dtypes.
    """
    features = [encoded.get_column(name) for name in fit.feature_names] if fit else []
    list_nullable: ListNullableColumns = fit.state.find_nullable_features if fit else set
    if container == "pandas":
        if not is_pandas_frame(table):
            passthrough = pl.DataFrame(_read_columns(table, passthrough_names) or None, height=encoded.height)
            table = passthrough.to_pandas().reindex(range(encoded.height))
        return read_table(table, ()).assemble_output(passthrough_names, features, list_nullable)
    if container != "polars" and is_pandas_frame(table) and not _are_numeric(table, passthrough_names):
        # Polars cannot represent every pandas value, such as a Period or a column of mixed objects.
        originals = [table[name].astype(object).to_numpy(na_value=np.nan) for name in passthrough_names]
        return np.column_stack([*originals, *map(to_object_array, features)])
    frame = pl.DataFrame([*_read_columns(table, passthrough_names), *features] or None, height=encoded.height)
    if container == "polars":
        return frame
    if not frame.width:
        return np.empty(frame.shape)
    numbers = frame
    if not all(dtype.is_integer() or dtype.is_float() for dtype in frame.dtypes):  # the cast plans a query
        numbers = frame.cast({pl.Boolean: pl.Int8, pl.Null: pl.Float64, pl.selectors.decimal(): pl.Float64})
        if not all(dtype.is_numeric() for dtype in numbers.dtypes):
            return np.column_stack(list(map(to_object_array, frame)))
    if list_nullable():  # the dtype must not depend on whether this batch has a null
        numbers = numbers.cast(pl.Float64)
    return numbers.to_numpy(writable=True)


def build_sparse_output(
    fit: Fit | None,
    table: object,
    passthrough_names: list[str],
    keys: pl.DataFrame,
    holdout_features: Sequence[pl.Series] = (),
) -> Any:
    """Return a CSR matrix. `holdout_features`, if given, replace the statistical encodings' features."""
    batch_width = max(thresholds.MAX_DENSE_CELLS // max(keys.height, 1), 1)
    matrices = [
        convert_columns(_read_columns(table, names), keys.height)
        for names in batched(passthrough_names, batch_width, strict=False)
    ]
    if fit:
        remaining = iter(holdout_features)
        for fitted in fit.state.fitted_encodings:
            if holdout_features and fitted.statistical:
                matrices.append(convert_columns([next(remaining) for _ in fitted.feature_names], keys.height))
            elif fitted.feature_names:
                matrices.append(encode_sparse(fit.state, fitted, keys))
    result = hstack(matrices or [convert_columns([], keys.height)], format="csr")
    return result if get_config()["sparse_interface"] == "sparray" else csr_matrix(result)


def rename_features(fit: Fit, renames: Mapping[str, str]) -> list[str]:
    """Return the feature names that `fit` would have if its source columns had been renamed."""
    encodings = []
    for encoding in fit.recipe.encode:
        keys = [[renames[name] for name in key] for key in list_named_keys(encoding)]
        changes: dict[str, Any] = {"columns": keys}
        if isinstance(encoding, Statistical) and (target := encoding.own_target) is not None:
            changes["target"] = renames.get(target, target)
        encodings.append(encoding.with_options(**changes))
    # `model_copy` skips validation: a new name may equal the name that was generated for `y`.
    specs = build_encoding_specs(fit.recipe.model_copy(update={"encode": encodings}))
    return [name for names in build_feature_names(specs, list(fit.state.fitted_encodings)) for name in names]


def _read_columns(table: object, names: Collection[str]) -> list[pl.Series]:
    """Return passthrough columns. `read_table` would convert a Polars column of UUID objects to strings."""
    if not names:
        return []
    frame = table if isinstance(table, pl.DataFrame) else read_table(table, set(names)).frame
    return list(map(frame.get_column, names))


def _are_numeric(table: Any, names: list[str]) -> bool:
    """Return whether these pandas columns, including object and categorical ones, are numeric or Boolean."""
    from pandas.api.types import infer_dtype

    dtypes = dict(zip(table.columns, table.dtypes, strict=True)) if names else {}
    other_names = (name for name in names if dtypes[name].kind not in "biuf")
    return all(infer_dtype(np.asarray(table[name])) in _NUMERIC_INFERRED_DTYPES for name in other_names)


def to_object_array(series: pl.Series) -> Any:
    """Null becomes NaN."""
    return np.fromiter(
        (np.nan if value is None else value for value in series.to_list()), object, len(series)
    )
