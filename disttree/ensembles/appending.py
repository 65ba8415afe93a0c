"""Put new trees after an earlier model's, though the two may have seen different categories.

The joint feature tells apart any two values that either did. Each tree's lists of codes are then rewritten,
so that it sends every value, seen or not, where it did before.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from disttree._native import Int64s
from disttree.columns import Kind, Value
from disttree.dataset.earlier import common_type
from disttree.model.ensemble import Ensemble
from disttree.model.lineage import OWN_KEYS
from disttree.model.schema import Feature
from disttree.model.tree import NONE, Tree


def appended(earlier: Ensemble, new: Ensemble) -> Ensemble:
    """Described as the new one is. Both have the same features and classes."""
    features = tuple(map(_joint_feature, earlier.features, new.features))
    trees = [*recoded_trees(earlier, features), *recoded_trees(new, features)]
    tags = {key: value for key, value in earlier.metadata.items() if key not in OWN_KEYS}
    metadata = tags | new.metadata | {"continued_from": earlier.fingerprint}
    return replace(new, features=features, trees=tuple(trees), metadata=metadata)


def recoded_trees(model: Ensemble, features: Sequence[Feature]) -> list[Tree]:
    """The model's trees, with the category codes of these other features."""
    former_codes = {
        number: _former_codes(other, own)
        for number, (other, own) in enumerate(zip(features, model.features, strict=True))
        if own.is_categorical and _grouping(other) != _grouping(own)
    }
    return [_recoded(tree, former_codes) for tree in model.trees]


def bins_of_codes(joint: Feature, own: Feature) -> tuple[int, ...]:
    """For each code of the joint feature, that of its values in `own`. Empty if they need no translation."""
    is_same = not own.categories or _grouping(joint) == _grouping(own)
    return () if is_same else tuple(_former_codes(joint, own).tolist())


def _grouping(feature: Feature) -> object:
    return feature.categories, feature.rare, feature.unlisted_are_rare


def _codes(feature: Feature) -> tuple[dict[Value, int], int]:
    """Of the values that it lists, and of any other."""
    codes = {value: code for code, value in enumerate(feature.categories or (), 1)}
    other = feature.rare_code if feature.unlisted_are_rare else feature.unseen_code
    return codes | dict.fromkeys(feature.rare, feature.rare_code), other


def _joint_feature(old: Feature, new: Feature) -> Feature:
    if new.kind is Kind.EMPTY:
        return replace(old, missing_share=new.missing_share)
    joint = replace(new, type=common_type(old, new))
    if old.kind is Kind.EMPTY or _grouping(old) == _grouping(new):
        return joint
    (old_codes, old_other), (new_codes, new_other) = _codes(old), _codes(new)
    pairs = {
        value: (old_codes.get(value, old_other), new_codes.get(value, new_other))
        for value in sorted({*old_codes, *new_codes})
    }
    # Only one group of values can share the rare code, so those of any other become categories.
    if unlisted_are_rare := old.unlisted_are_rare or new.unlisted_are_rare:
        shared = (old_other, new_other)
    else:
        groups = Counter(at for at in pairs.values() if at[0] >= old.rare_code and at[1] >= new.rare_code)
        shared = max(groups, key=groups.__getitem__, default=(NONE, NONE))
    return replace(
        joint,
        categories=tuple(value for value, pair in pairs.items() if pair != shared),
        rare=tuple(value for value, pair in pairs.items() if pair == shared and not unlisted_are_rare),
        unlisted_are_rare=unlisted_are_rare,
    )


def _former_codes(joint: Feature, own: Feature) -> Int64s:
    """For each code of the joint feature that a tree may list, the code of its values in `own`."""
    codes, other = _codes(own)
    former = [0, *(codes.get(value, other) for value in (*(joint.categories or ()), *joint.rare[:1]))]
    return np.array(former + [other] * joint.unlisted_are_rare, np.int64)


def _recoded(tree: Tree, former_codes: Mapping[int, Int64s]) -> Tree:
    branching = tree.branching
    if not np.isin(branching.feature, list(former_codes)).any():
        return tree
    lengths, lists = np.zeros(len(tree), np.int64), []
    for node in np.flatnonzero(branching.category_start < branching.category_stop).tolist():
        codes, branches = branching.categories_at(node)
        if (former := former_codes.get(branching.feature[node])) is not None:
            at = np.minimum(np.searchsorted(codes, former), len(codes) - 1)
            codes = np.flatnonzero(codes[at] == former)
            branches = branches[at[codes]]
        lengths[node] = len(codes)
        lists.append((codes, branches))
    stop, (codes, branches) = np.cumsum(lengths), map(np.concatenate, zip(*lists, strict=True))
    return replace(
        tree,
        branching=branching._replace(
            category_start=stop - lengths, category_stop=stop, category_code=codes, category_branch=branches
        ),
    )
