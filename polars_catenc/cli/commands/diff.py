from typing import Annotated

from typer import Argument, Option

from polars_catenc.cli.results import Result


def run_diff(
    old: Annotated[str, Argument(metavar="OLD", help="The earlier fit.")],
    new: Annotated[str, Argument(metavar="NEW", help="The later fit.")],
    tolerance: Annotated[
        float, Option(metavar="X", help="Ignore changes in a value up to this size.")
    ] = 1e-9,
) -> Result:
    """Show what changed between two fits."""
    from polars_catenc.diff import diff
    from polars_catenc.recipe import load

    old_fit, new_fit = load(old), load(new)
    changes = diff(old_fit, new_fit, tolerance)
    print(changes)
    return Result(new_fit.id, details=changes.to_dict())
