"""Expressions for keys that hold several items in a row."""

import polars as pl

from polars_catenc._core.key_expressions import ItemsExpr, attach_row_check, build_row_check, format_levels
from polars_catenc._core.levels import RAISE_ERROR, describe_missing_value, describe_unseen_value
from polars_catenc._kernels.index import get_key_index
from polars_catenc._model.fitted_encoding import Feature, FittedEncoding
from polars_catenc.engines.polars.key_lookup import build_value_lookup


def look_up_items(fitted: FittedEncoding, items: pl.Expr, value_name: str) -> pl.Expr:
    """The value of each distinct item of each row, as a list of Float64."""
    [index] = get_key_index(fitted.statistics).part_indexes
    value = build_value_lookup(index, pl.element(), fitted.uncast_tables[value_name])
    return items.list.unique(maintain_order=True).list.eval(value)


def reduce_item_values(fitted: FittedEncoding, feature: Feature, values: pl.Expr) -> pl.Expr:
    """The mean, minimum or maximum of `values`. A row with no item gets the default value."""
    reduced: pl.Expr = getattr(values.list, str(feature.output.reduction))()
    default = pl.lit(float(fitted.learned_values[feature.value_name][-1])).fill_nan(None)
    value = reduced.fill_null(default)
    if fitted.encoding.unseen == "null":
        has_null_item = values.list.eval(pl.element().is_null()).list.any().fill_null(False)
        value = pl.when(~has_null_item).then(value)
    return pl.when(values.is_not_null()).then(value) if fitted.encoding.missing == "null" else value


def attach_item_checks(fitted: FittedEncoding, items: pl.Expr) -> pl.Expr:
    """`items`, with checks that fail the query on a row that the level policy rejects."""
    key_type = fitted.statistics.types[0]
    items_text = items.list.eval(format_levels(pl.element(), key_type)).list.join(", ").fill_null("null")
    if fitted.encoding.missing == "error":
        items = attach_row_check(
            items, build_row_check(items.is_null(), describe_missing_value(fitted.statistics))
        )
    is_rejected = fitted.contains_level(ItemsExpr(items, key_type), RAISE_ERROR)
    if fitted.statistical is not None:
        is_rejected &= items.is_not_null()  # a null row has no item that could be unseen
    prefix, suffix = describe_unseen_value(fitted.statistics)
    return attach_row_check(items, build_row_check(is_rejected, prefix + "among '", items_text, "'" + suffix))
