"""The trees that an ensemble has so far, and their checkpoints."""

import json
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from disttree._io.journal import announce, note
from disttree._native import Array
from disttree.ensembles.appending import appended
from disttree.errors import counted
from disttree.growth.grow import StateStore
from disttree.model.distributions import ValueGrid
from disttree.model.ensemble import Ensemble
from disttree.model.file import trees_as_json, trees_from_json
from disttree.model.tree import Tree

_WORK_FOR_A_SAVE = 10  # each save writes every tree, so saving takes at most about a tenth of the time


class EnsembleState:
    def __init__(self, checkpoint: StateStore | None, earlier: Ensemble | None = None) -> None:
        """An `earlier` model's trees come first. They speak of its categories, so shards cannot take them."""
        self._checkpoint, self._next_save, self.earlier = checkpoint, 0.0, earlier
        self.trees: list[Tree] = [] if earlier is None else list(earlier.trees)
        self.n_earlier = len(self.trees)
        self.history: dict[str, Any] = {} if earlier is None else _history_of_kept_rounds(earlier)
        self.prior: Array = np.empty(0)
        self.scores: ValueGrid | None = None  # of the training rows, if boosting ended with them at hand
        if checkpoint is not None and (state := checkpoint.load()) is not None:
            self.trees += trees_from_json(state["trees"].tobytes())
            self.history = json.loads(state["history"].tobytes())
            announce(f"Resuming from the checkpoint, after {counted(len(self.trees), 'tree')}")
            note(resumed_after_trees=len(self.trees))

    @property
    def new_trees(self) -> list[Tree]:
        return self.trees[self.n_earlier :]

    def record(self, name: str, n_rounds: int, loss: float) -> None:
        """Add a round's loss to a curve that lacks it.

        An earlier model's curve leads up to it only if it ends on the same loss, so is of the same rows.
        """
        if name not in self.history:
            known = [] if self.earlier is None else self.earlier.history.get(name, [])
            is_same = known[n_rounds - 1 : n_rounds] == [loss]
            if not is_same and n_rounds > 1:
                self.history.pop(f"initial_{name}", None)
            self.history[name] = known[: n_rounds - 1] if is_same else [None] * (n_rounds - 1)
        self.history[name] += [loss] * (n_rounds - len(self.history[name]))

    def model(self, description: Mapping[str, Any]) -> Ensemble:
        new = Ensemble(trees=tuple(self.new_trees), prior=self.prior, history=self.history, **description)
        return new if self.earlier is None else appended(self.earlier, new)

    def save(self, is_finished: bool = False) -> None:
        began = time.monotonic()
        if self._checkpoint is not None and self.new_trees and (is_finished or began >= self._next_save):
            texts = {"trees": trees_as_json(self.new_trees), "history": json.dumps(self.history).encode()}
            arrays = {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}
            self._checkpoint.save(arrays, is_finished)
            self._next_save = began + _WORK_FOR_A_SAVE * (time.monotonic() - began)


def _history_of_kept_rounds(model: Ensemble) -> dict[str, Any]:
    """Early stopping leaves the history of more rounds than it keeps. Those are grown again."""
    n_rounds = len(model.trees) // len(model.prior)
    history = {name: value for name, value in model.history.items() if name.startswith("initial_")}
    if model.is_boosted and len(losses := model.history.get("train_loss", [])) >= n_rounds:
        history["train_loss"] = losses[:n_rounds]
    if isinstance(damped := model.history.get("damped_from_round"), int) and damped <= n_rounds:
        history["damped_from_round"] = damped
    return history
