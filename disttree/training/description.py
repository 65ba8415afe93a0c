"""What a single tree and an ensemble both record of their data and parameters."""

from dataclasses import replace
from typing import Any

from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData
from disttree.ensembles.losses import loss_class
from disttree.model.lineage import COMMONEST_CLASS, lineage


def description(dataset: EncodedData, parameters: Parameters) -> dict[str, Any]:
    plan, shares, nesting = dataset.plan, dataset.plan.missing_shares, dataset.nesting
    features = (bins.feature for bins in plan.bins)
    of_scores: dict[str, Any] = (
        {"link": loss_class(parameters).link_name, "offset": dataset.offset} if parameters.is_boosting else {}
    )
    metadata = lineage(dataset.lineage, plan.n_rows)
    if plan.class_rows is not None and (parameters.class_weight or dataset.offset is not None):
        metadata[COMMONEST_CLASS] = int(plan.class_rows.argmax())  # the model's own values no longer tell
    return of_scores | {
        "features": tuple(
            replace(each, missing_share=shares[each.name], nesting=nesting.get(each.name))
            for each in features
        ),
        "target": replace(plan.target, name=dataset.target_name),
        "columns": dataset.columns,
        "all_columns": dataset.all_columns,
        "algorithm": parameters.algorithm,
        "parameters": parameters.as_json(),
        "metadata": metadata,
    }
