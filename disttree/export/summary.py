"""A model in a few words, and one tree picked out of it."""

from disttree.errors import InputError, counted, printable
from disttree.export.shares import Shares
from disttree.model import Ensemble, Fitted, Model

_ALGORITHMS = {"cart": "CART", "id3": "ID3", "c45": "C4.5"}


def facts(model: Fitted) -> list[str]:
    task = "classification" if model.is_classifier else "regression"
    size = [f"{model.n_leaves:,} {'leaf' if model.n_leaves == 1 else 'leaves'}", f"depth {model.depth:,}"]
    if isinstance(model, Model):
        name = _ALGORITHMS.get(model.algorithm, model.algorithm)
        return [f"{name} {task} tree", Shares(model).size(0), *size]
    return [ensemble_kind(model), *score_facts(model), *size]


def ensemble_kind(model: Ensemble) -> str:
    name = "Gradient boosting" if model.is_boosted else "Random forest"
    task = "classification" if model.is_classifier else "regression"
    return f"{name} for {task}, with {counted(len(model.trees), 'tree')}"


def score_facts(model: Ensemble) -> list[str]:
    """What stands between the trees' sum and the prediction."""
    offset = [] if model.offset is None else [f"adds the offset {printable(model.offset)} to its score"]
    return [*offset, *(["predicts the exponential of its score"] if model.link == "log" else [])]


def loss_curves(model: Ensemble) -> dict[str, list[float | None]]:
    names = {"train_loss": "training loss", "validation_loss": "validation loss"}
    return {name: model.history[key] for key, name in names.items() if model.history.get(key)}


def kept_rounds(model: Ensemble) -> int:
    """Boosting's curves go on past these, through the rounds that early stopping discarded."""
    return len(model.trees) // len(model.prior)


def kept_losses(model: Ensemble) -> dict[str, float]:
    """The losses of the model as it is, by the names of `loss_curves`."""
    last = kept_rounds(model) - 1
    losses = {name: curve[last] for name, curve in loss_curves(model).items() if last < len(curve)}
    return {name: loss for name, loss in losses.items() if loss is not None}


def final_scores(model: Ensemble) -> list[str]:
    scores = {**kept_losses(model), "out-of-bag score": model.history.get("oob_score")}
    return [f"{name} {score:.4g}" for name, score in scores.items() if score is not None]


def picked_tree(model: Fitted, number: int | None) -> Model:
    """The tree that `--tree` names. A single tree needs no naming."""
    members = model.members if isinstance(model, Ensemble) else (model,)
    choices = f"from 0 to {len(members) - 1}"
    if number is None and isinstance(model, Ensemble):
        raise InputError(
            f"This output shows one tree, and the model is an ensemble. Add --tree N, {choices}."
        )
    if (number or 0) >= len(members):
        raise InputError(
            f"--tree is {number}, but the model has {counted(len(members), 'tree')}. Choose {choices}."
        )
    return members[number or 0]
