"""`disttree explain`."""

from disttree.cli.options import with_options_of
from disttree.cli.writing import WritingJob


@with_options_of(WritingJob)
def explain(job: WritingJob) -> None:
    """Write each feature's SHAP effect on each row's prediction."""
    from disttree.inference.output_columns import ColumnChoice

    job.run(ColumnChoice(all_effects=True), "explanation")
