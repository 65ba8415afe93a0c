"""Draw the flights tree, write its report, and take a screenshot of that, as the README shows them.

    python examples/pictures.py build/pictures

The screenshot needs Playwright, and Chromium on the PATH. `flights.py` says where the data comes from.
"""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from flights import write_flights
from sklearn.base import clone

from disttree import DecisionTreeClassifier


def take_screenshot(chromium: str, report: Path, picture: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking"],
            chromium_sandbox=os.geteuid() != 0,  # it refuses to run as root
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.goto(report.resolve().as_uri())
        page.fill("#search", "carrier")
        page.click("#next")
        page.click("#fit")
        page.wait_for_selector(".card[aria-selected=true]:has-text('carrier')")
        page.screenshot(path=picture)


def main(folder: Path) -> None:
    with TemporaryDirectory() as data:
        write_flights(Path(data))
        model = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=200).fit(data, "arrival")
        # The report shows held-out metrics, so its tree is not trained on December.
        *earlier, december = (Path(data) / f"month={month}" for month in range(1, 13))
        reported = clone(model).fit(earlier, "arrival")
        report = reported.to_html(evaluation=reported.evaluate(december, pos_label="late"))

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "flights-tree.svg").write_text(model.to_svg(max_depth=3), encoding="utf-8")
    (folder / "flights-report.html").write_text(report, encoding="utf-8")
    if (chromium := shutil.which("chromium")) and find_spec("playwright"):
        take_screenshot(chromium, folder / "flights-report.html", folder / "flights-report.png")
    else:
        print("No screenshot was taken: that needs Playwright and Chromium.", file=sys.stderr)

    rules = model.to_rules(max_categories=2)[["rule", "prediction", "support", "confidence"]]
    print(rules.head(5).to_string(index=False, float_format="{:.1%}".format))
    flight = dict.fromkeys(model.feature_names_in_) | {"dep_delay": 18, "carrier": "UA"}
    path = model.decision_path(flight)[["condition", "value", "rows", "prediction", "probability_late"]]
    print(f"\nA United flight that left 18 minutes late:\n{path.to_string(index=False)}")
    print(f"\nThe pictures are in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/pictures"))
