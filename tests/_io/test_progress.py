"""An ensemble's progress shows how far it has come, its loss, and the time left."""

import io
import re
from types import SimpleNamespace

import pytest

from disttree import GradientBoostingRegressor, RandomForestRegressor
from disttree._io import progress
from disttree.cli.display import progress_display
from tests.helpers import tables


@pytest.mark.quick
def test_the_time_left_goes_by_this_run_s_recent_pace(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    countdown = progress.Countdown("rounds", 100, 1000)  # as after a checkpoint
    assert countdown.at(100) == (0.1, "100 of 1000 rounds")
    texts = {}
    for n_done in range(101, 1001):
        clock.now += 20 if n_done == 101 else 2  # the first compiles the kernels
        texts[n_done] = countdown.at(n_done, 0.25).text
    assert [texts[n_done] for n_done in (101, 700, 990, 1000)] == [
        "101 of 1000 rounds, loss 0.25, about 5.0 h left",
        "700 of 1000 rounds, loss 0.25, about 10 min left",
        "990 of 1000 rounds, loss 0.25, about 20 s left",
        "1000 of 1000 rounds, loss 0.25",
    ]


def test_boosting_prints_its_losses(capsys):
    model = GradientBoostingRegressor(4, n_iter_no_change=4, verbose=True).fit(
        tables.number_table(300), "amount"
    )
    line = r"round 3: done in \S+ s \(3 of 4 rounds, loss (\S+), validation loss (\S+), up to \d+ \w+ left\)"
    shown = map(float, re.search(line, capsys.readouterr().err).groups())
    history = model.model_.history
    assert list(shown) == pytest.approx([history["train_loss"][2], history["validation_loss"][2]], rel=1e-4)
    assert model.report_["passes"][-1]["name"] == "round 4"


def test_a_forest_prints_its_trees(capsys):
    RandomForestRegressor(40, max_depth=1, verbose=True).fit(tables.number_table(300), "amount")
    assert re.search(
        r"trees 1-32: done in \S+ s \(32 of 40 trees, about \d+ \w+ left\)", capsys.readouterr().err
    )


def test_on_a_terminal_the_rounds_share_one_bar(monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := io.StringIO())
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "120")
    with progress_display(quiet=False) as show:
        for n_done in (1, 2):
            show(f"round {n_done}", 1.0, progress.Standing(n_done / 8, f"{n_done} of 8 rounds, loss 0.5"))
    assert re.search(r"round 2 .* 25%.* 2 of 8 rounds, loss 0.5", terminal.getvalue())
