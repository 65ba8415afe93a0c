"""SVG is read as XML, and DOT is drawn by Graphviz."""

import base64
import re
import shutil
import subprocess
import time
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
import sklearn

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError, ID3Classifier
from disttree.errors import printable
from tests.helpers import tables, trees

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")


def cards_of(svg):
    return {
        int(card.get("data-node")): card for card in ElementTree.fromstring(svg).findall(".//*[@data-node]")
    }


def words_of(element):
    return " ".join("".join(text.itertext()) for text in element.findall(".//{*}text"))


def drawn_by_graphviz(dot):
    done = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True, timeout=60)
    assert done.stderr == b""
    groups = ElementTree.fromstring(done.stdout).findall(".//{*}g[@class]")
    return {re.sub(":[ew]", "", group.find("{*}title").text): group for group in groups}


@pytest.mark.parametrize("kind", trees.KINDS)
def test_svg_shows_every_node_and_no_two_overlap(kind):
    model = trees.fitted(kind)
    svg, nodes = model.to_svg(), model.to_frame()
    cards, boxes = cards_of(svg), []
    assert list(cards) == list(nodes["node"])
    for node in nodes[1:].itertuples():
        assert words_of(cards[node.node]).startswith(node.condition)
    for card in cards.values():
        x, y = map(float, re.findall(r"-?[\d.]+", card.get("transform")))
        boxes.append((x, y, x + float(card[0].get("width")), y + float(card[0].get("height"))))
    assert all(a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1] for a, b in combinations(boxes, 2))
    widths = np.array(re.findall(r'<path d="[^"]*v([\d.]+)', svg), float)
    shares = nodes["share"][1:].to_numpy()
    assert widths / widths.max() == pytest.approx(shares / shares.max(), abs=1e-3)


def test_bars_show_the_shares_of_the_classes():
    _, track, *parts = cards_of(trees.fitted("cart").to_svg())[0].findall("{*}rect")
    shares = tables.class_table(600).to_pandas()["label"].value_counts(normalize=True).sort_index()
    widths = [float(part.get("width")) / float(track.get("width")) for part in parts]
    assert widths == pytest.approx(list(shares), abs=1e-3)


@pytest.mark.parametrize(
    ("criterion", "y", "words"),
    [
        ("variance", [0, 0, 0, 4000], "1,000 ± 1,732 in 4 rows"),
        ("mae", [0, 1, 1, 9], "1 ± 2.25 in 4 rows"),
        ("variance", [1e12, 1e12, 1e12 + 1, 1e12 + 1], "1,000,000,000,000.5 ± 0.5 in 4 rows"),
        ("variance", [1e-12, 1e-12, 3e-12, 3e-12], "2e-12 ± 1e-12 in 4 rows"),
        ("variance", [0.7] * 4, "0.7 in 4 rows"),
    ],
)
def test_a_regression_node_shows_its_spread(criterion, y, words):
    model = DecisionTreeRegressor(criterion).fit(pa.table({"x": range(4), "y": y}), "y")
    assert words_of(cards_of(model.to_svg())[0]) == f"y {words}"
    assert "nan" not in model.to_svg() + model.to_dot()


@needs_graphviz
@pytest.mark.parametrize("kind", trees.KINDS)
def test_graphviz_draws_every_node_and_edge(kind):
    model = trees.fitted(kind)
    drawn = drawn_by_graphviz(model.to_dot())
    for node in model.to_frame()[1:].itertuples():
        assert words_of(drawn[str(node.node)]).startswith(node.condition)
        width = float(drawn[f"{node.parent}->{node.node}"].find("{*}path").get("stroke-width", 1))
        assert width == pytest.approx(max(1, 24 * node.share), abs=0.01)


@pytest.mark.parametrize("form", ["svg", pytest.param("dot", marks=needs_graphviz)])
@pytest.mark.parametrize("text", trees.AWKWARD)
def test_awkward_text_stays_text(text, form):
    model = trees.awkward(text)
    source = getattr(model, f"to_{form}")()
    assert source.replace("\n", "").isprintable()
    root = cards_of(source)[0] if form == "svg" else drawn_by_graphviz(source)["0"]
    assert words_of(root).startswith(f"{printable(text)}! ")
    assert {child.tag.split("}")[1] for child in root.iter()} <= {
        *("g", "title", "rect", "path", "polygon", "text", "tspan")
    }


def test_long_names_and_lists_are_shortened():
    values = [f"v{index:03d}" for index in range(300)] * 2
    table = pa.table({"n" * 500: values, "y": np.arange(600) % 2})
    model = DecisionTreeClassifier(features=["n" * 500]).fit(table, "y")
    assert "n… in {v000, v002, v004, v006, v008 and 145 more}" in words_of(cards_of(model.to_svg())[1])
    assert "{v000 and 149 more}" in words_of(cards_of(model.to_svg(max_categories=1))[1])

    cards = cards_of(ID3Classifier(features=["n" * 500]).fit(table, "y").to_svg(max_nodes=11))
    assert len(cards) == 11
    assert "+290 more" in words_of(cards[0])


def test_pictures_give_a_threshold_as_rules_do():
    model = ID3Classifier().fit(pa.table({"x": [0.1, 0.2], "y": [0, 1]}), "y")
    assert words_of(cards_of(model.to_svg())[1]).startswith("x <= 0.15000000000000002 ")
    assert model.to_rules()["rule"][0] == model.to_frame()["condition"][1] == "x <= 0.15000000000000002"


def test_a_cut_picture_counts_what_it_leaves_out():
    model = trees.fitted("c45")
    nodes = model.to_frame()
    assert list(cards_of(model.to_svg(max_depth=2))) == list(nodes["node"][nodes["depth"] <= 2])
    for most in (1, 2, 9):
        svg = model.to_svg(max_nodes=most)
        assert len(cards_of(svg)) <= most
        assert len(cards_of(svg)) + sum(map(int, re.findall(r"\+(\d+) more", svg))) == len(nodes)


def test_a_chain_is_drawn_whole():
    model = trees.chain(5000)
    assert len(cards_of(model.to_svg())) == 10_001
    assert model.to_dot().count(" -> ") == 10_000


@pytest.mark.parametrize("limit", [{"max_depth": -1}, {"max_nodes": 0}, {"max_categories": 2.5}])
def test_bad_limits_are_refused(limit):
    with pytest.raises(DisttreeError, match=f"`{next(iter(limit))}` must be a whole number"):
        trees.fitted("cart").to_svg(**limit)


def test_a_notebook_shows_the_top_of_a_huge_tree_at_once():
    model = trees.full(19)
    began = time.process_time()
    bundle = model._repr_mimebundle_(include=None, exclude=None)
    assert time.process_time() - began < 3
    assert len(cards_of(bundle["image/svg+xml"])) == 31
    assert base64.b64encode(bundle["image/svg+xml"].encode()).decode() in bundle["text/html"]
    assert model._repr_html_() == bundle["text/html"]


def test_a_notebook_falls_back_on_scikit_learn():
    unfitted = DecisionTreeClassifier(max_depth=3)
    assert "DecisionTreeClassifier" in unfitted._repr_html_()
    assert set(unfitted._repr_mimebundle_()) == {"text/plain", "text/html"}
    with pytest.raises(DisttreeError, match="not fitted"):
        unfitted.to_svg()
    with sklearn.config_context(display="text"):
        assert set(trees.fitted("cart")._repr_mimebundle_()) == {"text/plain"}
        assert not hasattr(trees.fitted("cart"), "_repr_html_")
