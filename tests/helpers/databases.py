"""Real SQL engines behind one face: load an Arrow table as `data`, and select from it in its order."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

DIALECTS = ["duckdb", "postgresql", "sqlite", "spark"]


def numbered(table):
    return table.append_column("row_id", pa.array(np.arange(len(table))))


def python_rows(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, connection):
        self.connection = connection

    def run(self, statement):
        return self.connection.execute(statement)

    def select(self, expressions):
        return self.run(f"SELECT {expressions} FROM data ORDER BY row_id").fetchall()


class DuckDb(Database):
    dialect = "duckdb"

    def load(self, table):
        self.connection.register("given", numbered(table))
        self.run("CREATE OR REPLACE TABLE data AS FROM given")

    def open(self, folder):
        """Read Parquet files, which have a `row_id`, in the types that the engine chooses."""
        self.run(f"CREATE OR REPLACE TABLE data AS FROM read_parquet('{folder}/**/*.parquet')")


class Sqlite(Database):
    dialect = "sqlite"

    def load(self, table, declared=""):
        table = numbered(table)
        self.run("DROP TABLE IF EXISTS data")
        self.run(
            f"CREATE TABLE data ({', '.join(f'{quoted(name)} {declared}' for name in table.column_names)})"
        )
        stored = pa.table([self._stored(column) for column in table.columns], table.column_names)
        self.connection.executemany(
            f"INSERT INTO data VALUES ({', '.join('?' * table.num_columns)})", python_rows(stored)
        )

    @staticmethod
    def _stored(column):
        if pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type):
            if pa.types.is_time(column.type):
                return column.cast(pa.string())
            return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
        if pa.types.is_decimal(column.type):
            return column.cast(pa.string()).cast(pa.float64())
        return column.cast(pa.int64()) if pa.types.is_duration(column.type) else column


class PostgreSql(Database):
    dialect = "postgresql"

    def load(self, table, declared=None):
        table = numbered(table)
        types = [*(declared or self._type(each) for each in table.schema.types[:-1]), "bigint"]
        columns = ", ".join(
            f"{quoted(name)} {each}" for name, each in zip(table.column_names, types, strict=True)
        )
        self.run(f"DROP TABLE IF EXISTS data; CREATE TABLE data ({columns})")
        with self.connection.cursor().copy("COPY data FROM STDIN") as copy:
            for row in python_rows(table):
                copy.write_row(row)

    def select(self, expressions):
        return self.connection.execute(
            f"SELECT {expressions} FROM data ORDER BY row_id", binary=True
        ).fetchall()

    @staticmethod
    def _type(arrow_type):
        if pa.types.is_timestamp(arrow_type):
            return "timestamptz" if arrow_type.tz else "timestamp"
        names = {
            "float": "real",
            "double": "float8",
            "uint64": "numeric",
            "decimal": "numeric",
            "string": "text",
        }
        names |= {"bool": "boolean", "date": "date", "time": "time", "duration": "interval", "": "bigint"}
        return next(name for prefix, name in names.items() if str(arrow_type).startswith(prefix))


class Spark(Database):
    dialect = "spark"

    def run(self, statement):
        return self.connection.sql(statement)

    def load(self, table):
        # From a file: Spark would answer a query on local rows while it plans, and generate no code.
        self.connection.conf.set("spark.sql.timeType.enabled", "true")
        self._folder = TemporaryDirectory()
        stored = [self._stored(column) for column in table.columns]
        pq.write_table(
            numbered(pa.table(stored, [f"c{n}" for n in range(len(stored))])), f"{self._folder.name}/data"
        )
        frame = self.connection.read.parquet(f"{self._folder.name}/data")
        for index, field in enumerate(table.schema):
            if pa.types.is_duration(field.type):
                frame = frame.withColumn(f"c{index}", frame[f"c{index}"].cast("interval second"))
        frame.toDF(*table.column_names, "row_id").createOrReplaceTempView("data")

    def open(self, folder):
        self.connection.read.parquet(str(folder)).createOrReplaceTempView("data")

    @staticmethod
    def _stored(column):
        if pa.types.is_duration(column.type):
            micros = column.cast(pa.duration("us")).cast(pa.int64()).cast(pa.decimal128(25, 0))
            return pa.chunked_array([chunk.view(pa.decimal128(25, 6)) for chunk in micros.chunks])
        return (
            column.cast(pa.timestamp("us", column.type.tz)) if pa.types.is_timestamp(column.type) else column
        )

    def select(self, expressions):
        return [row[1:] for row in sorted(self.run(f"SELECT row_id, {expressions} FROM data").collect())]


@contextmanager
def duckdb_database():
    with pytest.importorskip("duckdb").connect() as connection:
        connection.execute("SET TimeZone = 'America/St_Johns'")
        yield DuckDb(connection)


@contextmanager
def sqlite_database():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield Sqlite(connection)


@contextmanager
def postgresql_database():
    """A server of our own, in a temporary folder, that listens only on a socket there."""
    psycopg = pytest.importorskip("psycopg")
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    initdb = shutil.which("initdb", path=os.pathsep.join(folders))
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed")
    with TemporaryDirectory() as folder:
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

        run("initdb", "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--locale=C")
        settings = f"-c listen_addresses='' -k {folder} -c fsync=off -c timezone=America/St_Johns"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "--options", settings)
        try:
            with psycopg.connect(
                host=folder, user="tester", dbname="postgres", autocommit=True
            ) as connection:
                yield PostgreSql(connection)
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
