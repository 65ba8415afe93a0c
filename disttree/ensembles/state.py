"""The trees that an ensemble has so far, and their checkpoints."""

import json
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from disttree._io.journal import announce, note
from disttree._native import Array
from disttree.errors import counted
from disttree.growth.grow import StateStore
from disttree.model.ensemble import Ensemble
from disttree.model.file import trees_as_json, trees_from_json
from disttree.model.tree import Tree

_WORK_FOR_A_SAVE = 10  # each save writes every tree, so saving takes at most about a tenth of the time


class EnsembleState:
    def __init__(self, checkpoint: StateStore | None) -> None:
        self._checkpoint, self._next_save = checkpoint, 0.0
        self.trees: list[Tree] = []
        self.history: dict[str, Any] = {}
        self.prior: Array = np.empty(0)
        if checkpoint is not None and (state := checkpoint.load()) is not None:
            self.trees = trees_from_json(state["trees"].tobytes())
            self.history = json.loads(state["history"].tobytes())
            announce(f"Resuming from the checkpoint, after {counted(len(self.trees), 'tree')}")
            note(resumed_after_trees=len(self.trees))

    def model(self, description: Mapping[str, Any]) -> Ensemble:
        return Ensemble(trees=tuple(self.trees), prior=self.prior, history=self.history, **description)

    def save(self, is_finished: bool = False) -> None:
        began = time.monotonic()
        if self._checkpoint is not None and (is_finished or began >= self._next_save):
            texts = {"trees": trees_as_json(self.trees), "history": json.dumps(self.history).encode()}
            arrays = {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}
            self._checkpoint.save(arrays, is_finished)
            self._next_save = began + _WORK_FOR_A_SAVE * (time.monotonic() - began)
