"""What runs the tasks. An engine knows nothing of trees."""

import sys

from disttree.engines.base import Dataset, Engine
from disttree.engines.threads import ThreadEngine

__all__ = ["Dataset", "Engine", "ThreadEngine", "choose_engine"]


def choose_engine(n_jobs: int | None = None, spark_session: object = None) -> Engine:
    """Spark for its own dataframes, the active `distributed.Client` if there is one, else threads here."""
    if spark_session is not None:
        from disttree.engines.spark import SparkEngine

        return SparkEngine(spark_session)
    if "distributed" in sys.modules:  # there is no client before that import
        from disttree.engines.cluster import ClusterEngine, active_client

        if (client := active_client()) is not None:
            return ClusterEngine(client)
    return ThreadEngine(n_jobs)
