"""What `train` and `tune` say of the model that they saved."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from disttree.cli.job import Job
from disttree.errors import counted, printable, redacted

if TYPE_CHECKING:
    from disttree.training.fit import Fit
    from disttree.training.tuning.search import Ranking

_MLFLOW_LINES = {
    "folder": "Saved it for MLflow in {folder}",
    "run_id": "Logged it to MLflow as {model_uri}, in run {run_id}",
    "version": "Registered it as version {version} of {name}",
}


def facts_of(fit: "Fit", job: Job) -> dict[str, Any]:
    model = fit.model
    report: dict[str, Any] = {"task": job.task, "algorithm": model.algorithm}
    report |= {"rows": fit.rows, "rows_left_out": fit.left_out}
    report |= {"leaves": model.n_leaves, "depth": model.depth, "fingerprint": model.fingerprint}
    report |= {"seconds": round(job.seconds, 3), "model": redacted(job.out)}
    report |= {"trees": len(model.trees), **model.history} if hasattr(model, "history") else {}
    if table := getattr(model, "pruning", None):
        report["pruning"] = {"chosen": table.chosen, **table.columns()}
    return report | ({} if fit.choice is None else {"validation": asdict(fit.choice)})


def lines_of(fit: "Fit", job: Job, tracked: dict[str, Any]) -> str:
    model, choice = fit.model, fit.choice
    shape = f"{'1 leaf' if model.n_leaves == 1 else f'{model.n_leaves:,} leaves'}, depth {model.depth}"
    history = getattr(model, "history", None)
    trees = f"a {job.task} tree" if history is None else counted(len(model.trees), f"{job.task} tree")
    lines = [f"Trained {trees} on {counted(fit.rows, 'row')} in {job.seconds:.1f} s: {shape}"]
    if history and history.get("oob_score") is not None:
        lines.append(f"Out-of-bag {'accuracy' if model.is_classifier else 'R²'}: {history['oob_score']:.4f}")
    if history and (losses := history.get("validation_loss")):
        least = min(each for each in losses if each is not None)  # an earlier model's rounds may have none
        lines.append(f"Least validation loss: {least:.6g}, in {counted(len(losses), 'round')}")
    if table := getattr(model, "pruning", None):
        lines.append(
            f"Cross-validation kept {model.n_leaves:,} of {table.leaves[-1]:,} leaves (--ccp-alpha "
            f"{table.ccp_alpha[table.chosen]!r}): error {table.cv_error[table.chosen]:.4g} ± "
            f"{table.cv_std[table.chosen]:.2g}, against {table.cv_error[-1]:.4g} unpruned"
        )
    if choice is not None:
        lines.append(
            f"Validation on {counted(choice.rows, 'row')} kept {model.n_leaves:,} of "
            f"{choice.unpruned_leaves:,} leaves (--ccp-alpha {choice.ccp_alpha!r}): "
            f"{choice.metric} {choice.score:.4g}, against {choice.unpruned_score:.4g} unpruned"
        )
    lines.append(f"Saved {printable(redacted(job.out))}, fingerprint {model.fingerprint}")
    mlflow = tracked.get("mlflow", {})
    lines += [printable(line.format(**mlflow)) for key, line in _MLFLOW_LINES.items() if key in mlflow]
    return "\n".join(lines)


def scores_of(ranking: "Ranking", candidate: int) -> dict[str, Any]:
    """JSON has no NaN, so a score that is undefined is None."""
    figures = (ranking.mean[candidate], ranking.std[candidate], *ranking.scores[candidate])
    mean, std, *folds = (None if math.isnan(each) else float(each) for each in figures)
    return {"mean": mean, "std": std, "folds": folds}


def figure(score: float | None) -> str:
    return "-" if score is None else f"{score:.4f}" if 1e-3 <= abs(score) < 1e4 else f"{score:.4g}"
