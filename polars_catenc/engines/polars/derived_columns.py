"""Feature columns that NumPy computes from value codes or from looked-up values."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from polars_catenc._core import thresholds
from polars_catenc._core.statistics import Array
from polars_catenc._kernels.arrays import gather_array, make_chunk_slices
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._model.fitted_encoding import Feature, FittedEncoding
from polars_catenc.encodings.arguments import NUMPY_DTYPES
from polars_catenc.encodings.base import Positional

# A gather or a comparison is this many times cheaper per row than the work that MIN_PARALLEL_ROWS assumes.
CHEAP_PASS_RATIO = 8


def has_only_indicators(fitted: FittedEncoding) -> bool:
    """Whether `fitted` has features, and each is the non-null indicator of one level."""
    if fitted.level_mapping.can_return_null or not fitted.features:
        return False
    return all(feature.output.indicated_level_index is not None for feature in fitted.features)


def map_codes_to_indicators(fitted: FittedEncoding) -> Array:
    """By value code: the index of the feature that indicates its level, or the feature count if none does."""
    features, level_mapping = fitted.features, fitted.level_mapping
    index_by_level: Array = np.full(level_mapping.level_count + 1, len(features))
    index_by_level[np.array([feature.output.indicated_level_index for feature in features], np.intp)] = range(
        len(features)
    )
    return index_by_level.take(level_mapping.group_indices)


def compute_indicator_columns(fitted: FittedEncoding, codes: Array) -> list[pl.Series]:
    """The features of an encoding that `has_only_indicators`, from the value code of each row."""
    features, level_mapping = fitted.features, fitted.level_mapping
    dtype = NUMPY_DTYPES[type(fitted.dtype)]
    if dtype.itemsize > 1 or level_mapping.level_count > 255:
        return scatter_indicators(fitted, codes, np.arange(len(codes)), len(codes))
    # Comparing bytes writes a column about as fast as the kernel can clear its pages.
    level_indices = gather_array(level_mapping.group_indices.astype(np.uint8), codes)
    indicated_levels = np.array([[feature.output.indicated_level_index] for feature in features], np.uint8)
    outputs = np.empty((len(features), len(codes)), dtype=bool)
    batch_width = max(thresholds.CHUNK_ROWS // max(len(codes), 1), 1)

    def fill_columns(start: int) -> None:
        batch = slice(start, start + batch_width)
        np.equal(level_indices, indicated_levels[batch], out=outputs[batch])

    parallel_map(fill_columns, range(0, len(features), batch_width), len(codes) // CHEAP_PASS_RATIO)
    return _convert_to_columns(features, outputs.view(dtype))


def scatter_indicators(
    fitted: FittedEncoding, codes: Array, row_indices: Array, row_count: int
) -> list[pl.Series]:
    """`compute_indicator_columns` with one write for each of `codes`. A row may have any number of them."""
    features, offset_by_code = fitted.features, map_codes_to_indicators(fitted) * row_count
    # The levels that have no feature write to one extra column.
    outputs = np.zeros((len(features) + 1, row_count), NUMPY_DTYPES[type(fitted.dtype)])

    def fill_chunk(chunk: slice) -> None:
        offsets = offset_by_code.take(codes[chunk])
        offsets += row_indices[chunk]
        outputs.ravel()[offsets] = 1

    parallel_map(fill_chunk, make_chunk_slices(len(codes)), len(codes))
    return _convert_to_columns(features, outputs[:-1])


def compute_formula_columns(
    fitted: FittedEncoding, arrays: Mapping[tuple[FittedEncoding, str], Array], codes: Array
) -> list[pl.Series]:
    """The features of `fitted` that have a formula. `arrays` has each of their inputs for every row."""
    formulas = {feature: formula for feature in fitted.features if (formula := feature.output.derive)}
    row_count = len(codes)
    # One allocation gets huge pages. Page faults on separate columns would cost more than the formulas.
    outputs = np.empty((len(formulas), row_count), NUMPY_DTYPES[type(fitted.dtype)])
    # Gathering a float costs less than the several passes of its formula.
    if (
        fitted.dtype.is_float()
        and not fitted.level_mapping.can_return_null
        and isinstance(fitted.encoding, Positional)
        and 4 * fitted.statistics.code_count < row_count
    ):
        inputs = {name: table.to_numpy() for name, table in fitted.lookup_tables.items()}
        tables = [formula(inputs[feature.value_name]) for feature, formula in formulas.items()]

        def fill_chunk(chunk: slice) -> None:
            indices = codes[chunk].astype(np.intp)
            for output, table in zip(outputs, tables, strict=True):
                output[chunk] = table.take(indices)
    else:

        def fill_chunk(chunk: slice) -> None:
            for output, (feature, formula) in zip(outputs, formulas.items(), strict=True):
                output[chunk] = formula(*[arrays[source][chunk] for source in feature.inputs])

    parallel_map(fill_chunk, make_chunk_slices(row_count), row_count)
    return _convert_to_columns(list(formulas), outputs)


def _convert_to_columns(features: Sequence[Feature], outputs: Array) -> list[pl.Series]:
    """A Series for each row of the two-dimensional `outputs`."""
    row_count = outputs.shape[1]
    if row_count * len(features) > thresholds.CHUNK_ROWS:
        return [pl.Series(feature.name, output) for feature, output in zip(features, outputs, strict=True)]
    values = pl.Series(outputs.ravel())  # a slice costs a third of the Series constructor
    return [
        values.slice(index * row_count, row_count).alias(feature.name)
        for index, feature in enumerate(features)
    ]
