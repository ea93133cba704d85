"""A mapping that computes a value on each access, so that only the arrays in use occupy memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping


class LazyMapping[Value](Mapping[str, Value]):
    """Maps each of `names` to `compute_value(name)`. Values are not cached."""

    def __init__(self, names: Iterable[str], compute_value: Callable[[str], Value]) -> None:
        self.names, self.compute_value = dict.fromkeys(names), compute_value

    def __getitem__(self, name: str) -> Value:
        return self.compute_value(name)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __or__(self, other: Mapping[str, Value]) -> LazyMapping[Value]:
        return LazyMapping([*self, *other], lambda name: other[name] if name in other else self[name])


def map_values[Value, Result](
    function: Callable[[Value], Result], mapping: Mapping[str, Value]
) -> LazyMapping[Result]:
    return LazyMapping(mapping, lambda name: function(mapping[name]))
