"""Formula evaluation for one target class at a time, which bounds the temporary memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from polars_catenc._core.formula import Value
from polars_catenc._core.statistics import Array
from polars_catenc._core.targets import TargetSpec
from polars_catenc._model.evaluation import (
    RECENT_PREFIX,
    evaluate_formulas,
    get_class_value_name,
    get_quantile_name,
)
from polars_catenc._model.fitted_encoding import FittedEncoding


@dataclass(frozen=True)
class TargetClass:
    """One class of a fitted encoding's target. An encoding without classes has one `TargetClass`."""

    fitted: FittedEncoding
    index: int
    target_spec: TargetSpec | None  # of a target that has only this class

    def list_sum_names(self) -> list[str]:
        """The sums and quantiles that belong to this class alone."""
        assert self.fitted.statistical is not None
        quantile_indices = range(len(self.fitted.statistical.required_quantiles))
        quantile_names = [get_quantile_name(index, self.index) for index in quantile_indices]
        return [f"s{self.index}", f"{RECENT_PREFIX}s{self.index}", *quantile_names]

    def evaluate_formulas(self, sums: Mapping[str, Array], totals: Mapping[str, Value]) -> dict[str, Array]:
        """The values of this class, from its entries of `split_sums_by_class`."""
        assert self.fitted.statistical is not None
        values = evaluate_formulas(self.fitted.statistical, self.target_spec, sums, totals)
        return {
            get_class_value_name(name, self.index, self.fitted.target_spec): column
            for name, column in values.items()
        }


def list_target_classes(fitted: FittedEncoding) -> list[TargetClass]:
    target_spec = fitted.target_spec
    if target_spec is None or not target_spec.per_class:
        return [TargetClass(fitted, 0, target_spec)]
    return [
        TargetClass(fitted, index, replace(target_spec, labels=(label,), per_class=False))
        for index, label in enumerate(target_spec.labels)
    ]


def split_sums_by_class(classes: list[TargetClass], sums: Mapping[str, Value]) -> Iterator[dict[str, Value]]:
    """For each class, the shared sums and its own under the names of class 0. Each sum is read once."""
    names_by_class = [target_class.list_sum_names() for target_class in classes]
    class_names = set().union(*names_by_class)
    shared_sums = {name: sums[name] for name in sums if name not in class_names}
    for names in names_by_class:
        aliases = zip(names_by_class[0], names, strict=True)
        yield shared_sums | {alias: sums[name] for alias, name in aliases if name in sums}
