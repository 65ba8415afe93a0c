"""A tree as the nested `If` and `Else` of MLlib's `toDebugString`."""

from collections.abc import Iterator

from disttree.columns.types import Kind
from disttree.export.vocabulary import Vocabulary
from disttree.model.model import Model
from disttree.spark.scoring import TrainedModel


def tree_lines(trained: TrainedModel, indent: int) -> Iterator[str]:
    """Of a single tree. Walks with a stack, since it may be deeper than Python's recursion allows."""
    model = trained.model
    assert isinstance(model, Model)
    tree, words = model.tree, Vocabulary(model)
    position = {name: index for index, name in enumerate(trained.features)}
    predictions = tree.value[:, 0].tolist()
    if model.is_classifier:
        predictions = trained.labels.take(trained.places[model.node_class]).to_pylist()
    waiting = [(0, "")]
    while waiting:
        node, heading = waiting.pop()
        margin = " " * (indent + int(tree.depth[node]))
        if heading:
            yield margin[1:] + heading
        if tree.is_leaf[node]:
            yield f"{margin}Predict: {predictions[node]}"
            continue
        subject = f"feature {position[model.features[tree.branching.feature[node]].name]}"
        for branch, word in ((1, "Else"), (0, "If")):
            missing = " or missing" if tree.branching.missing_branch[node] == branch else ""
            test = f"{word} ({subject} {_test(model, words, node, branch)}{missing})"
            waiting.append((int(tree.branching.first_child[node]) + branch, test))


def _test(model: Model, words: Vocabulary, node: int, branch: int) -> str:
    tree, branching = model.tree, model.tree.branching
    feature = model.features[branching.feature[node]]
    if tree.tests_threshold[node]:
        threshold = tree.threshold[node]
        shown = float(threshold) if feature.kind is Kind.NUMBER else words.threshold(node)
        return f"{'>' if branch else '<='} {shown}"
    # The set is that of the branch which a category that the node never saw does not take.
    own = int(branching.default_branch[node] == 0)
    listed = slice(branching.category_start[node], branching.category_stop[node])
    codes = branching.category_code[listed][branching.category_branch[listed] == own].tolist()
    names, values = words.categories(branching.feature[node]), feature.categories or ()
    is_number = feature.kind is Kind.NUMBER
    shown = ",".join(
        str(float(values[code - 1])) if is_number and code <= len(values) else names[code] for code in codes
    )
    return f"{'in' if branch == own else 'not in'} {{{shown}}}"
