"""The recipe: which encodings to fit, against which target, under which holdout."""

import io
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Self, cast, overload

import polars as pl

from polars_catenc._core import limits
from polars_catenc._core.data_types import Data, ExternalData
from polars_catenc._core.keys import Level
from polars_catenc._core.object_storage import open_for_reading
from polars_catenc._core.options import Options
from polars_catenc._fitting.pipeline import fit_recipe
from polars_catenc._fitting.resolve_recipe import resolve_columns
from polars_catenc._fitting.resolve_target import resolve_target_classes
from polars_catenc._fitting.transform import fit_transform_input
from polars_catenc._model.recipe_spec import RecipeSpec
from polars_catenc._serialization import reader, recipe_toml
from polars_catenc.csv_options import CsvOptions
from polars_catenc.encodings.base import Encoding
from polars_catenc.engines.inputs import InMemoryInput, Input, create_source, get_declared_schema, wrap_input
from polars_catenc.errors import LeakageWarning, RecipeError, StorageError
from polars_catenc.fit import Fit
from polars_catenc.holdouts import Folds, Past


def _forward_arguments[Init: Callable[..., None]](declaration: Init) -> Init:
    """Implement `Recipe.__init__` under the signature of `declaration`.

    Only the options that the caller passed may reach pydantic: an explicit `holdout` differs from the
    default one, an unknown option raises `RecipeError`, and recipe files pass the encodings as `encode`.
    """

    @wraps(declaration)
    def __init__(self: RecipeSpec, /, *encodings: Encoding, **options: Any) -> None:
        if encodings or "encode" not in options:
            options["encode"] = encodings
        Options.__init__(self, **options)

    return cast(Init, __init__)


class Recipe(RecipeSpec):
    """An immutable list of encodings, with the target and the holdout that they share.

    A recipe holds options and no data. `fit` learns from rows and returns a `Fit`, which encodes new rows.
    `fit_transform` also encodes the training rows, and applies the holdout so that no feature is computed
    from the target of its own row.

    Args:
        *encodings: The encodings, in the order of their features. Each reads source columns, never the
            output of another.
        target: The column that supervised encodings, such as `Target` and `WOE`, learn from.
        positive: The target value that counts as 1. Every other value counts as 0.
        classes: The values of a multiclass target. Each gets its own features.
        weight: A column of non-negative row weights, for the supervised statistics.
        holdout: The rule that selects the rows whose targets a training row may use: `Folds` for the rows
            of other folds, or `Past` for earlier rows. None uses every row, which leaks the target. Omit it
            with `LeaveOneOut` and `CatBoost`, which have their own rules.
        keep_source: Whether the output keeps the encoded columns.
        drop: Columns to omit from the output.
        csv: How the `catenc` commands read delimited text.
        note: A comment that `to_toml` writes at the top of the file.

    Raises:
        RecipeError: If an option is unknown or invalid, or options conflict.
        LeakageError: If a supervised encoding reads the target column as its key.

    Examples:
        >>> train = pl.DataFrame({"wood": ["elm", "elm", "oak", "oak"], "price": [1, 3, 5, 7]})
        >>> recipe = catenc.Recipe(catenc.Target("wood"), catenc.OneHot("wood"), target="price")
        >>> recipe.fit(train).feature_names
        ['wood_target', 'wood_elm', 'wood_oak']
    """

    @_forward_arguments
    def __init__(
        self,
        *encodings: Encoding,
        target: str | None = None,
        positive: Level | None = None,
        classes: Sequence[Level] | None = None,
        weight: str | None = None,
        holdout: Folds | Past | None = Folds(),  # noqa: B008
        keep_source: bool = False,
        drop: str | Sequence[str] = (),
        csv: CsvOptions = CsvOptions(),  # noqa: B008
        note: str | None = None,
    ) -> None:
        """Validate the options, which the class docstring describes."""

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[dict[str, Any]]]:
        """Pickle the structure of the recipe file, which does not depend on this package's internals."""
        table = self.model_copy(update={"encode": ()}).to_dict()
        table["encode"] = [_serialize_for_pickle(encoding) for encoding in self.encode]
        return type(self).from_dict, (table,)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> Self:
        """Build a recipe from the structure of a recipe file.

        Args:
            table: The recipe's options, and under "encode" a list of dicts. Each has a "method", which is
                the encoding's class name in snake case, and that encoding's options.

        Returns:
            The validated recipe.

        Raises:
            RecipeError: If `table` is not a valid recipe.

        Examples:
            >>> catenc.Recipe.from_dict({"encode": [{"method": "one_hot", "columns": ["wood"]}]})
            Recipe(encode=(OneHot(columns=('wood',)),))
        """
        if not isinstance(table, Mapping):
            raise RecipeError(f"A recipe is a dict with an 'encode' list, not a {type(table).__name__}.")
        recipe_toml.check_depth(table)
        return cls(**{str(name): value for name, value in table.items()})

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """Read a recipe file.

        Args:
            path: A TOML file in UTF-8: a local path, or an `s3://`, `gs://` or `az://` URL.

        Returns:
            The validated recipe.

        Raises:
            StorageError: If the file cannot be read.
            RecipeError: If the file is not a valid recipe.

        Examples:
            >>> from pathlib import Path
            >>> _ = Path("recipe.toml").write_text('encode = [{ method = "count", columns = ["wood"] }]')
            >>> catenc.Recipe.from_toml("recipe.toml")
            Recipe(encode=(Count(columns=('wood',)),))
        """
        origin = f"The recipe {os.fspath(path)[:200]!r}"
        try:
            with io.TextIOWrapper(open_for_reading(path), encoding="utf-8-sig") as file:
                text = file.read(limits.MAX_RECIPE_BYTES + 1)
        except UnicodeDecodeError:
            raise RecipeError(f"{origin} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
        except (OSError, ValueError) as error:
            raise StorageError(f"{origin} cannot be read: {getattr(error, 'strerror', error)}.") from error
        if len(text) > limits.MAX_RECIPE_BYTES:
            raise RecipeError(
                f"{origin} is past the limit of {limits.MAX_RECIPE_BYTES:,} bytes. Is it the data?"
            )
        return cls.from_dict(recipe_toml.parse_toml(text, origin))

    def to_dict(self) -> dict[str, Any]:
        """Return the structure of the recipe file, without the options that have their default values.

        Returns:
            A new dict that `from_dict` accepts.

        Raises:
            RecipeError: If an encoding's columns are a Polars selector.

        Examples:
            >>> catenc.Recipe(catenc.Count("wood", min_count=5)).to_dict()
            {'encode': [{'method': 'count', 'min_count': 5, 'columns': ['wood']}]}
        """
        return recipe_toml.serialize_recipe(self)

    def to_toml(self) -> str:
        """Return the text of the recipe file, with each `note` as a comment.

        Returns:
            TOML text that `from_toml` can read from a file.

        Raises:
            RecipeError: If an encoding's columns are a Polars selector.

        Examples:
            >>> print(catenc.Recipe(catenc.Count("wood", note="high cardinality")).to_toml(), end="")
            # high cardinality
            [[encode]]
            method = "count"
            columns = ["wood"]
        """
        return recipe_toml.format_recipe_toml(self)

    def fit(self, data: Data) -> Fit:
        """Learn the encodings from every row of `data`.

        A LazyFrame is streamed. Rows in an SQL engine are aggregated there. To encode the training rows
        too, use `fit_transform`.

        Args:
            data: A Polars DataFrame or LazyFrame, a pandas DataFrame, an Arrow table, a DuckDB relation,
                a Spark DataFrame or a `PostgresTable`.

        Returns:
            The fit, which encodes new rows.

        Raises:
            SchemaError: If a column is missing or has an unsupported type.
            RecipeError: If an option does not suit the data.
            DataError: If a key, target or weight is invalid, or there are too few labelled rows.
            UnsupportedError: If the fit exceeds a limit, or the data's engine cannot compute an encoding.

        Examples:
            >>> fit = catenc.Recipe(catenc.Count("wood")).fit(pl.DataFrame({"wood": ["oak", "oak"]}))
            >>> fit.transform_row({"wood": "oak"})
            {'wood_count': 2}
        """
        recipe, rows = self._resolve_input(data)
        columns = rows.columns if isinstance(rows, InMemoryInput) else None
        return Fit(fit_recipe(recipe, create_source(rows), columns), training_data=data)

    @overload
    def fit_transform(
        self, data: pl.DataFrame, *, stable_order: bool = False
    ) -> tuple[Fit, pl.DataFrame]: ...
    @overload
    def fit_transform(
        self, data: pl.LazyFrame, *, stable_order: bool = False
    ) -> tuple[Fit, pl.LazyFrame]: ...
    @overload
    def fit_transform[Frame: ExternalData](
        self, data: Frame, *, stable_order: bool = False
    ) -> tuple[Fit, Frame]: ...
    def fit_transform(self, data: Data, *, stable_order: bool = False) -> tuple[Fit, Data]:
        """Fit on `data`, and encode its rows under the holdout, so that no feature leaks its row's target.

        Args:
            data: A Polars DataFrame or LazyFrame, a pandas DataFrame, an Arrow table, a DuckDB relation,
                a Spark DataFrame or a `PostgresTable`.
            stable_order: Whether a LazyFrame gives its rows in the same order on every run, as a file scan
                does. If it is false, the LazyFrame is collected once, unless the folds have a `key` or a
                `column`.

        Returns:
            The fit, and the rows with their features, in the same type as `data`.

        Raises:
            SchemaError: If a column is missing or has an unsupported type.
            RecipeError: If an option does not suit the data.
            DataError: If a key, target or weight is invalid, or there are too few labelled rows.
            UnsupportedError: If the fit exceeds a limit, or the data's engine cannot compute an encoding.

        Warns:
            LeakageWarning: If a model could recover the target from an encoding's features.

        Examples:
            >>> train = pl.DataFrame({"wood": "oak", "price": [1, 3, 5, 7], "fold": [0, 0, 1, 1]})
            >>> holdout = catenc.Folds(column="fold")
            >>> recipe = catenc.Recipe(catenc.Target("wood"), target="price", holdout=holdout)
            >>> fit, features = recipe.fit_transform(train)
            >>> features["wood_target"].to_list()
            [6.0, 6.0, 2.0, 2.0]
        """
        recipe, rows = self._resolve_input(data)
        state, features = fit_transform_input(recipe, rows, stable_order)
        messages = dict.fromkeys(encoding.leakage_warning for encoding in recipe.supervised_encodings)
        for message in filter(None, messages):
            warnings.warn(message, LeakageWarning, stacklevel=2)
        return Fit(state, training_data=data), features

    def _resolve_input(self, data: Data) -> tuple[Self, Input]:
        """Return the recipe with its columns and classes resolved against `data`, and the wrapped data."""
        if self.has_explicit_columns:
            recipe, rows = self, wrap_input(data, {*self.key_columns, *self.training_columns})
        else:
            rows = wrap_input(data)
            recipe = resolve_columns(self, get_declared_schema(rows))
        if isinstance(rows, InMemoryInput):
            recipe = resolve_target_classes(recipe, rows)
        return recipe, rows


def _serialize_for_pickle(encoding: Encoding) -> dict[str, Any] | Encoding:
    """Return the encoding's table. Unlike a table of a recipe file, it may hold a Polars selector."""
    if not type(encoding).__module__.startswith("polars_catenc."):
        return encoding  # a user's class is pickled by reference, so that unpickling imports its module
    table: dict[str, Any] = {"method": encoding.method}
    for name, value in encoding.get_explicit_options().items():
        table[name] = dict(value) if isinstance(value, Mapping) else value
    return table


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is executed.

    Args:
        path: A local file, or an `s3://`, `gs://` or `az://` URL.

    Returns:
        The fit, with the id that it had when it was saved.

    Raises:
        StorageError: If the file cannot be read or is not a valid fit.

    Examples:
        >>> catenc.Recipe(catenc.Count("wood")).fit(pl.DataFrame({"wood": ["oak"]})).save("wood.catenc")
        >>> catenc.load("wood.catenc").feature_names
        ['wood_count']
    """
    return Fit(reader.load_fit(path, Recipe))
