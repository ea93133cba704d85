"""The values of training rows under their holdouts."""

import numpy as np
import polars as pl

from polars_catenc._core.statistics import FIRST_VALUE_CODE, NULL_CODE, Array
from polars_catenc._kernels.index import ValueIndex
from polars_catenc._kernels.lazy_mapping import LazyMapping
from polars_catenc._kernels.threads import parallel_map
from polars_catenc._model.evaluation import list_sum_names
from polars_catenc._model.fit_state import FitState
from polars_catenc._model.fitted_encoding import FittedEncoding
from polars_catenc.engines.polars.aggregate import PolarsSource
from polars_catenc.engines.polars.folds import generate_fold_tables
from polars_catenc.engines.polars.history import compute_past_columns
from polars_catenc.engines.polars.holdout_strategies import STRATEGIES
from polars_catenc.engines.polars.key_lookup import build_value_lookup
from polars_catenc.engines.polars.lookup import FoldTables
from polars_catenc.holdouts import Past


def compute_holdout_columns(
    state: FitState, source: PolarsSource
) -> dict[FittedEncoding, dict[str, pl.Series]]:
    """For a DataFrame: the values of each row, for every fitted encoding that has a holdout."""
    # High-cardinality keys take longest, so they start first.
    scheduled = sorted(state.holdouts.items(), key=lambda item: -item[0].statistics.code_count)
    holdouts = {fitted: holdout for fitted, holdout in scheduled if not isinstance(holdout, Past)}
    strategies = {holdout: STRATEGIES[type(holdout)](source, holdout) for holdout in set(holdouts.values())}
    columns = parallel_map(
        lambda fitted: strategies[holdouts[fitted]].compute_values(fitted), holdouts, source.frame.height
    )
    return dict(zip(holdouts, columns, strict=True)) | compute_past_columns(state, source)


def compute_holdout_tables(state: FitState, source: PolarsSource) -> FoldTables | None:
    """For a LazyFrame: the out-of-fold tables, or None if there were too many folds to keep their sums."""
    if source.fold is None or any(fitted.key not in source.fold_sums for fitted in state.holdouts):
        return None
    # Rows without a target have a null fold label, and get the last fold.
    labels = source.fold_encoder.values[1:]
    label_index = ValueIndex(labels.drop_nulls())
    unlabelled_code = FIRST_VALUE_CODE + len(labels) - 1
    label_codes = label_index.find_codes(labels)
    fold_ids = np.where(label_codes == NULL_CODE, unlabelled_code, label_codes) - FIRST_VALUE_CODE

    def build_tables(fitted: FittedEncoding) -> dict[str, pl.Series]:
        assert fitted.statistical is not None
        group_codes, running_sums = source.fold_sums[fitted.key]

        def sum_by_cell(name: str) -> Array:
            cell_sums = np.zeros((len(labels), fitted.statistics.code_count))
            for fold_id, sums in zip(fold_ids, running_sums.get_fold_sums(name).T, strict=True):
                cell_sums[fold_id] = np.bincount(group_codes, sums, fitted.statistics.code_count)
            return cell_sums

        names = list_sum_names(fitted.statistical, fitted.target_spec)
        return dict(generate_fold_tables(fitted, LazyMapping(names, sum_by_cell)))

    tables = {fitted: build_tables(fitted) for fitted in state.holdouts}
    fold_code = build_value_lookup(label_index, source.fold)
    if labels.has_nulls():
        fold_code = fold_code.replace(NULL_CODE, unlabelled_code)
    return FoldTables(fold_code, tables)
