"""What results that have a plot and a table share."""

import os
from abc import ABC, abstractmethod

from disttree._io import replacing_file
from disttree._io.storage import StorageOptions, using
from disttree.export.effects.charts import Chart, as_svg
from disttree.export.evaluation.markup import safe, styled, whole_page

_MOST_NOTEBOOK_ROWS = 60


class PlottedResult(ABC):
    _title: str

    @abstractmethod
    def _facts(self) -> list[str]: ...

    @abstractmethod
    def _charts(self) -> list[Chart]: ...

    @abstractmethod
    def _html_table(self, most_rows: int | None) -> str: ...

    def to_svg(
        self, path: str | os.PathLike[str] | None = None, *, storage_options: StorageOptions = None
    ) -> str | None:
        """Draw the plot.

        Parameters
        ----------
        path : str, path-like or None, default=None
            A file or URL to write it to, atomically. One that exists is replaced.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        str or None
            The picture, if there is no `path`.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
        >>> tree.partial_dependence([[1], [2]], "x0").to_svg("dependence.svg")
        """
        head, end, rest = as_svg(self._title, self._charts()).partition(">")
        # On its own it has no page to take a colour from, and its black text needs a light ground.
        ground = '<rect width="100%" height="100%" fill="white"/>'
        return _written(f"{head}{end}{ground}{rest}\n", path, storage_options)

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, storage_options: StorageOptions = None
    ) -> str | None:
        """Make a page of the plot and the table, which needs no network and has no script.

        Parameters
        ----------
        path : str, path-like or None, default=None
            A file or URL to write it to, atomically. One that exists is replaced.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        str or None
            The page, if there is no `path`.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
        >>> tree.partial_dependence([[1], [2]], "x0").to_html("dependence.html")
        """
        return _written(whole_page(self._title, self._fragment(None)), path, storage_options)

    def _repr_html_(self) -> str:
        return self._fragment(_MOST_NOTEBOOK_ROWS)

    def _fragment(self, most_rows: int | None) -> str:
        plot = f"<section>{as_svg(self._title, self._charts())}</section>"
        table = f"<details><summary>Table</summary><section>{self._html_table(most_rows)}</section></details>"
        return styled([plot, f"<p>{safe(' · '.join(self._facts()))}</p>", table])


def _written(text: str, path: str | os.PathLike[str] | None, storage_options: StorageOptions) -> str | None:
    if path is None:
        return text
    with using(storage_options), replacing_file(path) as staging:
        staging.write_bytes(text.encode())
    return None
