"""`disttree predict`."""

from dataclasses import replace
from typing import Annotated

import typer

from disttree.cli.config import is_shared
from disttree.cli.options import option, with_options_of
from disttree.cli.writing import WritingJob


@with_options_of(WritingJob)
def predict(
    job: WritingJob,
    context: typer.Context,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    reasons: Annotated[int | None, option("N", "Add each row's N largest SHAP effects.")] = None,
) -> None:
    """Write a prediction for each row, in the rows' order."""
    from disttree.inference.output_columns import ColumnChoice

    if reasons is None and is_shared(context, "of_class"):  # it is there for other commands
        job = replace(job, of_class=None)
    job.run(ColumnChoice(probabilities=proba, n_reasons=reasons), "prediction")
