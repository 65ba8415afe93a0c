"""Count the tasks that Dask's scheduler runs for a fit, on ever wider clusters."""

import argparse
from tempfile import TemporaryDirectory

import disttree
from benchmarks import data
from disttree._native.tuning import tuned
from tests.helpers.clusters import in_process, logged
from tests.helpers.tables import write_parts

THREADS, N_FILES = 4, 128
MODELS = {
    "One tree of depth 10": disttree.DecisionTreeClassifier(max_depth=10),
    "A forest of 5 trees of depth 10": disttree.RandomForestClassifier(5, max_depth=10),
    "10 rounds of boosting at depth 3": disttree.GradientBoostingClassifier(10, max_depth=3),
}


def counted(client, model, folder):
    # Short batches keep small files apart, so that every thread has rows.
    with disttree.use_engine(client), tuned(batch_rows=1000), logged(client) as log:
        model.fit(folder, "label")
    n_shuffling = sum(task.step.startswith("shuffle_") for task in log.tasks)
    return f"{len(log.tasks):,} ({n_shuffling:,})"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.task_counts", description=__doc__)
    parser.add_argument("workers", nargs="*", type=int, default=[2, 8, 16])
    parser.add_argument("--rows", type=int, default=200_000)
    options = parser.parse_args()
    print(f"Tasks (of which the shuffle's cuts and relays) for {options.rows:,} rows in {N_FILES} files\n")
    print(f"| Workers of {THREADS} threads | {' | '.join(MODELS)} |\n|---:|{'---:|' * len(MODELS)}")
    with TemporaryDirectory() as folder:
        write_parts(data.two_classes(options.rows, 0), folder, N_FILES)
        for n_workers in options.workers:
            with in_process(n_workers, THREADS) as client:
                cells = [counted(client, model, folder) for model in MODELS.values()]
            print(f"| {n_workers} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
