"""The arguments of `fit` that give it validation rows."""

from disttree._io.storage import StorageOptions, using
from disttree.dataset.holding_out import held_out_by
from disttree.errors import InputError, InputTypeError
from disttree.estimators.base import validation_of
from disttree.estimators.refusals import refuse_several_targets
from disttree.training.dataset import Dataset
from disttree.training.fit import Labelled


def training_and_validation(
    given: Labelled, other: Labelled, where: object, n_jobs: int | None, storage_options: StorageOptions
) -> tuple[Labelled, Labelled | None]:
    """`other` is `X_val` with its target and weights, and `where` is `validate_where`."""
    data, y, weight = given
    if where is None:
        return given, validation_of(data, y, *other)
    if not isinstance(where, str):
        raise InputTypeError(
            f"`validate_where` is of type {type(where).__name__}. Give a filter as text, such as "
            '"month = 12", or give the rows themselves as `X_val`.'
        )
    if any(each is not None for each in other):
        raise InputError(
            "`validate_where` takes the validation rows, their target and their weights from the training "
            "data. Leave out `X_val`, `y_val` and `sample_weight_val`."
        )
    if isinstance(data, Dataset):
        raise InputError(
            "A Dataset is encoded already, so `validate_where` cannot hold its rows out. Give the data "
            "itself, or other rows as `X_val`."
        )
    refuse_several_targets(y)
    with using(storage_options):
        training, validation = held_out_by(data, where, y, n_jobs)
    return (training, y, weight), (validation, y, weight)
