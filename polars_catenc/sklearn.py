"""A recipe as a scikit-learn transformer."""

import warnings
from collections.abc import Collection, Iterable
from typing import Any, Literal, Self, cast

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from polars_catenc._fitting.training_rows import reject_training_rows
from polars_catenc._model.fit_state import FitState, require_columns
from polars_catenc._sklearn.types import FeatureMatrix, MatrixLike, VectorLike
from polars_catenc._suggest import NoColumnsError, suggest
from polars_catenc.encodings.statistical import Statistical
from polars_catenc.errors import LeakageWarning, RecipeError, UnsupportedError, require_extra
from polars_catenc.fit import Fit
from polars_catenc.recipe import Recipe

with require_extra("sklearn"):
    from sklearn import get_config
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data

    from polars_catenc._sklearn import automatic, inputs, inverse, outputs, parameters, training
    from polars_catenc._sklearn.errors import InputError, translate_to_input_errors

__all__ = ["Encoder", "InputError"]


class Encoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that encodes categorical columns with a recipe.

    `fit_transform` applies the recipe's holdout and `transform` does not, so train a model on the output of
    `fit_transform`. The columns of an array are named x0, x1 and so on.

    The output starts with the passthrough columns, which are those that no encoding reads, and ends with the
    features. The target, weight and holdout columns are removed. The exception is a column of `X` that an
    encoding names in its own `target=` option and that `y` does not provide.

    Args:
        recipe: The encodings to fit, with `y` as their target, or "auto" to run `suggest` at each fit.
            No encoding may have `window` or `half_life`.
        remainder: "passthrough" keeps the columns that no encoding reads, and "drop" removes them.
        sparse: Whether to return a SciPy CSR matrix.

    Attributes:
        fit_: The `Fit`, or None if the recipe selects no column. `fit_.recipe` is the recipe that was fitted.
        passed_: The names of the passthrough columns.
        n_features_in_: The number of columns of `X` at fit.
        feature_names_in_: The column names of `X` at fit, if it had string names.

    Examples:
        >>> import polars as pl
        >>> import polars_catenc as catenc
        >>> from sklearn.linear_model import LogisticRegression
        >>> from sklearn.pipeline import make_pipeline
        >>> from polars_catenc.sklearn import Encoder
        >>> pipeline = make_pipeline(Encoder(catenc.Recipe(catenc.OneHot("wood"))), LogisticRegression())
        >>> X = pl.DataFrame({"wood": ["oak", "elm", "oak", "elm"]})
        >>> pipeline.fit(X, [1, 0, 1, 0]).predict(pl.DataFrame({"wood": ["elm", "oak"]})).tolist()
        [0, 1]
    """

    fit_: Fit | None
    # Class-level defaults, because a pickle from release 0.1.0 lacks these attributes.
    _column_labels: list[Any] | None = None  # of a pandas frame whose labels are not strings
    _checks_training_rows = False
    _feature_targets: Collection[str] = ()

    def __init__(
        self,
        recipe: Recipe | Literal["auto"],
        remainder: Literal["passthrough", "drop"] = "passthrough",
        sparse: bool = False,
    ) -> None:
        self.recipe = recipe
        self.remainder = remainder
        self.sparse = sparse

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        supervised = self.recipe.supervised_encodings if isinstance(self.recipe, Recipe) else []
        tags.target_tags.required = any(encoding.own_target is None for encoding in supervised)
        tags.transformer_tags.preserves_dtype = []
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name.

        Args:
            deep: Whether to include each encoding's options, as `recipe__<encoding name>__<option>`.

        Returns:
            The value of each parameter.

        Examples:
            >>> import polars_catenc as catenc
            >>> from polars_catenc.sklearn import Encoder
            >>> Encoder(catenc.Recipe(catenc.Target("wood"))).get_params()["recipe__wood_target__smoothing"]
            5.0
        """
        values: dict[str, Any] = super().get_params(deep=False)
        if deep and isinstance(self.recipe, Recipe):
            values |= parameters.list_nested_parameters(self.recipe)
        return values

    @translate_to_input_errors()
    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested one replaces `recipe` with a changed copy.

        Args:
            **params: The new values. `recipe__<name>__<option>` sets an option of the encoding with that
                name, such as "wood_target", or of all encodings with that method, such as "target".

        Returns:
            This encoder.

        Raises:
            InputError: A parameter is unknown, or an option is invalid.

        Examples:
            >>> import polars_catenc as catenc
            >>> from polars_catenc.sklearn import Encoder
            >>> encoder = Encoder(catenc.Recipe(catenc.Target(["wood", "shop"])))
            >>> encoder.set_params(recipe__shop_target__smoothing=20).recipe.encode
            (Target(columns=('wood',)), Target(columns=('shop',), smoothing=20.0))
        """
        nested = {
            name: params.pop(name) for name in list(params) if name.startswith(parameters.PARAMETER_PREFIX)
        }
        super().set_params(**params)
        if nested:
            if not isinstance(self.recipe, Recipe):
                raise RecipeError(f"{next(iter(nested))!r} needs a Recipe, but recipe={self.recipe!r}.")
            self.recipe = parameters.apply_nested_parameters(self.recipe, nested)
        return self

    @translate_to_input_errors()
    def fit(
        self, X: MatrixLike, y: VectorLike | MatrixLike | None = None, sample_weight: VectorLike | None = None
    ) -> Self:
        """Fit the recipe on `X` and `y`.

        Args:
            X: A Polars or pandas DataFrame, an Arrow table, or a two-dimensional array or list.
            y: The target. Supervised encodings require it, unless `X` has the recipe's target column.
                For several targets, a frame with their names, or an array with them in recipe order.
            sample_weight: A weight for each row, for supervised encodings.

        Returns:
            This encoder.

        Raises:
            InputError: The data or a parameter is invalid.

        Examples:
            >>> import polars_catenc as catenc
            >>> from polars_catenc.sklearn import Encoder
            >>> encoder = Encoder(catenc.Recipe(catenc.Target())).fit([["oak"], ["elm"]], [1.5, 2.5])
            >>> encoder.fit_.feature_names
            ['x0_target']
        """
        data = self._prepare_training_data(self._convert_input(X, reset=True), y, sample_weight)
        # Only `fit` enables the check: a `Pipeline` calls `fit_transform`, then may predict the same rows.
        self._store_fit(data.recipe.fit(data.rows) if data.recipe else None, data, checks_training_rows=True)
        return self

    @translate_to_input_errors()
    def fit_transform(
        self, X: MatrixLike, y: VectorLike | MatrixLike | None = None, sample_weight: VectorLike | None = None
    ) -> FeatureMatrix:
        """Fit the recipe, and encode `X` under its holdout, so that no row's features use its own target.

        Args:
            X: A Polars or pandas DataFrame, an Arrow table, or a two-dimensional array or list.
            y: The target. Supervised encodings require it, unless `X` has the recipe's target column.
                For several targets, a frame with their names, or an array with them in recipe order.
            sample_weight: A weight for each row, for supervised encodings.

        Returns:
            An array, a CSR matrix if `sparse` is true, or the frame type chosen with `set_output`.

        Raises:
            InputError: The data or a parameter is invalid.

        Examples:
            >>> import polars_catenc as catenc
            >>> from polars_catenc.sklearn import Encoder
            >>> recipe = catenc.Recipe(catenc.Target("x0"), holdout=catenc.Folds(column="x1"))
            >>> Encoder(recipe).fit_transform([["oak", 0], ["oak", 1]], [1.0, 3.0]).tolist()
            [[3.0], [1.0]]
        """
        table = self._convert_input(X, reset=True)
        data = self._prepare_training_data(table, y, sample_weight)
        recipe, rows = data.recipe, data.rows
        if not self.sparse:
            fit, encoded = recipe.fit_transform(rows) if recipe else (None, rows.frame)
            self._store_fit(fit, data)
            return self._build_dense_output(table, encoded)

        self._store_fit(recipe.fit(rows) if recipe else None, data)
        holdout_features = []
        # Only statistical encodings depend on the holdout. They have few columns, so they are computed dense.
        if recipe and (statistical := [item for item in recipe.encode if isinstance(item, Statistical)]):
            fit, encoded = recipe.with_options(encode=statistical).fit_transform(rows)
            holdout_features = [encoded.get_column(name) for name in fit.feature_names]
        return outputs.build_sparse_output(self.fit_, table, self.passed_, rows.frame, holdout_features)

    @translate_to_input_errors()
    def transform(self, X: MatrixLike) -> FeatureMatrix:
        """Encode new rows with the statistics of all training rows.

        Args:
            X: Rows with the columns that `fit` saw. A frame's columns are matched by name.

        Returns:
            An array, a CSR matrix if `sparse` is true, or the frame type chosen with `set_output`.

        Raises:
            NotFittedError: The encoder has not been fitted.
            InputError: `X` is invalid, or, after a supervised `fit`, is the training set with its target.

        Warns:
            LeakageWarning: After a supervised `fit`, `X` has the level counts of the training rows.

        Examples:
            >>> import polars_catenc as catenc
            >>> from polars_catenc.sklearn import Encoder
            >>> encoder = Encoder(catenc.Recipe(catenc.Ordinal())).fit([["oak"], ["elm"]])
            >>> encoder.transform([["oak"], ["fir"]]).tolist()
            [[1], [-1]]
        """
        check_is_fitted(self)
        fit, table = self.fit_, self._convert_input(X, reset=False)
        source_columns = self._get_source_columns()
        rows = inputs.read_table(table, source_columns, fit.state if fit else None)
        require_columns([*source_columns, *self.passed_], rows.columns)
        keys = inputs.select_frame(rows, source_columns)
        if fit and self._checks_training_rows:
            self._check_training_rows(fit.state, table, keys)
        if self.sparse:
            return outputs.build_sparse_output(fit, table, self.passed_, keys)
        return self._build_dense_output(table, fit.transform(keys, in_sample=True) if fit else keys)

    @translate_to_input_errors()
    def inverse_transform(self, X: FeatureMatrix | MatrixLike) -> MatrixLike:
        """Recover the input columns from the output, as `Fit.inverse_transform` does.

        Args:
            X: Rows with the output columns. A frame's columns are matched by name.

        Returns:
            The columns that `fit` saw, in the same type of frame as `X`, or else as an array of objects.
            Pooled and unseen values are null, and so is a column that has no invertible encoding and does
            not pass through. In an array, null is NaN.

        Raises:
            NotFittedError: The encoder has not been fitted.
            InputError: No encoding is invertible, `X` has other columns, or a row's features encode no level.

        Examples:
            >>> import polars_catenc as catenc
            >>> from polars_catenc.sklearn import Encoder
            >>> encoder = Encoder(catenc.Recipe(catenc.OneHot())).fit([["oak", 1.5], ["elm", 2.5]])
            >>> encoder.inverse_transform([[3.5, 0, 1]]).tolist()
            [['oak', 3.5]]
        """
        check_is_fitted(self)
        restored: Any = inverse.restore_input(self.fit_, X, self.passed_, self._get_input_names())
        if self._column_labels is not None and inputs.is_pandas_frame(restored):
            restored.columns = self._column_labels
        return cast("MatrixLike", restored)

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> NDArray[np.object_]:
        """Return the names of the output columns.

        Args:
            input_features: Names for the input columns. They must equal `feature_names_in_` if that is set.

        Returns:
            The names of the passthrough columns, then those of the features.

        Raises:
            NotFittedError: The encoder has not been fitted.
            ValueError: `input_features` does not match the columns at fit.

        Examples:
            >>> import polars_catenc as catenc
            >>> from polars_catenc.sklearn import Encoder
            >>> encoder = Encoder(catenc.Recipe(catenc.OneHot())).fit([["oak", 1.5], ["elm", 2.5]])
            >>> encoder.get_feature_names_out(["wood", "width"]).tolist()
            ['width', 'wood_elm', 'wood_oak']
        """
        check_is_fitted(self)
        names = self._get_input_names()
        new_names = names if input_features is None else list(input_features)
        if len(new_names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if new_names != list(getattr(self, "feature_names_in_", new_names)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        renames = dict(zip(names, map(str, new_names), strict=True))
        output_names = [renames[name] for name in self.passed_]
        if fit := self.fit_:
            output_names += fit.feature_names if new_names == names else outputs.rename_features(fit, renames)
        return np.array(output_names, dtype=object)

    def _get_input_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{index}" for index in range(self.n_features_in_))))

    def _get_source_columns(self) -> Collection[str]:
        return self.fit_.state.source_columns if self.fit_ else ()

    def _convert_input(self, X: Any, reset: bool) -> Any:
        """Return `X` as a table with string column names. `reset` records its columns, as at fit."""
        if isinstance(X, pl.LazyFrame):
            raise UnsupportedError(
                "scikit-learn needs the rows in memory. Call .collect(), or use the recipe itself."
            )
        is_pandas = inputs.is_pandas_frame(X)
        has_other_labels = is_pandas and not all(isinstance(name, str) for name in X.columns)
        if reset:
            self._column_labels = list(X.columns) if has_other_labels else None
        if has_other_labels:
            if self._column_labels is not None and self._column_labels != list(X.columns):
                labels = dict(zip(self._get_input_names(), self._column_labels, strict=True))
                return inputs.select_by_label(X, labels, {*self.passed_, *self._get_source_columns()})
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X.set_axis(self._get_input_names(), axis=1)
        if isinstance(X, pl.DataFrame | pa.Table) or is_pandas:
            if reset:
                names = X.column_names if isinstance(X, pa.Table) else X.columns
                self.feature_names_in_ = np.array(names, dtype=object)
                self.n_features_in_ = len(self.feature_names_in_)
            return X
        # NumPy would convert the numbers in a list of mixed rows to strings.
        array = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
        validate_data(self, array, reset=reset, skip_check_array=True)
        return inputs.convert_array(array, self._get_input_names())

    def _prepare_training_data(
        self, table: object, y: object, sample_weight: object
    ) -> training.TrainingData:
        if self.remainder not in ("passthrough", "drop"):
            raise RecipeError(f'remainder= cannot be {self.remainder!r}. Choose "passthrough" or "drop".')
        if not isinstance(self.recipe, str) or self.recipe != "auto":
            return training.prepare_training_data(self.recipe, table, y, sample_weight)
        rows, options = automatic.build_suggest_arguments(table, y, sample_weight)
        try:
            recipe = suggest(rows, **options).with_options(weight=None)  # `sample_weight` sets it again
        except NoColumnsError:
            return training.TrainingData(None, inputs.read_table(table, ()))
        return training.prepare_training_data(recipe, table, y, sample_weight)

    def _store_fit(
        self, fit: Fit | None, data: training.TrainingData, checks_training_rows: bool = False
    ) -> None:
        recipe = fit.state.recipe if fit else self.recipe
        excluded = set()
        if not isinstance(recipe, str):
            excluded = set(recipe.training_only_columns).difference(data.feature_targets).union(recipe.drop)
            if fit and not recipe.keep_source:
                excluded.update(fit.state.source_columns)
        candidates = self._get_input_names() if self.remainder == "passthrough" else []
        names = [name for name in candidates if name not in excluded]
        self.passed_ = fit.state.check_name_collisions(names) if fit else names
        self.fit_, self._checks_training_rows = fit, checks_training_rows
        self._feature_targets = data.feature_targets

    def _check_training_rows(self, state: FitState, table: object, keys: pl.DataFrame) -> None:
        state = training.select_label_encodings(state, self._feature_targets)
        if training.matches_training_counts(state, keys):
            reject_training_rows(state, table, keys.height)
            # Without a target column this cannot raise: scikit-learn requires `fit(X, y).transform(X)`.
            warnings.warn(
                "X has the level counts of the training rows. If it is those rows, each row's features "
                "include its own target. Use fit_transform for training rows.",
                LeakageWarning,
                stacklevel=5,
            )

    def _build_dense_output(self, table: object, encoded: pl.DataFrame) -> FeatureMatrix:
        output_config = getattr(self, "_sklearn_output_config", {})
        container = output_config.get("transform", get_config()["transform_output"])
        return outputs.build_dense_output(self.fit_, table, self.passed_, encoded, container)
