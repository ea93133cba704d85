"""The public result of `Fit.check`."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import polars as pl

from polars_catenc._drift.finding import Finding
from polars_catenc._model.display import Table, format_count, format_percentage, quote_text

_METRICS = ("unseen_share", "missing_share", "psi")
_EXPECTED_FRACTIONS = ("expected_unseen", "expected_missing")
_SCHEMA = {
    "column": pl.String(),
    "rows": pl.Int64(),
    **dict.fromkeys(_METRICS, pl.Float64()),
    "top_unseen": pl.List(pl.String),
    "ok": pl.Boolean(),
    "reason": pl.String(),
    **dict.fromkeys(_EXPECTED_FRACTIONS, pl.Float64()),
}


class Drift:
    """The result of `Fit.check`. It is truthy if no column has drifted, and prints as a table.

    Attributes:
        columns: The source columns that were checked.
        rows: The batch's row count.

    Examples:
        >>> import polars as pl
        >>> import polars_catenc as catenc
        >>> fit = catenc.Recipe(catenc.Count("wood")).fit(pl.DataFrame({"wood": ["oak", "elm"] * 50}))
        >>> drift = fit.check(pl.DataFrame({"wood": ["oak", "fir"] * 50}))
        >>> drift.ok
        False
        >>> drift.table["column", "unseen_share", "top_unseen"].rows()
        [('wood', 0.5, ['fir'])]
    """

    def __init__(self, columns: list[str], rows: int, findings: list[Finding]) -> None:
        self.columns, self.rows = columns, rows
        # A key has a finding for each distinct level mapping. The most severe one is reported.
        by_severity = sorted(
            findings, key=lambda finding: (len(finding.alarms), finding.values["unseen_share"])
        )
        most_severe = {finding.columns: finding for finding in by_severity}
        self.findings = {finding.columns: most_severe[finding.columns] for finding in findings}

    @property
    def ok(self) -> bool:
        """Whether no column and no combined key has drifted."""
        return not any(finding.alarms for finding in self.findings.values())

    def __bool__(self) -> bool:
        return self.ok

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each source column. Columns that drift only in combination all fail.

        The columns are `column`, `rows`, `unseen_share`, `missing_share`, `psi`, `top_unseen`, `ok`,
        `reason`, `expected_unseen` and `expected_missing`.
        """
        combined_reasons = defaultdict(list)
        for finding in self._list_combined_findings():
            if finding.alarms and not any(self.findings[name,].alarms for name in finding.columns):
                for name in finding.columns:
                    others = ", ".join(quote_text(other) for other in finding.columns if other != name)
                    combined_reasons[name].append(f"combined with {others}: {'; '.join(finding.reasons)}")
        rows = [self._build_row(self.findings[name,], combined_reasons[name]) for name in self.columns]
        return pl.DataFrame(rows, _SCHEMA)

    @cached_property
    def combined(self) -> pl.DataFrame:
        """A row for each combined key, with the columns of `table`."""
        return pl.DataFrame(
            [self._build_row(finding, []) for finding in self._list_combined_findings()], _SCHEMA
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to JSON-serializable values.

        Returns:
            A dict with `ok`, `rows`, `columns` (the rows of `table`) and `combined`.

        Examples:
            >>> import polars as pl
            >>> import polars_catenc as catenc
            >>> rows = pl.DataFrame({"wood": ["oak", "elm"] * 50})
            >>> result = catenc.Recipe(catenc.Count("wood")).fit(rows).check(rows).to_dict()
            >>> result["ok"], result["rows"], result["columns"][0]["psi"]
            (True, 100, 0.0)
        """
        tables = {"columns": self.table.to_dicts(), "combined": self.combined.to_dicts()}
        return {"ok": self.ok, "rows": self.rows, **tables}

    def __repr__(self) -> str:
        failures = [f"{quote_text(column)}: {message}" for column, message in explain_failures(self).items()]
        paragraphs = [build_overview(self).render_text(), "\n".join(failures), format_verdict(self)]
        return "\n\n".join(filter(None, paragraphs))

    def _list_combined_findings(self) -> list[Finding]:
        return [finding for columns, finding in self.findings.items() if len(columns) > 1]

    def _build_row(self, finding: Finding, extra_reasons: list[str]) -> dict[str, Any]:
        reasons = finding.reasons + extra_reasons
        return {
            "column": ", ".join(finding.columns),
            "rows": self.rows,
            "top_unseen": finding.top_unseen,
            "ok": not reasons,
            "reason": "; ".join(reasons) or None,
            **{name: finding.values[name] for name in (*_METRICS, *_EXPECTED_FRACTIONS)},
        }


def format_verdict(drift: Drift) -> str:
    """Return a one-line summary of `drift`."""
    columns, rows = format_count(len(drift.columns), "column"), format_count(drift.rows, "row")
    failure_count = drift.table.height - int(drift.table["ok"].sum())
    verdict = f"No drift in {columns}" if drift.ok else f"Drift in {failure_count:,} of {columns}"
    if any(drift.findings[name,].is_within_noise for name in drift.columns):
        return f"{verdict}, over {rows}. High values in columns marked ok are within sampling noise."
    return f"{verdict}, over {rows}."


def build_overview(drift: Drift) -> Table:
    """Return the main columns of `drift.table`, formatted for display."""
    fraction_names = ("unseen_share", "expected_unseen", "missing_share", "expected_missing")
    rows = []
    for row in drift.table.iter_rows(named=True):
        fractions = [format_percentage(row[name]) for name in fraction_names]
        rows.append([row["column"], "ok" if row["ok"] else "DRIFT", *fractions, f"{row['psi']:.3f}"])
    return Table(["column", "verdict", "unseen", "expected", "missing", "expected", "PSI"], rows, range(2, 7))


def explain_failures(drift: Drift) -> dict[str, str]:
    """Return a message for each column that has drifted."""
    messages = {}
    for column, reason, top_unseen in drift.table.filter(~pl.col("ok"))[
        "column", "reason", "top_unseen"
    ].rows():
        messages[column] = f"{reason}."
        if top_unseen:
            messages[column] += f" Most frequent unseen: {', '.join(map(quote_text, top_unseen))}."
    return messages
