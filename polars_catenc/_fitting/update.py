"""Adds a batch of rows to a fit, preserving its value codes, level indices and feature names."""

from dataclasses import replace

from polars_catenc._fitting.aggregate import aggregate_rows, read_source_snapshot
from polars_catenc._fitting.choose_levels import extend_levels
from polars_catenc._fitting.evaluate import evaluate_encodings
from polars_catenc._fitting.fingerprints import compute_fingerprint, describe_batch, is_distinctive
from polars_catenc._fitting.resolve_recipe import build_encoding_specs
from polars_catenc._fitting.resolve_target import check_target_dtypes
from polars_catenc._model.batch import Batch
from polars_catenc._model.fit_state import FitState, require_columns
from polars_catenc.engines.protocol import Source
from polars_catenc.errors import DataError, RecipeError, UnsupportedError


def update_state(
    state: FitState, source: Source, label: str, allow_duplicate: bool = False
) -> FitState | None:
    """A new state that includes the rows of `source`, or None if `state` has them under the same `label`."""
    _check_update(state, source, label)
    recipe_specs = zip(build_encoding_specs(state.recipe), state.fitted_encodings, strict=True)
    specs = [replace(spec, key=fitted.key) for spec, fitted in recipe_specs]
    target_specs = {target: part.target_spec for target, part in state.split_by_target().items()}
    empty_message = f"The batch {label!r} has no rows."
    with read_source_snapshot(source):
        aggregates, target_specs = aggregate_rows(state.recipe, specs, source, target_specs, empty_message)

    batch_statistics = [aggregates.statistics[key] for key in state.statistics]
    batch = compute_fingerprint(label, aggregates.row_count, batch_statistics)
    if _is_retry(state, batch):
        return None
    if not state.batches:
        first_batch = compute_fingerprint("", state.row_count, state.statistics.values())
        state = replace(state, first_batch=first_batch)
    if not allow_duplicate and is_distinctive(batch_statistics):
        _reject_duplicate_rows(state, batch)

    statistics = {
        key: fitted.add_batch(aggregates.statistics[key])[0] for key, fitted in state.statistics.items()
    }
    with_levels = extend_levels(specs, state.fitted_encodings, statistics, target_specs)
    return replace(
        state,
        fitted_encodings=evaluate_encodings(specs, with_levels, source),
        row_count=state.row_count + aggregates.row_count,
        batches=(*state.batches, batch),
    )


def _check_update(state: FitState, source: Source, label: object) -> None:
    state.require_frozen_values("update")
    if state.snapshot is not None:
        raise RecipeError("A snapshot cannot be updated. Take a new snapshot of its parent.")
    if not isinstance(label, str) or not label:
        raise RecipeError(
            'An update needs a label for its batch, such as batch="2026-01", so that a retry adds nothing.'
        )
    for encoding in state.recipe.encode:
        if not encoding.updatable:
            raise UnsupportedError(
                f"{encoding.class_name} cannot be updated, since new rows would change the meaning of its "
                "values. Fit again."
            )
    require_columns(state.source_columns, source.schema)
    for target_spec in state.target_specs:
        require_columns(target_spec.columns, source.schema)
        check_target_dtypes(target_spec, source)


def _is_retry(state: FitState, batch: Batch) -> bool:
    """Whether `state` already includes `batch`. Raises if it has the same label with different rows."""
    previous = next((previous for previous in state.batches if previous.label == batch.label), None)
    if previous is not None and not previous.matches(batch):
        raise DataError(
            f"The fit has seen the batch {batch.label!r} with other rows. "
            "Give new rows a new label, or fit again."
        )
    return previous is not None


def _reject_duplicate_rows(state: FitState, batch: Batch) -> None:
    for previous in state.fingerprints:
        if previous.holds_same_rows(batch):
            raise DataError(
                f"The batch {batch.label!r} has the same rows as {describe_batch(previous)}, which the fit "
                "has already counted. If they are new rows with equal statistics, pass allow_duplicate=True."
            )
