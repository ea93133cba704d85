"""`Ordinal`, `RareLabel` and `Impute` for all groups at once."""

import polars as pl

from polars_catenc._expressions.group_levels import GroupLevels
from polars_catenc._kernels.arrays import gather_series
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.encodings import Ordinal, RareLabel
from polars_catenc.encodings.base import Encoding


def encode_labels(encoding: Encoding, unpooled: FittedEncoding, levels: GroupLevels) -> pl.Series:
    """Return the feature of each row. `unpooled` is `encoding` without pooling, fitted on all rows."""
    if isinstance(encoding, Ordinal):
        return _encode_ordinals(encoding, levels)
    value_codes = unpooled.level_mapping.level_codes[: levels.value_count]
    values = gather_series(unpooled.uncast_tables["value"], value_codes)
    other = encoding.other if isinstance(encoding, RareLabel) else None
    # In slot order: *other*, missing, the default value and null.
    table = pl.concat([values, pl.Series([other, None, other, None], dtype=values.dtype)], rechunk=True)
    return gather_series(table, levels.slots)


def _encode_ordinals(encoding: Ordinal, levels: GroupLevels) -> pl.Series:
    ranks = levels.rank_by_frequency() if encoding.sorts_by_frequency else levels.rank_cells()
    ordinals = pl.Series(ranks.take(levels.cells.ids) + encoding.start)
    # Without declared levels, only a null under missing="null" has no level.
    if encoding.missing != "null":
        return ordinals
    return ordinals.set(pl.Series(~levels.is_level.take(levels.cells.ids)), None)
