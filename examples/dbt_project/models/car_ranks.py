"""A Python model has the whole catalogue. It learns afresh on every run."""

import polars_catenc as catenc


def model(dbt, session):
    dbt.config(materialized="table")
    recipe = catenc.Recipe(
        catenc.TargetRank("make"),
        catenc.Quantile("body_style"),
        target="price",
        holdout=catenc.Folds(key="id"),
    )
    _, features = recipe.fit_transform(dbt.ref("cars_train").pl())
    return features
