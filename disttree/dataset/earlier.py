"""Match data to an earlier model that is to gain trees on it, and give each row that model's scores."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from disttree.columns import Kind, describe_type, value_words
from disttree.dataset.binning.bins import QuantileBins, by_ordered_feature
from disttree.dataset.binning.plan import Plan
from disttree.errors import InputError, InputTypeError, listed
from disttree.model.ensemble import Ensemble
from disttree.model.ensemble_predictor import EnsemblePredictor
from disttree.model.ensemble_routing import joined
from disttree.model.schema import Feature, Target

AFRESH = "or train a new model"


def earlier_predictor(model: Ensemble, plan: Plan, schema: pa.Schema) -> EnsemblePredictor:
    """It reads raw values, since the model's thresholds and categories need not be those of the bins."""
    require_same_columns(model, plan)
    return EnsemblePredictor(replace(model), schema)  # a copy has no cached properties to send to tasks


def require_same_columns(model: Ensemble, plan: Plan) -> None:
    old, new = model.target, plan.target
    if old.classes is not None and (old.kind, old.classes) != (new.kind, new.classes):
        raise InputError(
            f"The model to continue has the classes {_classes(old)}, but this data has {_classes(new)}. "
            f"Give rows of just those classes, {AFRESH}."
        )
    names, found = {each.name for each in model.features}, {bins.feature.name for bins in plan.bins}
    if lacking := sorted(names - found):
        raise InputError(
            f"The model to continue has {listed(lacking)} among its features, and this fit does not. "
            f"Give those columns, and name all the model's in `features`; {AFRESH}."
        )
    if added := sorted(found - names):
        raise InputError(
            f"This fit has {listed(added)} among its features, and the model to continue does not. "
            f"Leave those columns out, {AFRESH}."
        )
    for feature, bins in zip(model.features, plan.bins, strict=True):
        common_type(feature, bins.feature)


def common_type(old: Feature, new: Feature) -> pa.DataType:
    """One that holds the values of both. A column that had no values may become anything."""
    if Kind.EMPTY in (old.kind, new.kind):
        return new.type if old.kind is Kind.EMPTY else old.type
    if old.kind is new.kind and old.is_categorical != new.is_categorical:
        raise InputTypeError(
            f"Column {old.name!r} is {'' if old.is_categorical else 'not '}categorical in the model to "
            f"continue, unlike here. Make `categorical` agree, {AFRESH}."
        )
    mismatch = InputTypeError(
        f"Column {old.name!r} is {describe_type(new.type)} here, but {describe_type(old.type)} in the model "
        f"to continue. Convert it, {AFRESH}."
    )
    if old.kind is not new.kind:
        raise mismatch
    try:
        schemas = [pa.schema({"": each.type}) for each in (old, new)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        raise mismatch from None


def lies_on_bins(model: Ensemble, plan: Plan) -> bool:
    """Whether the model's trees send encoded rows where they would send the raw ones."""
    if len(model.features) != len(plan.bins):
        return False
    for feature, bins in zip(model.features, plan.bins, strict=True):
        if replace(feature, type=bins.feature.type, missing_share=None, nesting=None) != bins.feature:
            return False
    threshold = np.concatenate([tree.threshold for tree in model.trees])
    return all(
        set(threshold[nodes]) <= {*bins.edges, np.inf}
        for _, bins, nodes in by_ordered_feature(joined(model.trees)[0], plan.bins)
        if isinstance(bins, QuantileBins)
    )


def _classes(target: Target) -> str:
    return f"{listed(value_words(target.classes or (), target.type))} ({describe_type(target.type)})"
