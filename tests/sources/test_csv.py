"""CSV as people save it gives the clean file's tree, or a message that names the cause and the option."""

import bz2
import csv
import datetime as dt
import gzip
import io
import lzma
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, Files
from disttree._native.tuning import tuned
from disttree.sources import open_source
from disttree.sources.base import Request
from tests.helpers.command import output, refusal
from tests.helpers.reading import columns, fingerprint


def _table(n_rows=300):
    random = np.random.default_rng(0)
    price, day = (random.normal(0, 2000, n_rows)).round(2), random.integers(0, 700, n_rows)
    city, flag = (
        random.choice(["Zürich", "São Paulo", "Oslo, NO", 'a "b"'], n_rows),
        random.random(n_rows) < 0.5,
    )
    score = price / 2000 + day / 350 + flag + (city == "Zürich") + random.normal(0, 0.3, n_rows)
    return pa.table(
        {
            "prix €": pa.array(price, mask=random.random(n_rows) < 0.1),
            "n": random.integers(-5, 5000, n_rows),
            "city": pa.array(city, mask=random.random(n_rows) < 0.1),
            "day": [dt.date(2023, 1, 1) + dt.timedelta(int(each)) for each in day],
            "flag": flag,
            "y": np.where(score > 1.7, "yes", "no"),
        }
    )


TABLE = _table()
_SWAPPED = str.maketrans(",.", ".,")


def saved(separator=",", number=repr, date="%Y-%m-%d", boolean=str, missing="", **dialect):
    spell = {
        float: number,
        dt.date: lambda day: day.strftime(date),
        bool: boolean,
        type(None): lambda _: missing,
    }
    rows = [[spell.get(type(value), str)(value) for value in row.values()] for row in TABLE.to_pylist()]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | dialect).writerows(
        [TABLE.column_names, *rows]
    )
    return text.getvalue()


def resaved(text):
    """As by a spreadsheet that cut the lines at their commas, and made them all as long as the longest."""
    most = max(line.count(",") for line in text.splitlines())
    return "".join(line + "," * (most - line.count(",")) + "\n" for line in text.splitlines())


CLEAN = saved()
VARIANTS = {
    "clean": CLEAN,
    "tabs": saved("\t"),
    "pipes": saved("|"),
    "semicolons and decimal commas": saved(";", lambda x: repr(x).replace(".", ",")),
    "decimal commas in quotes": saved(",", lambda x: repr(x).replace(".", ",")),
    "thousands": saved(number="{:,.2f}".format),
    "thousands with points": saved(";", lambda x: f"{x:,.2f}".translate(_SWAPPED)),
    "thousands with spaces": saved(";", lambda x: f"{x:,.2f}".replace(",", "\xa0").replace(".", ",")),
    "accounting": saved(number=lambda x: f"({-x})" if x < 0 else f"+{x}"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "crlf": saved(lineterminator="\r\n"),
    "cr": saved(lineterminator="\r"),
    "no last break": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": saved("\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "titles": "Sales, by city\nExported 2024-01-05; final\n\n" + CLEAN,
    "padded titles": "Sales,,,,,\nYear,2024,,,,\n,,,,,\n" + CLEAN,
    "excel's hint": "sep=;\n" + saved(";"),
    "empty rows": CLEAN.replace("yes\n", "yes\n\n,,,,,\n  \n") + "\n\n",
    "padded cells": saved("\t", quoting=csv.QUOTE_ALL).replace("\t", " ,  "),
    "padded, unquoted": saved(";").replace(";", " ; "),
    "a separator after each row": saved(lineterminator=",\n"),
    "a separator after the header only": CLEAN.replace("\n", ",\n", 1),
    "semicolons, padded with commas": saved(";", lineterminator=",,,\r\n"),
    "commas, padded with semicolons": saved(lineterminator=";;;\n"),
    "padding that would be a column": saved(";", lineterminator=";,,,\n"),
    "titles and empty rows, padded": "Sales,,,\n,,,\n" + saved(";", lineterminator=",,,\n") + ",,,\n",
    "decimal commas, opened with commas and saved again": resaved(
        saved(";", lambda x: repr(x).replace(".", ","))
    ),
    "dollars": saved(number=lambda x: f"-${-x:,.2f}" if x < 0 else f"${x:,.2f}"),
    "percents": saved(";", lambda x: f"{x} %".replace(".", ",")),
    "pandas' index": TABLE.to_pandas().to_csv(),
    **{f"dates as {form}": saved(date=form) for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d")},
    **{f"dates as {form}": saved(date=form) for form in ("%d-%b-%Y", "%B %d, %Y", "%d %b %Y")},
    "TRUE": saved(boolean=lambda flag: str(flag).upper()),
    **{
        f"missing as {word}": saved(missing=word)
        for word in ("NA", "N/A", "NULL", "NaN", "#N/A", "?", "\\N", " ")
    },
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_way_of_saving_gives_the_same_values(write, name):
    assert columns(write(VARIANTS[name])) == TABLE.to_pydict()
    with tuned(text_bytes=1500):
        assert fingerprint(write(VARIANTS[name])) == fingerprint(TABLE)


@given(
    st.lists(st.text('ab,"\n\r é;', min_size=1).map(lambda text: f"x{text}x"), min_size=1, max_size=25),
    st.integers(1, 9),
)
def test_a_cut_inside_quotes_is_noticed(tmp_path_factory, cells, block_bytes):
    path = tmp_path_factory.mktemp("quotes") / "data.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("n", "text"), *enumerate(cells)])
    with tuned(text_bytes=block_bytes):
        assert columns(Files(path, separator=",")) == {"n": list(range(len(cells))), "text": cells}


def test_a_large_file_is_cut_into_partitions_for_the_workers(write, client):
    with tuned(text_bytes=200):
        assert len(open_source(write(CLEAN)).select(Request(["y"])).partitions) > 5
        assert fingerprint(write(CLEAN)) == fingerprint(TABLE)


@pytest.mark.parametrize(
    ("first", "last", "values"),
    [
        ("1", "2.5", [1.0, 2.5]),
        ("1", str(2**70), [Decimal(1), Decimal(2**70)]),
        ("1", str(2**53 + 1), [1, 2**53 + 1]),
        ("7", "007", ["7", "007"]),
        ("", "text", [None, "text"]),
        ("1.234", "1.234,5", [1234, 1234.5]),
        ("01/02/2024", "13/02/2024", [dt.date(2024, 2, 1), dt.date(2024, 2, 13)]),
        ("01/02/2024", "02/13/2024", [dt.date(2024, 1, 2), dt.date(2024, 2, 13)]),
        ("2024-01-02", "2024-01-02 1:05 PM", [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 13, 5)]),
        ("2024-01-02T01:00Z", "2024-01-02 06:30:00.0+0530", [dt.datetime(2024, 1, 2, 1, tzinfo=dt.UTC)] * 2),
        ("9:05", "12:00:01.5 am", [dt.time(9, 5), dt.time(0, 0, 1, 500_000)]),
        ("2024-01-02 01:00+25", "2024-01-02 01:00+01:75", ["2024-01-02 01:00+25", "2024-01-02 01:00+01:75"]),
        ("0000-01-01", "0000-01-02", ["0000-01-01", "0000-01-02"]),
        ("inf", "-1e3", [np.inf, -1000]),
        ("None", "Some", ["None", "Some"]),
        ('5" nail', "0x1F", ['5" nail', "0x1F"]),
    ],
)
def test_the_last_cell_has_its_say_in_the_type(write, first, last, values):
    with tuned(text_bytes=400):
        found = columns(write("x;y\n" + f"{first};a\n" * 900 + f"{last};b\n"))["x"]
    assert [found[0], found[-1]] == values


@pytest.mark.parametrize(
    ("content", "words", "option", "values"),
    [
        ("x;y\n1.234;a\n5;b\n", "'1.234' in row 1 .*`decimal`", {"decimal": ","}, [1234, 5]),
        ("x\ty\n5\ta\n1,234\tb\n", "'1,234' in row 2 .*`decimal`", {"decimal": ","}, [5, 1.234]),
        ("x,y\n01/02/2024,a\n", "'01/02/2024' .*`date_order`", {"date_order": "mdy"}, [dt.date(2024, 1, 2)]),
        (
            "x,y\n" + "1.5,a\n" * 20 + "oops,b\n",
            "'oops' in row 21 .*`missing`",
            {"missing": "oops"},
            [1.5, None],
        ),
        ("x,y\n" + "1.5,a\n" * 20 + "oops,b\n", "`text`", {"text": "x"}, ["1.5", "oops"]),
        (
            ("x,y\n" + "ééé,a\n" * 30).encode() + b"\xe9,b\n",
            "Line 32 .*`encoding`",
            {"encoding": "latin-1"},
            ["Ã©Ã©Ã©", "é"],
        ),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(write, content, words, option, values):
    with pytest.raises(DisttreeError, match=words):
        columns(write(content))
    assert list(dict.fromkeys(columns(Files(write(content), **option))["x"])) == values


def test_one_column_proves_the_spelling_of_another(write):
    found = columns(write("a;b;c;d\n1.234;0,5;01/02/2024;25/12/2024\n"))
    assert (found["a"], found["c"]) == ([1234], [dt.date(2024, 2, 1)])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x,y\n" + "1,a\n" * 20 + "5more,b\n", "mostly numbers, but has '5more' in row 21"),
        ("x,y\n$5,a\n€6.50,b\n", "numbers with units"),
        ("x,y\na,1\nb,2\nTotal,3\n", "looks like a total"),
        ("x,y\nЖЖЖЖЖ,1\n".encode("cp1251"), "Set `encoding`"),
        ("x,,y\n1,2,3\n", "column 2 has no name"),
        ("5.1,3.5,a\n4.9,3.0,b\n", "'5.1' is taken for the header, but it looks like data"),
        ("x\n1,5\n2,5\n", "'1' is taken for the header"),
        ("a,,c\nx,y,z\nu,v,w\n", "a row above it could be the header too.*`skip_rows`"),
    ],
)
def test_what_is_doubtful_gets_a_warning(write, content, words):
    with pytest.warns(DisttreeWarning, match=words):
        columns(write(content))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "1,2\n", "Line 302 of"),
        (CLEAN + '1,2,"never closed,2024-01-01,True,no\n', "never closed"),
        (gzip.compress(CLEAN.encode())[:-200], "is damaged"),
        ("", "is empty"),
        ("x,y\n", "it has no rows"),
        ("x,x,y\n1,2,3\n", "more than one column is called 'x'"),
        ("x y\n1 2\n", "--separator"),
        (b"PK\x03\x04rest", "Excel workbook"),
        ('[{"x": 1, "y": 2}]', "JSON"),
        ("x,y\n01/02/2024,a\n", "--date-order"),
        (lambda: 'x,y\n1,"' + "a" * 40_000_000, "over 16 MiB"),
        (lambda: "," * 1_000_000 + "y\n", "the limit is 1,000,000"),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 40 else "",
)
def test_a_broken_file_gets_one_line(write, tmp_path, content, words):
    path = write(content() if callable(content) else content)
    assert words in refusal("train", path, "--target", "y", "--out", tmp_path / "model.json")


def test_a_folder_may_mix_dialects_and_hive_keys(write, tmp_path):
    write("x,y\n1.5,a\n", "set=1/a.csv")
    write(gzip.compress("y;x\nb;2,5\n".encode("utf-16")), "set=2/b.CSV.gz")
    write("", "set=2/empty.csv")
    pq.write_table(pa.table({"x": [3.5], "y": ["c"], "set": [3]}), tmp_path / "_more.parquet")
    expected = {"x": [1.5, 2.5, 3.5], "y": ["a", "b", "c"], "set": [1, 2, 3]}
    assert columns([tmp_path, tmp_path / "_more.parquet"]) == expected


def test_new_data_is_read_in_the_models_types(write):
    table = pa.table({"zip": ["A1", "10", "10", "A1"], "on": [True, True, False, False], "y": list("abcd")})
    model = DecisionTreeClassifier().fit(table, "y")
    assert model.predict(write("zip,on\n10,yes\n10,N\n")).tolist() == ["b", "c"]
    with pytest.raises(DisttreeError, match=r"needs a boolean in column 'on'.*'perhaps' in row 1"):
        model.predict(write("zip,on\n10,perhaps\n"))


def test_predictions_keep_a_row_whose_features_are_all_empty(write, tmp_path):
    DecisionTreeClassifier(features=["x"]).fit(write("x,y\n1,a\n2,b\n"), "y").save(tmp_path / "model.json")
    new = write("x,id\n,007\n,\n1,=A1\n", "new.csv")
    output("predict", tmp_path / "model.json", new, "--keep", "id", "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ['"id","prediction"', '"007","b"', '"\'=A1","a"']


def test_a_row_of_words_does_not_displace_a_header_that_lacks_a_name(write):
    with pytest.warns(DisttreeWarning, match="column 2 has no name"):
        found = columns(write("sky,,play\nsun,hot,no\nrain,mild,yes\nsun,cool,yes\n"))
    assert found == {"sky": ["sun", "rain", "sun"], "play": ["no", "yes", "yes"]}


def test_skipping_every_line_blames_the_option(write):
    with pytest.raises(DisttreeError, match="Lower `skip_rows`"):
        columns(Files(write("x,y\n1,2\n"), skip_rows=9))


def test_a_databases_last_moment_is_read_in_microseconds(write):
    with pytest.warns(DisttreeWarning, match="cut to microseconds"):
        found = columns(write("x,y\n2024-01-02 03:04:05.1234567,a\n9999-12-31 23:59:59.9999999,b\n"))
    assert found["x"] == [dt.datetime(2024, 1, 2, 3, 4, 5, 123456), dt.datetime.max]


@pytest.mark.parametrize("cells", [("-999", "-999.0", "1.5"), ("-999,00", "-999,0", "1,5")])
def test_a_number_named_as_missing_is_so_however_it_is_written(write, cells):
    path = write("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    assert columns(Files(path, missing=["-999", "unknown"]))["x"] == [None, None, 1.5]


def test_one_column_keeps_its_missing_values(write):
    assert columns(write('x\n1\n""\n\n2\n')) == {"x": [1, None, 2]}
