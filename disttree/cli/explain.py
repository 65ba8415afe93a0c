"""`disttree explain`."""

from disttree.cli.writing import WritingJob, with_writing_options


@with_writing_options
def explain(job: WritingJob) -> None:
    """Write each feature's SHAP effect on each row's prediction."""
    from disttree.inference.output_columns import ColumnChoice

    job.run(ColumnChoice(all_effects=True), "explanation")
