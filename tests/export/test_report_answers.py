"""The questions that the report answers, asked in a real Chromium: at a desk, on paper and on a phone."""

import re

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from disttree import C45Classifier, DecisionTreeClassifier, GradientBoostingClassifier, ID3Classifier
from disttree.export.style import class_colour
from tests.helpers import hard_cases, tables, trees
from tests.helpers.report import boxes, cut_text, go_to, is_within, rule, selected, settle
from tests.helpers.trained import trained

expect = pytest.importorskip("playwright.sync_api", reason="needs Playwright").expect
pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories

PORTS = pa.table({"port": [f"P{index:03d}" for index in range(200)] * 2, "y": np.arange(400) % 2})


def column(page, number):
    return page.locator(f"#leaves td:nth-child({number})").all_text_contents()


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def test_metrics_and_an_evaluations_plots_are_at_the_top(opened):
    model, rows = trees.fitted("cart"), tables.class_table(300, seed=1)
    page = opened(model, evaluation=model.evaluate(rows, by="colour"))
    training, held_out = page.locator("#scores section").all_text_contents()
    assert f"accuracy{model.score(tables.class_table(600), 'label'):.4f}" in training
    assert held_out.startswith(f"Evaluation on 300 rowsaccuracy{model.score(rows, 'label'):.4f}")
    plots, (stage,) = boxes(page, "#plots svg"), boxes(page, "#stage")
    assert len(plots) == 4
    assert all(100 < plot["height"] < plot["bottom"] < stage["top"] for plot in plots)
    expect(page.locator("#plots .key span").nth(1)).to_have_css("color", "rgb(59, 125, 196)")
    page.click("nav :text('Evaluation')")
    expect(page.get_by_text("Confusion matrix")).to_be_in_viewport()


def test_the_leaves_sort_and_lead_to_their_nodes(opened):
    model = trees.fitted("cart")
    page, rules = opened(model), model.to_rules().set_index("node")
    page.click("nav :text('Leaves')")
    assert column(page, 2) == list(rules["rule"])
    page.press("th :text('Confidence')", "Enter")
    falling = rules["confidence"][list(map(int, column(page, 1)))]
    assert list(falling) == sorted(rules["confidence"], reverse=True)
    page.keyboard.press("Enter")
    assert column(page, 4) == [f"{each:.1%}" for each in falling[::-1]]

    page.select_option("#leaves-class", "mid")
    shares = model.to_frame()["probability_mid"]
    best = int(column(page, 1)[0])
    assert (shares[best], column(page, 6)[0]) == (
        shares[rules.index].max(),
        f"{shares[best] / shares[0]:.2f}",
    )
    page.locator("#leaves .link").first.click()
    expect(page.locator(f"#node-{best}")).to_be_in_viewport(ratio=0.99)
    expect(page).to_have_url(re.compile(f"#node={best}$"))
    page.reload()
    assert (selected(page), rule(page)) == (best, rules["rule"][best])


def test_a_regressors_many_leaves_come_a_page_at_a_time(opened):
    model = trained("forest of numbers", 2, 8)
    page, rules = opened(model), model.estimators_[1].to_rules().set_index("node")
    page.click("nav :text('Leaves')")
    page.select_option("#picker", index=1)
    page.click("th :text('Prediction')")
    assert len(column(page, 1)) == 50 < len(rules)
    page.click("#more-leaves")
    shown = rules["prediction"][list(map(int, column(page, 1)))]
    assert list(shown) == sorted(rules["prediction"], reverse=True)[:100]


def test_copied_sql_selects_just_the_leafs_rows(opened):
    """The page gathers the rule. `test_sql.py` tries its clauses on every type and engine."""
    model, rows = hard_cases.mixed_models()["cart"], hard_cases.mixed_rows()
    page, ends = opened(model, max_categories=1), model.apply(rows)
    database = duckdb.connect().register("data", rows.append_column("id", pa.array(range(len(rows)))))
    page.click("nav :text('Leaves')")
    for place, leaf in enumerate(column(page, 1)[:5]):
        page.locator("#leaves :text('Copy SQL')").nth(place).press("Enter")
        found = database.execute(f"SELECT id FROM data WHERE {clipboard(page)} ORDER BY id").fetchall()
        assert [row for (row,) in found] == np.flatnonzero(ends == int(leaf)).tolist()
    expect(page.locator("#copied")).to_have_text("Copied the rule as SQL for DuckDB.")

    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject() }")  # as in a frame
    page.click("#node-copy :text-is('Copy')")
    assert clipboard(page) == model.to_rules(max_categories=1).set_index("node")["rule"][int(leaf)]


def test_sql_names_every_category_or_is_refused(opened):
    model = DecisionTreeClassifier(features=["port"]).fit(PORTS, "y")
    page = opened(model, max_categories=3)
    go_to(page, 2)
    page.click("#node-copy :text('Copy SQL')")
    found = duckdb.from_arrow(PORTS).filter(clipboard(page)).fetchall()
    assert sorted(port for port, _ in found) == sorted(PORTS["port"].to_numpy()[model.apply(PORTS) == 2])
    page = opened(trees.awkward("$title ${x} {0}"), dialect="spark")
    expect(page.locator("#node-copy :text('Copy SQL')")).to_be_disabled()
    assert "Cannot write exact SQL for Spark SQL" in page.text_content("#node-sql")


def test_the_mouse_steps_through_matches_while_nothing_else_moves(opened):
    model = trees.fitted("cart")
    page, nodes = opened(model), model.to_frame()
    matches = list(nodes["node"][nodes["condition"].str.contains("size >", na=False)])
    steady = "#next, #previous, #stage, #importances button"
    before = boxes(page, steady)
    page.fill("#search", "SIZE >")
    for name, node in [
        ("next", matches[0]),
        ("next", matches[1]),
        ("previous", matches[0]),
        ("previous", matches[-1]),
    ]:
        page.click(f"#{name}")
        assert selected(page) == node
        expect(page.locator(f"#node-{node} mark")).to_be_in_viewport(ratio=0.99)
        assert boxes(page, steady) == before
    assert page.text_content("#found") == f"{len(matches)} of {len(matches)}"
    for _ in range(2):
        page.locator("#importances button").first.click()
        assert boxes(page, steady) == before


def test_a_search_finds_what_can_be_seen(opened):
    page = opened(DecisionTreeClassifier(features=["port"]).fit(PORTS, "y"), max_categories=3)
    go_to(page, 2)
    assert "or missing" in rule(page)
    page.fill("#search", "missing")  # in a rule, but on no card
    assert page.text_content("#found") == "0 found"
    page.fill("#search", "P151")
    settle(page)
    assert page.text_content("#found") == "1 found"
    assert is_within(*boxes(page, ".card mark"), *boxes(page, ".card.match .title"))
    page.click("#node-0 .fold")
    expect(page.locator("#node-0 .fold.match")).to_be_visible()


@pytest.mark.parametrize(("key", "node"), [("ArrowRight", 1), ("ArrowDown", 2)])
def test_an_arrow_works_just_after_loading(opened, key, node):
    page = opened(trees.full(2))
    page.keyboard.press(key)
    assert selected(page) == node


def test_the_kept_round_is_marked_on_the_curve(opened):
    model = GradientBoostingClassifier(60, learning_rate=0.8, n_iter_no_change=5)
    model.fit(tables.class_table(400), "label")
    page, kept, losses = opened(model), len(model.estimators_) // 3, model.validation_score_
    assert kept < len(losses)
    assert f"log loss{losses[kept - 1]:#.4g}" in page.locator("#scores section").last.text_content()
    assert f"kept: round {kept}" in page.locator("#loss text").all_text_contents()
    dot, points = (
        page.locator("#loss circle").last,
        page.locator("#loss polyline").last.get_attribute("points"),
    )
    assert points.split()[kept - 1] == f"{dot.get_attribute('cx')},{dot.get_attribute('cy')}"
    chart = boxes(page, "#loss > svg")[0]
    assert all(is_within(label, chart) for label in boxes(page, "#loss text"))


@pytest.mark.parametrize(
    ("kind", "down", "up"),
    [("boosted pair", "towards false", "towards true"), ("boosted classes", "away from low", "towards low")],
)
def test_a_boosted_tree_names_its_class_in_that_classs_colour(opened, kind, down, up):
    model = trained(kind)
    page, index = opened(model), int(kind == "boosted classes")
    assert page.text_content("#node-prediction") == "0 no change"
    page.select_option("#picker", index=index)
    settle(page)
    steps = model.estimators_[index].to_frame()["prediction"]
    script = (
        "all => all.map((card) => [card.dataset.node, card.style.getPropertyValue('--colour'), card.title])"
    )
    cards = [each for each in page.locator(".card").evaluate_all(script) if each[0] != "0"]
    assert len(cards) > 10
    for node, colour, title in cards:
        step, words = title.splitlines()[1].split(" ", 1)
        assert float(step) == pytest.approx(steps[int(node)], rel=0.01)
        assert words == (up if float(step) > 0 else down)
        assert (colour == class_colour(1)) == (words == up)
        assert (colour == class_colour(0)) == (words == "towards false")


def test_the_picker_and_the_tree_agree_after_going_back(opened):
    page = opened(trained("forest"))
    page.select_option("#picker", index=3)
    go_to(page, 5)
    expect(page).to_have_url(re.compile("#tree=3&node=5$"))
    shown = page.inner_text("#node")
    page.goto("about:blank")
    page.go_back()
    assert (selected(page), page.input_value("#picker"), page.inner_text("#node")) == (5, "Tree 3", shown)
    page.evaluate("location.hash = 'tree=99&node=x&view=none'")
    expect(page.locator("#picker")).to_have_value("Tree 0")
    assert selected(page) == 0


@pytest.mark.parametrize("shape", ["deep", "wide"])
def test_print_holds_every_node_with_its_edges_attached(opened, shape):
    model = trees.full(5) if shape == "deep" else ID3Classifier(features=["port"]).fit(PORTS[:30], "y")
    page = opened(model)
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    expect(page.locator("#stage")).to_be_hidden()
    expect(page.locator(".printed").first).to_be_visible()
    printed = page.locator(".printed").evaluate_all("all => all.map((card) => Number(card.dataset.node))")
    assert set(printed) == set(model.to_frame()["node"])
    assert cut_text(page, ".printed") == []
    sheets = boxes(page, ".sheet")
    assert all(sheet["height"] < 1000 for sheet in sheets)
    assert all(card["width"] > 110 and card["right"] <= 701 for card in boxes(page, ".printed"))
    into, cards = (
        boxes(page, ".fork > .branch > .edge:first-child"),
        boxes(page, ".fork > .branch > .printed"),
    )
    assert len(into) == len(model.to_frame()) - 1
    for edge, card in zip(into, cards, strict=True):
        assert (edge["right"], edge["top"]) == pytest.approx(
            (card["left"], card["top"] + card["height"] / 2), abs=1
        )

    page.emulate_media(media="null")
    expect(page.locator(".printed")).to_have_count(0)
    pdf = page.pdf(format="A4", landscape=True)
    assert all(float(x) < float(y) for x, y in re.findall(rb"/MediaBox \[0 0 (\S+) (\S+)\]", pdf))
    assert pdf.count(b"/Type /Page\n") >= sum(sheet["height"] for sheet in sheets) / 1040
    assert b"/Subtype /Image" not in pdf


def test_a_huge_tree_prints_the_part_that_is_selected(opened):
    page = opened(trees.full(10))
    go_to(page, 2046)
    page.emulate_media(media="print")
    note = "too large to print whole. These pages hold 1,023 of 2,047 nodes, from node 2 down"
    expect(page.locator("#sheets")).to_contain_text(note)


def test_an_evaluations_wide_table_prints_every_column_within_the_page(opened):
    model = trees.fitted("cart")
    evaluation = model.evaluate(tables.class_table(300, seed=1), by="colour")
    page = opened(model, evaluation=evaluation)
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    section = page.locator("section:has(> h3:text-is('By colour'))")
    expect(section).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 700
    cells = section.locator("tbody tr:first-child td:visible").all_text_contents()
    first = evaluation.by[["rows", *evaluation.metrics]].iloc[0]
    assert list(map(float, cells)) == pytest.approx(list(first), abs=1e-4)


def swipe(page, *fingers):
    """Each finger goes from one place to another, through the browser's own handling of gestures."""
    session = page.context.new_cdp_session(page)
    for step in np.linspace(0, 1, 6):
        places = [np.add(start, step * np.subtract(stop, start)) for start, stop in fingers]
        points = [{"id": finger, "x": x, "y": y} for finger, (x, y) in enumerate(places)]
        session.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


def test_fingers_pinch_pan_and_scroll_the_page(opened_on_phone):
    page = opened_on_phone(trees.full(3))
    page.tap("#node-0 .fold")
    expect(page.get_by_role("treeitem")).to_have_count(1)
    (first,), y = boxes(page, "#node-0"), boxes(page, "#stage")[0]["top"] + 200
    swipe(page, [(200, y - 40), (200, y - 80)], [(200, y + 40), (200, y + 80)])
    (pinched,) = boxes(page, "#node-0")
    assert pinched["width"] == pytest.approx(2 * first["width"], rel=0.02)
    swipe(page, [(100, y), (200, y)])
    assert boxes(page, "#node-0")[0]["left"] == pytest.approx(pinched["left"] + 100, abs=1)
    assert page.evaluate("[scrollY, visualViewport.scale]") == [0, 1]
    swipe(page, [(200, y), (200, y - 180)])
    assert page.evaluate("scrollY") > 100


def test_tapping_an_importance_brings_its_split_onto_a_phones_screen(opened_on_phone):
    page = opened_on_phone(trees.full(3))
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.tap("#importances button")
    expect(page.locator(".card[aria-selected=true]")).to_be_in_viewport(ratio=0.99)


def test_a_short_class_name_is_not_cut_by_a_large_count_of_rows(opened):
    model = C45Classifier().fit([[1], [2], [3]], ["late", "on time", "on time"], np.full(3, 4e7))
    assert cut_text(opened(model), ".outcome, .outcome > *") == []


def test_the_wheel_scrolls_a_small_window(opened):
    page = opened(trees.full(3))
    page.set_viewport_size({"width": 600, "height": 700})
    page.hover("#stage")
    page.mouse.wheel(0, 120)
    expect(page.locator("h1")).not_to_be_in_viewport()


def test_long_class_names_can_be_read_on_a_phone(opened_on_phone):
    names = [f"Arrived {when} because of the weather at the origin" for when in ("early", "much too late")]
    page = opened_on_phone(DecisionTreeClassifier().fit([[1], [2], [3]], [*names, names[1]]))
    assert page.locator("#legend li").all_text_contents() == names
    assert page.text_content("#node-0 .outcome :first-child") == names[1]
    assert (
        cut_text(page, ".outcome :first-child, .outcome, #legend, #legend li, #node-prediction, .meter") == []
    )
    page.tap("nav :text('Leaves')")
    assert page.evaluate("[document.documentElement.scrollWidth, innerWidth]") == [390, 390]
