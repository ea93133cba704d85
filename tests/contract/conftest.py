import zlib

import pytest

from polars_catenc._core import thresholds
from tests.contract.scenarios import FULL_MATRIX
from tests.databases import DuckDB, Postgres, Spark
from tests.engines import DIALECTS, ENGINES, LOWERED_ENGINES, POLARS_ENGINES, SQL_ENGINES, TRAINING_ENGINES
from tests.thresholds import LOWERED


def pytest_collection_modifyitems(config, items):
    """Spark takes seconds to plan a query, so each test runs on only one of spark-sql and spark-fit."""
    if FULL_MATRIX:
        return
    node_ids = {item.nodeid for item in items}
    redundant_ids = set()
    for node_id in node_ids:
        pair = [node_id, node_id.replace("spark-sql", "spark-fit")]
        if "spark-sql" in node_id and pair[1] in node_ids and "contract/" in node_id:
            redundant_ids.add(pair[zlib.crc32(node_id.encode()) % 2])
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid in redundant_ids])
    items[:] = [item for item in items if item.nodeid not in redundant_ids]


@pytest.fixture(scope="session")
def duckdb_database():
    database = DuckDB()
    yield database
    database.close()


@pytest.fixture(scope="session")
def postgres_database(postgres_url):
    database = Postgres(postgres_url)
    yield database
    database.close()


@pytest.fixture(scope="session")
def spark_database(spark):
    return Spark(spark)


def create_engine(request):
    if request.param in POLARS_ENGINES:
        return POLARS_ENGINES[request.param]()
    if request.param in LOWERED_ENGINES:
        monkeypatch = request.getfixturevalue("monkeypatch")
        for name, value in LOWERED.items():
            monkeypatch.setattr(thresholds, name, value)
        return LOWERED_ENGINES[request.param]()
    dialect, mode = request.param.split("-")
    return SQL_ENGINES[mode](request.getfixturevalue(f"{dialect}_database"))


@pytest.fixture(params=ENGINES)
def engine(request):
    return create_engine(request)


@pytest.fixture(params=TRAINING_ENGINES)
def trainer(request):
    """An engine that can also encode training rows under a holdout."""
    return create_engine(request)


@pytest.fixture(params=DIALECTS)
def database(request):
    return request.getfixturevalue(f"{request.param}_database")
