"""Encodings, files without a header, units, lined-up columns and repeated names."""

import gzip

import pyarrow as pa
import pytest

from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, Files
from disttree._native.tuning import tuned
from disttree.sources import open_source
from tests.helpers.command import output, refusal
from tests.helpers.reading import columns, fingerprint

# ruff: noqa: RUF001

WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
CENSUS = (
    "39, State-gov, 77516, 2174, 0, <=50K\n50, Self-emp, 83311, 0, 0, >50K\n"
    "38, ?, 215646, 0, 0, <=50K\n53, State-gov, 234721, 0, 0, >50K\n\n"
)
NAMES = ["age", "work", "weight", "gain", "loss", "y"]


def down(cells, separator=";"):
    return f"x{separator}y\n" + "".join(f"{cell}{separator}a\n" for cell in cells)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", *WIDE])
@pytest.mark.parametrize("word", ["-1|?", "é", "€", "Москва", "城市", "©®™±", "😀" * 50, "a" + "😀" * 50])
def test_unicode_is_read_without_a_word(write, encoding, word):
    assert columns(write(down([word] * 100).encode(encoding)))["x"] == [word] * 100


@pytest.mark.parametrize("word", ["café", "Zürich", "São", "Ærø", "ñ", "½ µg/m³", "“Œuvre”", "þð"])
def test_one_western_word_is_windows_1252(write, word):
    path = write(down([word]).encode("cp1252"))
    with pytest.warns(DisttreeWarning, match="data.csv is not Unicode.*Windows-1252.*`encoding`"):
        assert columns(path)["x"] == [word]
    assert columns(Files(path, encoding="cp1252"))["x"] == [word]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_first_accent_may_be_far_down(write, pack):
    cells = ["plain"] * 12_000 + ["NESCAFÉ®", "Zürich"] + ['"two\nlines"'] * 3000 + ["São"]
    expected = [cell.strip('"') for cell in cells]
    with tuned(text_bytes=2000):
        assert columns(write(pack(down(cells).encode())))["x"] == expected
        with pytest.warns(DisttreeWarning, match="Windows-1252"):
            assert columns(write(pack(down(cells).encode("cp1252"))))["x"] == expected


@pytest.mark.parametrize(("word", "encoding", "shown"), [("Łódź", "cp1250", "£ódŸ"), ("城市", "gbk", "³ÇÊÐ")])
def test_another_code_page_is_shown_as_it_was_read(write, word, encoding, shown):
    paths = [write(down([word]).encode(encoding), name) for name in ("a.csv", "b.csv")]
    with pytest.warns(DisttreeWarning, match=rf"a.csv \(like 1 more file\).*'{shown}'.*`encoding`") as caught:
        columns(paths)
    assert len(caught) == 1
    assert columns(Files(paths, encoding=encoding))["x"] == [word] * 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (down(["šťastný"]).encode("cp1250"), "neither Unicode nor Windows-1252.*`encoding`"),
        (down(["é"] * 300).encode("cp1252") + b"\x9d;b\n", "Line 302 .* not cp1252.*`encoding`"),
        (down(["é"] * 3000).encode("utf-16") + b"\x00\xd8a\x00", "Cannot decode.*`encoding`"),
        (b"SQLite format 3\0" + bytes(400), "a binary file"),
        ('[{"x": 1}]'.encode("utf-16"), "JSON"),
    ],
    ids=range(5),
)
def test_no_byte_is_replaced(write, content, words):
    with pytest.raises(DisttreeError, match=words):
        columns(write(content))


def test_a_file_without_a_header_keeps_its_first_row(write):
    expected = columns(write(",".join(NAMES) + "\n" + CENSUS))
    assert (expected["age"], expected["work"][:3]) == ([39, 50, 38, 53], ["State-gov", "Self-emp", None])
    path = write(CENSUS.encode("utf-8-sig"))
    assert columns(Files(path, names=NAMES)) == expected
    assert columns(Files(path, header=False)) == {f"x{at}": expected[name] for at, name in enumerate(NAMES)}
    assert columns(Files(write("|1x3 Cross validator\n" + CENSUS), names=NAMES, skip_rows=1)) == expected
    assert columns(Files(write("1,2,3,\n4,5,6,\n"), names=["a", "", "c"])) == {"a": [1, 4], "c": [3, 6]}


@pytest.mark.parametrize(
    "content",
    [
        CENSUS,
        "Bob,25\nAnn,31\n",
        "2024-01-01,a\n2024-01-02,b\n",
        "?,7,a\n3,9,b\n",
        "vhigh,2,small,unacc\nvhigh,2,med,unacc\nlow,5more,small,acc\n",
        "p,x,s,n\ne,x,s,y\np,b,y,n\n",
    ],
)
def test_a_first_row_that_looks_like_data_says_so(write, content):
    with pytest.warns(DisttreeWarning, match="looks like data.*`header=False` or `names`"):
        open_source(write(content))


@pytest.mark.parametrize("header", ["land,2019,2020", "0,1,2", "kind,400,401", "n,size,3", "a,b,c"])
def test_usual_names_are_not_taken_for_data(write, header):
    assert list(columns(write(f"{header}\na,5,7\nb,6,9\n"))) == header.split(",")


def test_names_that_do_not_suit_the_file_are_pointed_out(write):
    for names in (NAMES[:-1], [*NAMES, "more"]):
        with pytest.raises(DisttreeError, match=f"has 6 columns, but `names` has {len(names)}"):
            columns(Files(write(CENSUS), names=names))
    with pytest.warns(DisttreeWarning, match="looks like a header.*`skip_rows`"):
        columns(Files(write("p,q\n1,a\n"), names=["x", "y"]))
    for header in (0, None):
        with pytest.raises(DisttreeError, match="must be True or False"):
            Files("data.csv", header=header)


def test_the_commands_train_and_predict_without_a_header(write, tmp_path):
    model, out = tmp_path / "model.json", tmp_path / "out.csv"
    new = write("20, Self-emp, 1, 0, 0\n60, Self-emp, 1, 0, 0\n", "new.csv")
    config = write("no_header = true\n", "plain.toml"), write(f"names = {NAMES}\n", "named.toml")
    for target, training, predicting in [
        ("x5", ["--no-header"], ["--config", config[0]]),
        ("y", ["--config", config[1]], ["--names", ",".join(NAMES[:-1])]),
    ]:
        output("train", write(CENSUS, "adult.data"), "--target", target, "--out", model, *training)
        output("predict", model, new, "--out", out, *predicting)
        assert out.read_text().split() == ['"prediction"', '"<=50K"', '">50K"']


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$67,349", "$5", "NA"], [67349, 5, None]),
        (["12,5 %", "-3%", "100\xa0%"], [12.5, -3, 100]),
        (["€ 3", "1.234,50 €", "-€ 2"], [3, 1234.5, -2]),
        (["($5.25)", "$(1,000.00)", "$-2", "−$.5"], [-5.25, -1000, -2, -0.5]),
        (["R$ 1.234,5", "R$2"], [1234.5, 2]),
        (["CHF 1'200", "CHF 7"], [1200, 7]),
        (["5 kg", "7.25kg"], [5, 7.25]),
        (["-4 °C", "21°C"], [-4, 21]),
        (["80 m²", "120 m²"], [80, 120]),
        (["2D", "3D"], ["2D", "3D"]),
        (["ID 5", "ID 6"], ["ID 5", "ID 6"]),
    ],
)
def test_a_column_with_one_unit_holds_numbers(write, cells, values):
    assert columns(write(down(cells)))["x"] == values


@pytest.mark.parametrize("last", ["€5", "5", "free"])
def test_one_cell_without_the_unit_keeps_a_column_text(write, last):
    cells = ["$1.50"] * 400 + [last]
    with tuned(text_bytes=400), pytest.warns(DisttreeWarning, match="not every cell .* the same unit"):
        assert columns(write(down(cells)))["x"] == cells


def test_a_unit_settles_nothing_that_is_in_doubt(write):
    with pytest.raises(DisttreeError, match="`decimal`"):
        columns(write(down(["€ 1.234"])))
    with pytest.raises(DisttreeError, match=r"unit '\$' in some files and '€' in others"):
        columns([write(down(["$1"], ","), "a.csv"), write(down(["€1"]), "b.csv")])
    assert columns(write('a,b\n1.234,"12,5 %"\n')) == {"a": [1.234], "b": [12.5]}


def test_a_model_that_learnt_amounts_as_text_reads_them_as_text(write):
    table, path = pa.table({"x": ["$1", "$2", "$3"], "y": list("aba")}), write("x,y\n$1,a\n$2,b\n$3,a\n")
    assert DecisionTreeClassifier().fit(table, "y").predict(path).tolist() == list("aba")
    assert fingerprint(Files(path, text="x")) == fingerprint(table) != fingerprint(path)
    numeric = DecisionTreeClassifier().fit(path, "y")
    assert numeric.predict(write("x\n$2.10\n$9\n")).tolist() == list("ba")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block_bytes", [3, 1000])
def test_columns_may_be_lined_up_with_spaces(write, end, block_bytes):
    lines = ['   mpg  "car name"\tn ', '  18.0  "ford  ""t"""\t\t1', "  ", "115.5   fiat   ?  ", ' 9 ""  3']
    with tuned(text_bytes=block_bytes):
        found = columns(Files(write(end.join(lines)), separator="whitespace"))
    assert found == {"mpg": [18, 115.5, 9], "car name": ['ford  "t"', "fiat", None], "n": [1, None, 3]}
    with pytest.raises(DisttreeError, match=r"Line 3 .*1 cell where the table has 2: '3'"):
        columns(Files(write(end.join(["x y", "1  2", "3", "4 5", ""])), separator="whitespace"))


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("mpg   n  y\n18.0  8  a\n9.5   4  b\n", []),
        ('mpg   n  y\n18.0  8  a\n9.5   4  "b, c"\n', []),
        ('18.0  8\t"ford t"\n9.5   4\t"fiat"\n', ["--names", "mpg,n,y"]),
    ],
)
def test_lined_up_columns_get_an_error_that_names_the_separator(write, tmp_path, content, flags):
    command = ["train", write(content), "--target", "y", "--out", tmp_path / "model.json", *flags]
    assert "whitespace" in refusal(*command)
    assert "2 leaves" in output(*command, "--separator", "whitespace")


def test_commas_that_end_a_cell_are_not_padding(write):
    assert columns(write("x;y\n1;a,\n2;b\n"))["y"] == ["a,", "b"]
    assert columns(write('x;y,,\n1;"a,\nb,",,\n2;b,c,\n'))["y"] == ["a,\nb,", "b,c"]
    assert columns(write("x,y\na;b,\n")) == {"x": ["a;b"], "y": [None]}


def test_a_repeated_name_matters_only_if_it_is_used(write, tmp_path):
    path, model = write("n,x,n,y\n1,1,a,a\n2,2,b,b\n"), tmp_path / "model.json"
    tree = DecisionTreeClassifier(features=["x"]).fit(path, "y")
    assert tree.predict(path).tolist() == ["a", "b"]
    output("train", path, "--target", "y", "--ignore", "n", "--out", model)
    for command in (
        ["train", path, "--target", "y"],
        ["train", path, "--target", "n", "--features", "x"],
        ["predict", model, path, "--keep", "n"],
        ["predict", model, path, "--where", "n = 1"],
    ):
        assert "more than one column is called 'n'" in refusal(*command, "--out", tmp_path / "out.csv")
