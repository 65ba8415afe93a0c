"""What forests and boosting share."""

from typing import TYPE_CHECKING

from disttree.estimators.base import TreeEstimator
from disttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from disttree.estimators.ensembles.fitting import EnsembleFitMixin
from disttree.model.ensemble import Ensemble
from disttree.model.model import Model

if TYPE_CHECKING:
    from disttree.export.evaluation.result import Evaluation


class EnsembleEstimator(EnsembleFitMixin):
    model_: Ensemble

    if TYPE_CHECKING:

        @property
        def _model(self) -> Ensemble: ...

    @property
    def estimators_(self) -> list[TreeEstimator]:
        """Each tree as a fitted estimator, to print, draw or turn into rules."""
        return [self._estimator_of(member) for member in self._model.members]

    def _estimator_of(self, member: Model) -> TreeEstimator:
        kind = DecisionTreeClassifier if member.is_classifier else DecisionTreeRegressor
        estimator = kind(**member.parameters, n_jobs=self.n_jobs)
        estimator.model_ = member
        return estimator

    def to_html(
        self,
        *,
        max_depth: int | None = None,
        max_nodes: int | None = None,
        max_categories: int | None = 100,
        evaluation: "Evaluation | None" = None,
        dialect: str = "duckdb",
    ) -> str:
        """Make a report of the trees, with the metrics, importances, parameters and loss curves.

        Parameters
        ----------
        max_depth : int or None, default=None
            The deepest level to show. None shows all.
        max_nodes : int or None, default=None
            The most nodes to hold of each tree. None gives each an equal part of 20,000.
        max_categories : int or None, default=100
            The most categories to name in each list of a rule. None names all.
        evaluation : Evaluation or None, default=None
            What this model's `evaluate` gave on held-out rows. The report shows its metrics and plots.
        dialect : {"duckdb", "postgresql", "sqlite", "spark"}, default="duckdb"
            The engine for the rules that the report copies as SQL.

        Returns
        -------
        str
            One HTML page that needs no network. Save it as UTF-8.

        Examples
        --------
        >>> from pathlib import Path
        >>> from disttree import RandomForestRegressor
        >>> forest = RandomForestRegressor(5).fit([[x] for x in range(20)], list(range(20)))
        >>> _ = Path("report.html").write_text(forest.to_html(), encoding="utf-8")
        """
        from disttree.export.report.document import to_html

        return to_html(self._model, max_depth, max_categories, max_nodes, evaluation, dialect)
