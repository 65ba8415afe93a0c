"""`disttree importance` and `disttree dependence`, and their plots."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from disttree import DecisionTreeClassifier
from tests.helpers.command import output, refusal

SVG = "{http://www.w3.org/2000/svg}"


def test_importance(model):
    flags = ["--scoring", "log_loss,f1", "--n-repeats", 3, "--random-state", 4, "--of", "size,colour"]
    found, _ = json.loads(output("importance", "model.json", "data", *flags, "--json"))["importances"]
    options = {"scoring": "log_loss", "n_repeats": 3, "random_state": 4, "features": ["size", "colour"]}
    expected = model.permutation_importance("data", **options)
    assert [each["repeats"] for each in found["features"]] == expected.importances.tolist()
    assert "rise in log_loss" in output("importance", "model.json", "data", *flags, "--out", "plot.svg")
    assert Path("plot.svg").read_text(encoding="utf-8") == expected.to_svg()
    assert ".html or .svg" in refusal("importance", "model.json", "data", "--out", "model.json")


def test_dependence(model):
    command = ["dependence", "model.json", "data", "--on", "count,when", "--grid-resolution", 3]
    found = json.loads(output(*command, "--values", "count=2,4.5,", "--of-class", "mid", "--json"))
    options = {"grid_resolution": 3, "custom_values": {"count": [2, 4.5, None]}, "of_class": "mid"}
    expected = model.partial_dependence("data", ["count", "when"], **options)
    assert found["average"] == {"probability_mid": expected.average[0].tolist()}
    assert found["features"][0] == {"name": "count", "values": [2, 4.5, None]}
    assert list(pd.to_datetime(found["features"][1]["values"])) == list(expected.grid_values[1])
    assert "probability_high" in output(*command, "--out", "plot.html")
    assert Path("plot.html").read_text(encoding="utf-8").count("mean probability of") == 3
    assert "a feature of --on" in refusal(*command, "--values", "size=1")
    assert "a list of int64" in refusal(*command, "--values", "count=many")


def test_the_users_text_stays_text():
    name, words = '<b a="1">&', ["<script>", "</svg>\x1b", "$x$"]
    data = pd.DataFrame({name: words * 4, "<n>": range(12), "<y>": words * 4})
    tree = DecisionTreeClassifier().fit(data, "<y>")
    results = [tree.partial_dependence(data, each) for each in (name, "<n>", [name, "<n>"])]
    for result in (*results, tree.permutation_importance(data)):
        root = ElementTree.fromstring(result.to_svg())
        tags = {each.tag.removeprefix(SVG) for each in root.iter()}
        assert tags <= {"svg", "g", "rect", "path", "text", "title", "circle", "polyline"}
        assert "<n>" in "".join(root.itertext()) or name in "".join(root.itertext())
        assert not any(each in result._repr_html_() for each in ("<script", "<b ", "<n>", "<y>", "\x1b"))
