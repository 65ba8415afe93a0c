"""The site builds with no warning, leaves nothing public out, and needs no other host."""

import html
import inspect
import re
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from urllib.parse import unquote

import pytest

import disttree
from disttree import errors
from tests import ROOT

MODULES = ("impurity", "mlflow", "spark")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def pages(site):
    # Material's page for a missing address has links from the root of a server.
    return {
        path: path.read_text(encoding="utf-8") for path in site.rglob("*.html") if path.name != "404.html"
    }


def public_objects():
    found = {name: getattr(disttree, name) for name in disttree.__all__}
    for name in MODULES:
        module = import_module(f"disttree.{name}")
        found |= {f"{name}.{member}": getattr(module, member) for member in module.__all__}
    kinds = [errors.DisttreeError, errors.DisttreeWarning]
    own = inspect.getmembers(errors, lambda each: inspect.isclass(each) and issubclass(each, tuple(kinds)))
    return found | {f"errors.{name}": kind for name, kind in own}


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


def entry_for(name, site, pages):
    """From its heading up to the next that is not one of its members."""
    page = pages.get(site / f"reference/{name.partition('.')[0]}.html", "")
    own = re.escape(f"disttree.{name}")
    found = re.search(
        rf'<h\d id="{own}".*?(?=<h\d id="disttree\.(?!{re.escape(name)}\.)|</article>)', page, re.DOTALL
    )
    assert found, f"Add {name} to docs/api.md."
    return found[0]


def test_every_public_name_is_in_the_reference(site, pages):
    for name, value in public_objects().items():
        summary = inspect.getdoc(value).partition("\n")[0].replace("`", "")
        assert summary in text_of(entry_for(name, site, pages)), name


def test_so_is_every_method_and_property(site, pages):
    for name, kind in public_objects().items():
        if not inspect.isclass(kind) or issubclass(kind, Exception):
            continue
        entry = entry_for(name, site, pages)
        # Under the class's attributes, or as inherited from another library.
        lists = re.findall(r"Attributes:.*?</ul>|it inherits .*?</p>", entry, re.DOTALL)
        listed = re.findall(r"\w+", text_of(" ".join(lists)))
        for key, member in inspect.getmembers(kind):
            is_accessor = name.startswith("spark.") and key[3:4].lower() + key[4:] in kind._declared()
            if key.startswith("_") or is_accessor:
                continue
            if callable(member) or isinstance(member, property | cached_property):
                assert f'id="disttree.{name}.{key}"' in entry or key in listed, (name, key)


def test_every_parameter_is_shown_with_its_own_default(site, pages):
    for name, kind in public_objects().items():
        if not name.endswith(("Classifier", "Regressor", "SearchCV")):
            continue
        text = text_of(entry_for(name, site, pages).partition("Parameters:")[2].partition("Examples:")[0])
        for key, parameter in inspect.signature(kind).parameters.items():
            shown = re.search(rf"(?<!\S){key} \((?:(?!\u2013).)*?(?:, default: (\S+) ?)?\) \u2013", text)
            assert shown, (name, key)
            assert (eval(shown[1]) if shown[1] else parameter.empty) == parameter.default, (name, key)


def test_every_link_leads_somewhere(pages):
    """MkDocs checks only those that are written in Markdown."""
    anchors = {path: set(re.findall(r' id="([^"]+)"', text)) for path, text in pages.items()}
    links = {
        (path.parent, link if not link.startswith("#") else path.name + link)
        for path, text in pages.items()
        for link in re.findall(r'<\w[^<>]* (?:href|src)="(?!https?:)([^"]+)"', text)
    }
    for folder, link in links:
        address, _, anchor = unquote(link).partition("#")
        assert (target := (folder / address).resolve()).exists(), (folder, link)
        assert not anchor or anchor in anchors[target], (folder, link)


def test_links_out_of_the_docs_lead_to_the_same_text(site, pages):
    assert 'href="repository/CHANGELOG.html"' in pages[site / "index.html"]
    assert 'href="examples/flights.py.html"' in pages[site / "repository/examples.html"]
    source = " ".join((ROOT / "examples/flights.py").read_text(encoding="utf-8").split())
    assert source in text_of(pages[site / "repository/examples/flights.py.html"])


def test_no_markdown_is_left_as_text(pages):
    """Python-Markdown is stricter than GitHub about the blank line before a list or a table."""
    for path, page in pages.items():
        text = re.sub(
            r"<pre.*?</pre>", "", page.partition("<article")[2].partition("</article>")[0], flags=re.DOTALL
        )
        assert "\\|" not in text, path
        prose = re.sub(r"<code.*?</code>", "code", text, flags=re.DOTALL)
        assert re.findall(r".*(?:\|---|`|\]\(|^ *- ).*", prose, re.MULTILINE) == [], path


def test_no_page_loads_anything_from_another_host(site, pages):
    for path, text in pages.items():
        assert re.findall(r'<(?!a )\w[^<>]* (?:href|src)="(?:https?:)?//[^"]+', text) == [], path
    for path in site.rglob("*.css"):
        assert (
            re.findall(r"""(?:url\(|@import )["']?(?:https?:)?//""", path.read_text(encoding="utf-8")) == []
        )
