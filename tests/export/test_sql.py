"""Exported SQL, run on each real engine, against `predict`."""

import datetime as dt
import re
import sqlite3
from dataclasses import replace
from decimal import Decimal
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given

from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    ID3Classifier,
)
from disttree.export.clauses import Clauses
from disttree.export.sql import blending, dialect_named, to_sql
from disttree.export.sql.rules import SqlClauses
from tests.helpers import databases, hard_cases, tables
from tests.helpers.exports import assert_sql_agrees
from tests.helpers.hard_cases import COLUMNS, chain, full, separating, shaped
from tests.helpers.nested import FLAT, NESTED

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new and rare categories


@pytest.mark.parametrize("algorithm", ["cart", "regression", "id3", "c45"])
def test_every_output_of_every_algorithm(database, algorithm):
    outputs = ["prediction", "leaf"] + ["probabilities"] * (algorithm != "regression")
    assert_sql_agrees(database, hard_cases.mixed_models()[algorithm], hard_cases.mixed_rows(), outputs)


def test_fields_and_elements(database):
    model = DecisionTreeClassifier(max_depth=7).fit(NESTED, "y")
    if database.dialect == "sqlite":
        with pytest.raises(DisttreeError, match="is part of a nested column"):
            model.to_sql("sqlite")
        return
    if database.dialect == "postgresql":
        database.load(FLAT.rename_columns([f"c{index}" for index in range(FLAT.num_columns)]))
        database.run("""
            CREATE TYPE geo AS (lat float8, zone bigint); CREATE TYPE address AS (city text, geo geo);
            ALTER TABLE data RENAME TO flat;
            CREATE TABLE data AS SELECT row_id, c0 AS age, (c1, (c2, c3)::geo)::address AS address,
                ARRAY[c4, c5, c6] AS embedding, ARRAY[c7, c8] AS pair FROM flat""")
    assert_sql_agrees(database, model, NESTED, load=database.dialect != "postgresql")
    alike = pa.table({"s": [{"a": 1, "A": 0}, {"a": 2, "A": 0}], "y": [0, 1]})
    if database.dialect != "postgresql":
        with pytest.raises(DisttreeError, match=r"takes 's\.a', 's\.A' for one column"):
            DecisionTreeClassifier().fit(alike, "y").to_sql(database.dialect)


@pytest.mark.parametrize("name", COLUMNS)
def test_neighbouring_values_of_each_type(database, name):
    model, table = separating(COLUMNS[name])
    assert model.get_n_leaves() == len(COLUMNS[name]) + 1
    assert_sql_agrees(database, model, table)
    assert_sql_agrees(database, *separating(COLUMNS[name], as_categories=True), load=False)


@pytest.mark.parametrize(
    ("values", "able", "words"),
    [
        (hard_cases.NANOSECONDS, {"duckdb", "sqlite"}, "'x' needs nanoseconds"),
        (hard_cases.UNSIGNED, {"duckdb", "postgresql", "spark"}, "over 15 digits"),
        (
            pa.array([Decimal(10**27 + n) / 100 for n in range(3)]),
            {"duckdb", "postgresql", "spark"},
            "over 15 digits",
        ),
        (pa.array([Decimal(10**50 + n) for n in range(3)]), {"postgresql"}, "digits"),
        (pa.array(["a", "a\0", "a\0b"]), {"duckdb", "sqlite", "spark"}, "NUL"),
        (pa.array([10**7, 10**7 + 1], pa.date32()), set(), "years 1 to 9999"),
    ],
    ids=["nanoseconds", "uint64", "28 digits", "51 digits", "NUL", "far dates"],
)
def test_values_that_only_some_engines_hold(database, values, able, words):
    model, table = separating(values)
    if database.dialect in able:
        assert_sql_agrees(database, model, table)
    else:
        with pytest.raises(DisttreeError, match=words):
            model.to_sql(database.dialect)


def test_decimals_that_use_all_their_digits(database):
    values = pa.array([Decimal(f"{n}.{last:036d}") for n in (1, 2) for last in (0, 1)], pa.decimal128(38, 36))
    if database.dialect == "sqlite":
        with pytest.raises(DisttreeError, match="over 15 digits"):
            separating(values)[0].to_sql("sqlite")
    else:
        assert_sql_agrees(database, *separating(values))
        assert_sql_agrees(database, *separating(values, as_categories=True), load=False)


@pytest.mark.parametrize("database", databases.DIALECTS[:3], indirect=True)
@given(table=tables.labelled_tables())
def test_any_table(database, table):
    rows = table.drop_columns(["y", "w"])
    database.load(rows)
    for estimator in (DecisionTreeClassifier(), ID3Classifier(), C45Classifier(prune=False)):
        model = estimator.fit(table[: len(table) // 2 + 1], "y", "w")
        assert_sql_agrees(database, model, rows, ["prediction", "probabilities", "leaf"], load=False)


def test_floats_of_every_size_are_read_back_exactly(database):
    random = np.random.default_rng(0)
    n_rows = 60 if database.dialect == "spark" else 1500
    sizes = random.normal(size=n_rows) * 10.0 ** random.integers(-300, 300, n_rows)
    sizes[::2] = random.normal(size=n_rows // 2).round(9)
    table = pa.table({"x": np.append(sizes, np.nextafter(sizes, np.inf))})
    assert_sql_agrees(
        database, DecisionTreeRegressor(max_bins=None).fit(table, random.normal(size=len(table))), table
    )


def test_names_and_classes_stay_text(database):
    names = [
        "select",
        'a"b',
        "a`b",
        "it's",
        "a.b c",
        "\\",
        "x; --",
        "é\x1b[2J",
        "true",
        "best",
        "later",
        "share",
    ]
    table = pa.table({name: np.arange(16).repeat(3) == index for index, name in enumerate(names)})
    words = [word.replace("${", "$ {") for word in hard_cases.WORDS[4:]]  # which no Spark name can hold
    classes = np.array(words + ["rest"] * 4).repeat(3)
    model = C45Classifier(min_samples_leaf=1, prune=False).fit(table, classes)
    assert model.get_n_leaves() == len(names) + 1
    rows = pa.concat_tables([table[::3], pa.table({name: pa.nulls(1, pa.bool_()) for name in names})])
    assert_sql_agrees(database, model, rows)
    assert_sql_agrees(
        database, DecisionTreeClassifier().fit(table, classes), rows, ["probabilities"], load=False
    )


def test_values_hold_no_terminal_escapes(database):
    assert separating(COLUMNS["string"])[0].to_sql(database.dialect).isprintable()


@pytest.mark.parametrize(
    "classes",
    [
        [False, True],
        [-3, 2**53 + 1],
        [Decimal("0.5"), Decimal("2.0")],
        [dt.date(2024, 1, 1), dt.date(2024, 2, 29)],
    ],
    ids=str,
)
def test_classes_keep_their_type(database, classes):
    table = pa.table({"x": [0, 0, 0, 1, 1, None]})
    model = C45Classifier(prune=False).fit(table[:5], [classes[0]] * 3 + [classes[1]] * 2)
    database.load(table)
    if database.dialect == "sqlite" and isinstance(classes[0], dt.date):
        classes = list(map(str, classes))
    assert [row[0] for row in database.select(model.to_sql(database.dialect))] == [
        classes[n] for n in (0, 0, 0, 1, 1, 0)
    ]


def test_collations_do_not_merge_categories(database):
    model, table = separating(pa.array(["a", "A", "a ", "á", "b"]))
    if database.dialect == "sqlite":
        database.load(table, "COLLATE NOCASE")
    elif database.dialect == "postgresql":
        database.run(
            "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
        database.load(table, "text COLLATE loose")
    elif database.dialect == "duckdb":
        database.load(table)
        database.run("ALTER TABLE data ALTER x TYPE VARCHAR COLLATE NOCASE.NOACCENT")
    else:
        database.load(table)
        database.run("SELECT row_id, x COLLATE UNICODE_CI_AI_RTRIM AS x FROM data").createOrReplaceTempView(
            "data"
        )
    assert database.select("x = 'a'")[1][0], "the column must ignore case"
    assert_sql_agrees(database, model, table, load=False)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_padded_text_and_old_string_settings(database):
    model, table = separating(pa.array(["a  ", "b\\ ", "abc"]))
    database.load(table, "char(3)")
    database.run("SET standard_conforming_strings = off")
    try:
        assert_sql_agrees(database, model, table, load=False)
    finally:
        database.run("RESET standard_conforming_strings")


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
@pytest.mark.parametrize("unlisted_are_rare", [False, True])
def test_rare_categories(database, estimator, unlisted_are_rare):
    model, table = hard_cases.with_rare_categories(estimator, unlisted_are_rare)
    assert_sql_agrees(database, model, table, ["prediction", "leaf"])


def test_c45_breaks_near_ties_as_predict_does(database):
    model = shaped(C45Classifier(), full(1))
    for steps, winner in (([0, 0.6, 1.2], "c"), ([0, 1.2, 1.8], "b"), ([0, 0.9, 0.9], "a")):
        model.model_.tree.value[:] = 1 / 3 + 1e-6 * np.array(steps)
        table = pa.table({"x": pa.nulls(1, pa.float64())})
        assert model.predict(table).tolist() == [winner]
        assert_sql_agrees(database, model, table)


def test_a_lone_leaf_is_a_constant(database):
    assert_sql_agrees(
        database,
        C45Classifier().fit([[1], [1]], ["a", "b"]),
        pa.table({"x0": [1]}),
        ["prediction", "probabilities"],
    )


def test_deep_trees_are_flattened(database):
    table = pa.table({"x": [None, *range(0, 2048, 7)]}, pa.schema({"x": pa.float64()}))
    is_spark = database.dialect == "spark"
    for shape in (chain(500), full(8)) if is_spark else (chain(2000), full(11)):
        assert_sql_agrees(database, shaped(DecisionTreeClassifier(), shape), table, ["leaf"])


def test_a_chain_too_long_for_spark_is_refused():
    with pytest.raises(DisttreeError, match="over 500 tests"):
        shaped(DecisionTreeClassifier(), chain(501)).to_sql("spark", output="leaf")


def test_the_deepest_blend_runs_and_a_deeper_is_refused(database):
    deepest = {"duckdb": 200, "postgresql": 1000, "sqlite": 51, "spark": 50}[database.dialect]
    table = pa.table({"x": [None, 3.0]})
    assert_sql_agrees(database, shaped(C45Classifier(), chain(deepest)), table)
    too_deep = shaped(C45Classifier(), chain(deepest + 1))
    with pytest.raises(DisttreeError, match="would nest deeper"):
        too_deep.to_sql(database.dialect)
    assert_sql_agrees(database, too_deep, table, ["leaf"], load=False)


def test_a_vast_blend_is_refused(monkeypatch):
    monkeypatch.setattr(blending, "MOST_CHARACTERS", 1000)
    with pytest.raises(DisttreeError, match="over 1,000 characters"):
        hard_cases.mixed_models()["c45"].to_sql()


def test_the_expression_is_compact():
    table = pa.table(
        {"age": [20, 30, 40, None, 20], "town": ["Ely"] * 4 + ["St Ives"], "buys": list("nnyyy")}
    )
    assert DecisionTreeClassifier().fit(table, "buys").to_sql("sqlite") == (
        "CASE WHEN `age` > 35 OR `age` IS NULL THEN 'y' "
        "WHEN `town` COLLATE BINARY = 'St Ives' THEN 'y' ELSE 'n' END"
    )
    one_answer = DecisionTreeClassifier().fit([[0]] * 3 + [[1]] * 3, list("aabaaa"))
    assert (one_answer.get_n_leaves(), one_answer.to_sql()) == (2, "'a'")
    assert re.findall(r'AS "(\w+)"', one_answer.to_sql(output="probabilities")) == [
        "probability_a",
        "probability_b",
    ]


def test_sqlite_does_not_take_an_absent_column_for_text():
    with databases.sqlite_database() as database:
        database.load(pa.table({"other": [1]}))
        with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
            database.select(separating(COLUMNS["int8"])[0].to_sql("sqlite"))


@pytest.mark.parametrize(
    ("names", "arguments", "words"),
    [
        (["x"], {"dialect": "oracle"}, "`dialect` is 'oracle', but must be one of 'duckdb'"),
        (["x"], {"output": "class"}, "`output` is 'class'"),
        (["x"], {"output": "probabilities"}, "predicts numbers"),
        (["x", "X"], {}, "takes 'x', 'X' for one column"),
        (["x" * 63, "x" * 64], {"dialect": "postgresql"}, "for one column"),
        (["${env:HOME}"], {"dialect": "spark"}, "a variable"),
        ([""], {}, "cannot be a name"),
    ],
)
def test_refusals_give_the_reason(names, arguments, words):
    model = DecisionTreeRegressor().fit(pa.table({name: [0, 1] for name in names}), [0, 1])
    with pytest.raises(DisttreeError, match=words):
        model.to_sql(**arguments)


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier])
def test_booleans_that_were_read_from_text(database, estimator):
    text = pa.table({"x": ["True", "False", "False", None], "y": list("tffm")})
    model = estimator().fit(text, "y")
    assert_sql_agrees(
        database, model, pa.table({"x": ["True", "False", None, "true", "1", "maybe"]}), ["leaf"]
    )
    # Dask makes those words of booleans, which the database still has as such.
    assert_sql_agrees(database, model, pa.table({"x": [True, False, None]}), ["leaf"])
    # Older model files do not say that the column was text.
    older = replace(model._model, features=(replace(model._model.features[0], as_text=False),))
    database.load(text)
    assert database.select(to_sql(older, database.dialect)) == [(each,) for each in "tffm"]


def write_folders(root, texts):
    """A file a value, in the order of their names."""
    for row, name in enumerate(sorted(quote(text, safe="") for text in texts)):
        (root / f"key={name}").mkdir()
        pq.write_table(pa.table({"row_id": [row], "y": [row % 2]}), root / f"key={name}/part.parquet")
    return DecisionTreeClassifier(features=["key"]).fit(root, "y")


@pytest.mark.parametrize("database", ["duckdb", "spark"], indirect=True)
@pytest.mark.parametrize(
    "texts",
    [
        ["01", "02", "03", "10", "__HIVE_DEFAULT_PARTITION__"],
        ["01", "02", "other"],
        ["1.50", "2.00", "3"],
        ["30d", "7d"],
        ["0x10", "0x11"],
        ["2024-1-1", "2024-1-2"],
        ["True", "False"],
        ["true", "false"],
        ["2024-01-01T10:00:00Z", "2024-01-01T11:00:00Z"],
    ],
    ids=lambda texts: ",".join(texts[:3]),
)
def test_hive_folders_in_the_types_that_an_engine_guesses(database, texts, tmp_path):
    model = write_folders(tmp_path, texts)
    database.open(tmp_path)
    assert model.predict(tmp_path).tolist() == [row % 2 for row in range(len(texts))]
    assert database.select(model.to_sql(database.dialect)) == [(row % 2,) for row in range(len(texts))]


@pytest.mark.parametrize(
    ("database", "texts"), [("spark", ["07", "7"]), ("duckdb", ["1", "null"])], indirect=["database"]
)
def test_a_query_stops_if_the_engine_has_merged_categories(database, texts, tmp_path):
    model = write_folders(tmp_path, texts)
    database.open(tmp_path)
    with pytest.raises(Exception, match="Column key has values that only text tells apart"):
        database.select(model.to_sql(database.dialect))
    assert_sql_agrees(database, model, pa.table({"key": texts}))


@pytest.mark.parametrize("database", ["duckdb", "spark"], indirect=True)
def test_int96_timestamps_as_spark_writes_them(database, spark, tmp_path):
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        columns = "id AS row_id", "timestamp_seconds(1700000000 + 3600 * id) AS x", "id div 4 AS y"
        spark.range(12, numPartitions=1).selectExpr(*columns).write.parquet(str(folder := tmp_path / "data"))
        assert pq.ParquetFile(next(folder.glob("*.parquet"))).schema.column(1).physical_type == "INT96"
        model = DecisionTreeClassifier(features=["x"])
        expected = model.fit(spark.read.parquet(str(folder)), "y").fingerprint_
        assert model.fit(folder, "y").fingerprint_ == expected
        database.open(folder)
        assert database.select(model.to_sql(database.dialect)) == [(row // 4,) for row in range(12)]
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)


@pytest.mark.parametrize("name", hard_cases.FINER)
def test_values_finer_than_those_of_training(database, name):
    trained_on, later, _ = hard_cases.FINER[name]
    model = DecisionTreeClassifier().fit(pa.table({"x": trained_on, "y": [0, 1]}), "y")
    assert model.predict(pa.table({"x": later})).tolist() == [0, 0, 1]
    assert_sql_agrees(database, model, pa.table({"x": later}))


@pytest.mark.parametrize("database", ["duckdb", "postgresql", "sqlite"], indirect=True)
def test_a_rule_selects_just_the_rows_of_its_leaf(database):
    cases = [(model, hard_cases.mixed_rows()) for model in hard_cases.mixed_models().values()]
    cases += [separating(values, as_categories) for values in COLUMNS.values() for as_categories in (0, 1)]
    cases += [hard_cases.with_rare_categories(ID3Classifier, unlisted) for unlisted in (False, True)]
    for estimator, rows in cases:
        model, tree = estimator.model_, estimator.model_.tree
        sql, rules = SqlClauses(model, dialect_named(database.dialect)), [{}]
        for node, (feature, allowed) in enumerate(Clauses(model).steps(len(tree)), 1):
            rules.append(rules[tree.parent[node]] | {feature: sql.spell(tree, feature, allowed)})
        leaves = np.flatnonzero(tree.is_leaf)
        database.load(rows)
        found = database.select(", ".join(" AND ".join(rules[leaf].values()) for leaf in leaves))
        assert np.array_equal(np.array(found, bool), estimator.apply(rows)[:, None] == leaves)
