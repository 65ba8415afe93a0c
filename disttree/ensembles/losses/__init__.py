"""The losses that boosting lowers, by name. Each family has a file."""

from pkgutil import resolve_name

from disttree.algorithms.parameters import Parameters, refusal
from disttree.ensembles.losses.base import Loss
from disttree.errors import listed

CLASS_LOSSES = {
    "log_loss": "log_loss:LogLoss",
}
REGRESSION_LOSSES = {
    "squared_error": "squared_error:SquaredError",
    "absolute_error": "pinball:AbsoluteError",
    "huber": "huber:Huber",
    "poisson": "tweedie:Poisson",
    "gamma": "tweedie:Gamma",
    "tweedie": "tweedie:Tweedie",
    "quantile": "pinball:Pinball",
}


def loss_class(parameters: Parameters) -> type[Loss]:
    known = REGRESSION_LOSSES if parameters.is_regression else CLASS_LOSSES
    if parameters.loss not in known:
        raise refusal("loss", parameters.loss, f"one of {listed(known)} for {parameters.task}")
    found: type[Loss] = resolve_name(f"{__name__}.{known[parameters.loss]}")
    return found
