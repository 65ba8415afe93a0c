"""`disttree show`."""

from typing import Annotated

import typer

from disttree.cli import options
from disttree.errors import printable


def show(
    model: options.ModelPath,
    max_depth: Annotated[int | None, typer.Option(min=0, metavar="N", help="Stop at this depth.")] = None,
    max_categories: Annotated[int, typer.Option(min=1, metavar="N", help="Name this many in a test.")] = 20,
    tree: Annotated[int | None, options.option("N", "Print this tree of an ensemble.", min=0)] = None,
) -> None:
    """Print a model's tree, or an ensemble's summary, the importances, and what it was trained on."""
    from disttree.export.summary import ensemble_kind, final_scores, picked_tree, score_facts
    from disttree.export.text import text_lines
    from disttree.model import Ensemble
    from disttree.model.file import load_model
    from disttree.model.lineage import entries

    loaded = load_model(model)
    if isinstance(loaded, Ensemble) and tree is None:
        print("; ".join([ensemble_kind(loaded), *score_facts(loaded), *final_scores(loaded)]))
        print(f"Add --tree N, from 0 to {len(loaded.trees) - 1}, to print one.")
    else:
        loaded = picked_tree(loaded, tree)
        for line in text_lines(loaded, max_depth, max_categories):
            print(line)
    ranked = sorted(loaded.importances.items(), key=lambda item: -item[1])
    if used := [f"{printable(name)} {importance:.1%}" for name, importance in ranked if importance]:
        print(f"\nImportance: {', '.join(used)}")
    for name, value in entries(loaded.metadata):
        print(printable(f"{name}: {value}"))
    print(f"Leaves: {loaded.n_leaves:,}  Depth: {loaded.depth}  Fingerprint: {loaded.fingerprint}")
