"""The HTML report, used in a real Chromium."""

import pyarrow as pa
import pytest

from disttree import DecisionTreeClassifier
from disttree.errors import printable
from tests import ROOT
from tests.helpers import trees
from tests.helpers.project import printed_by
from tests.helpers.report import go_to, press, rule, selected, settle, terms

expect = pytest.importorskip("playwright.sync_api", reason="needs Playwright").expect


@pytest.mark.parametrize("kind", trees.KINDS)
def test_the_report_says_what_the_tables_do(opened, kind):
    model = trees.fitted(kind)
    page, root = opened(model), model.to_frame().iloc[0]
    assert page.text_content("#fingerprint") == model.fingerprint_
    assert terms(page, "parameters")["max_depth"] == "4"
    assert terms(page, "metadata")["trained_at"] == model.metadata_["trained_at"]
    assert float(terms(page, "node-numbers")["Gain of its split"]) == pytest.approx(root["gain"], rel=1e-3)
    best = model.feature_importances_.argmax()
    expected = f"{model.feature_names_in_[best]}{model.feature_importances_[best]:.1%}"
    assert page.locator("#importances button").first.text_content() == expected
    for leaf in model.to_rules()[:3].itertuples():
        go_to(page, leaf.node)
        assert rule(page) == leaf.rule
        assert float(terms(page, "node-numbers")["Rows"]) == pytest.approx(leaf.rows, abs=0.01)
        if hasattr(leaf, "confidence"):
            shown = page.locator("#node-distribution .meter").first.text_content()
            assert shown == f"{leaf.prediction}{leaf.confidence:.1%}"
        else:
            assert float(page.text_content("#node-prediction")) == pytest.approx(leaf.prediction, rel=0.01)


def test_the_pointer_folds_pans_and_zooms(opened):
    page = opened(trees.full(3))
    cards, card = page.get_by_role("treeitem"), page.locator("#node-1")
    expect(cards).to_have_count(15)
    before = card.bounding_box()
    card.locator(".fold").click()
    expect(cards).to_have_count(9)
    expect(card.locator(".fold")).to_have_text("+6")
    assert card.bounding_box() == pytest.approx(before, abs=0.1)

    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 70, before["y"] + 50)
    page.mouse.up()
    settle(page)
    moved = before | {"x": before["x"] + 50, "y": before["y"] + 30}
    assert card.bounding_box() == pytest.approx(moved, abs=0.1)
    page.mouse.wheel(0, -200)
    settle(page)
    assert card.bounding_box()["width"] > 1.3 * before["width"]
    page.click("#reset")
    expect(cards).to_have_count(15)
    page.click("#node-2 .title")
    expect(page.locator("#node-name")).to_have_text("Node 2, at depth 1")


def test_the_keyboard_reaches_everything(opened):
    page = opened(trees.full(5))
    for keys, node in [
        (["ArrowRight", "ArrowDown"], 2),
        (["ArrowRight", "ArrowUp"], 4),
        (["ArrowLeft"], 1),
        (["End", "ArrowRight", "ArrowDown"], 62),
        (["Home", "ArrowLeft"], 0),
    ]:
        press(page, *keys)
        assert selected(page) == node
        expect(page.locator(f"#node-{node}")).to_be_in_viewport(ratio=0.99)
    width = page.locator("#node-0").bounding_box()["width"]
    press(page, "Enter", "+")
    expect(page.get_by_role("treeitem", expanded=False)).to_have_count(1)
    assert page.locator("#node-0").bounding_box()["width"] > width
    press(page, "/", *"> 30.5", "Enter")
    assert (selected(page), page.text_content("#found")) == (62, "1 of 1")


@pytest.mark.parametrize(
    ("build", "depth", "last_rule"), [(trees.full, 13, "x > 8190.5"), (trees.chain, 5000, "x > 4999.5")]
)
def test_a_huge_tree_stays_usable(opened, build, depth, last_rule):
    page = opened(build(depth))
    page.click("#unfold-all")
    press(page, "+", "+", "End")
    assert rule(page) == last_rule
    last = page.locator(f"#node-{selected(page)}")
    expect(last).to_be_in_viewport(ratio=0.99)
    assert last.bounding_box()["width"] > 150
    press(page, *["ArrowLeft"] * 10, "-", "-")
    assert page.get_by_role("treeitem").count() < 300


def test_awkward_text_stays_text(opened):
    for text in trees.AWKWARD:
        model = trees.awkward(text)
        page, shown = opened(model), printable(text)
        assert page.title() == f"{shown}!: decision tree"
        assert page.text_content("h1") == page.text_content("#node-0 .title") == f"{shown}!"
        assert page.text_content("#importances button") == f"{shown}100.0%"
        for leaf in model.to_rules().itertuples():
            go_to(page, leaf.node)
            assert rule(page) == leaf.rule
        assert (page.locator("b, img").count(), page.locator("script").count()) == (0, 2)


def test_a_name_written_from_the_right_leaves_a_rule_in_order(opened):
    page = opened(DecisionTreeClassifier().fit(pa.table({"גיל": [-5, -2, 30, 40]}), [0, 1, 0, 0]))
    go_to(page, 4)
    script = """({ lastChild: text }) => ["<", "ג", "=", "4"].map((letter) => {
        const range = new Range();
        range.setStart(text, text.data.indexOf(letter));
        range.setEnd(text, range.startOffset + 1);
        return range.getBoundingClientRect().left;
    })"""
    places = page.locator("#node-rule li").evaluate(script)
    assert places == sorted(places)


def test_the_policy_stops_other_scripts(browser):
    page = browser.new_page()
    page.set_content(trees.full(1).to_html().replace("</body>", "<script>document.title = 'ran'</script>"))
    expect(page.get_by_role("treeitem")).to_have_count(3)
    assert page.title() == "y: decision tree"
    page.close()


def test_a_cut_tree_and_a_lone_leaf(opened):
    page = opened(trees.full(4), max_depth=1)
    press(page, "End", "Enter")
    assert page.get_by_role("treeitem").count() == 3
    assert "14 nodes below" in page.text_content("#node-branches")
    assert page.text_content("#note") == "This report holds the top of the tree: 3 of 31 nodes."
    page = opened(trees.full(0))
    press(page, "ArrowRight", "Enter", "0")
    assert rule(page) == "every row"


def test_the_example_draws_the_figures_in_the_docs(browser, tmp_path):
    assert "A United flight" in printed_by("pictures.py", tmp_path)
    figure = ROOT / "docs/figures/flights-tree.svg"
    assert (tmp_path / figure.name).read_bytes() == figure.read_bytes()
    assert (tmp_path / "flights-report.png").read_bytes().startswith(b"\x89PNG")
