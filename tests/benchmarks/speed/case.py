"""One row of a results table: a setting, a data set, an operation, and the adapters that perform it."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from tests.benchmarks.speed.data import DataSet, convert_key, format_uuid, list_key_columns
from tests.benchmarks.speed.settings import SETTINGS


@dataclass(frozen=True)
class Case:
    setting_name: str
    data: DataSet
    adapters: tuple[type, ...]  # polars-catenc first, and then its peers
    description: str = ""
    operation: Literal["fit_transform", "fit", "transform"] = "fit_transform"
    file_format: Literal["parquet", "csv"] | None = None  # None is a frame in memory
    batch_row_count: int | None = None  # transform only this many of the last rows
    is_filtered: bool = False  # the query keeps 1% of the rows, and the last key's feature
    by: tuple[str, ...] = ()
    key_format: str | None = None  # overrides the setting's
    round_count: int = 3
    timeout_seconds: float = 6  # for each run of a peer
    title: str | None = None  # replaces `setting_name` in the label

    @property
    def setting(self):
        return SETTINGS[self.setting_name]

    @property
    def label(self):
        parts = [self.title or self.setting_name, self.description]
        if getattr(self.data, "has_long_keys", False):
            parts.append("36-byte keys")
        return ", ".join(filter(None, parts))

    @property
    def row_count(self):
        return min(self.batch_row_count or self.data.row_count, self.data.row_count)

    def scan_rows(self, store):
        """The columns that the case reads."""
        setting, rows = self.setting, store.scan_rows(self.data)
        keys = list_key_columns(rows.collect_schema())[setting.columns]
        return rows.with_columns(uuid=format_uuid(pl.col("id"))).select(
            *(convert_key(pl.col(key), self.key_format or setting.key_format).alias(key) for key in keys),
            *filter(None, [setting.target, *setting.extra_columns, *self.by]),
        )
