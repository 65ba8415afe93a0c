"""Time `predict` and `explain` against the peers: `python -m benchmarks.serving`."""

import argparse
import time
from functools import partial
from importlib.util import find_spec
from timeit import timeit

import numpy as np
import onnxruntime
import pandas as pd
import shap
import sklearn.tree
import xgboost

import disttree
from benchmarks.data import two_classes
from disttree.engines.threads import thread_count

TRAINING_ROWS = 100_000
PIECE_ROWS = 500_000


def features_and_labels(n_rows, seed):
    """A row-major float32 matrix, filled in pieces so that the data is never held twice."""
    matrix, labels = np.empty((n_rows, 28), np.float32), np.empty(n_rows, np.int8)
    for start in range(0, n_rows, PIECE_ROWS):
        table = two_classes(min(PIECE_ROWS, n_rows - start), [seed, start])
        matrix[start : start + len(table)] = table.drop_columns("label").to_pandas()
        labels[start : start + len(table)] = table["label"]
    return matrix, labels


def frame_of(matrix):
    """Column-major, as a dataframe read from a file is."""
    return pd.DataFrame(np.asfortranarray(matrix), columns=[f"x{n}" for n in range(28)], copy=False)


def race(work, peer, ours, repeats):
    """Print the best time of each. They take turns, so that other load on the machine falls on all."""
    entrants = [peer, partial(ours, None), partial(ours, 1)]
    seconds = np.empty((1 + repeats, len(entrants)))  # the first round compiles and warms
    for turn, index in np.ndindex(seconds.shape):
        began = time.perf_counter()
        entrants[index]()
        seconds[turn, index] = time.perf_counter() - began
    theirs, *others = seconds[1:].min(axis=0)
    cells = " | ".join(f"{each:.3f} s ({theirs / each:.1f}x)" for each in others)
    print(f"| {work} | {theirs:.3f} s | {cells} |", flush=True)


def on_threads(model, method, data):
    return lambda n_jobs: getattr(model.set_params(n_jobs=n_jobs), method)(data)


def ensembles(training, labels, data, repeats):
    """Each peer predicts with a model of its own, of the same shape, on all the cores."""
    boosting = disttree.GradientBoostingClassifier(100, max_depth=6).fit(training, labels)
    forest = disttree.RandomForestClassifier(100, max_depth=12).fit(training, labels)
    peers = [("XGBoost", boosting, xgboost.XGBClassifier(n_estimators=100, max_depth=6, learning_rate=0.1))]
    if find_spec("sklearnex"):
        from daal4py.sklearn.ensemble import GBTDAALClassifier
        from sklearnex.ensemble import RandomForestClassifier

        peers += [
            ("oneDAL", boosting, GBTDAALClassifier(max_iterations=100, max_tree_depth=6, shrinkage=0.1)),
            ("oneDAL", forest, RandomForestClassifier(100, max_depth=12, max_bins=256, n_jobs=-1)),
        ]
    for name, ours, peer in peers:
        work = f"`predict`, {type(ours).__name__}, {len(data):,} rows, against {name}"
        theirs = partial(peer.fit(training, labels).predict, data)
        race(work, theirs, on_threads(ours, "predict", data), repeats)
    return boosting, forest


def in_onnxruntime(model, rows):
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    return partial(session.run, None, {f"x{index}": column.copy() for index, column in enumerate(rows.T)})


def one_row(models, peer, row):
    """The best of 20 turns of 200 calls each."""
    record = {f"x{index}": value for index, value in enumerate(row[0].tolist())}
    calls = {"scikit-learn's tree, an array": partial(peer.predict, row)}
    for model in models:
        calls[f"{type(model).__name__}, an array"] = partial(model.predict, row)
        calls[f"{type(model).__name__}, a dict"] = partial(model.predict, record)
        calls[f"{type(model).__name__}, a dataframe"] = partial(model.predict, frame_of(row))
        calls[f"{type(model).__name__}, in onnxruntime"] = in_onnxruntime(model, row)
    seconds = np.min([[timeit(call, number=200) / 200 for call in calls.values()] for _ in range(20)], axis=0)
    print("\n| One row | Microseconds |\n|---|---:|")
    for name, own in zip(calls, seconds, strict=True):
        print(f"| {name} | {own * 1e6:,.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows to predict")
    parser.add_argument("--explained", type=int, default=10_000, help="rows to explain")
    parser.add_argument("--depth", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    training, labels = features_and_labels(TRAINING_ROWS, seed=0)
    matrix, _ = features_and_labels(options.rows, seed=1)
    model = disttree.DecisionTreeClassifier(max_depth=options.depth).fit(training, labels)
    print(f"Depth {model.get_depth()}, {model.get_n_leaves():,} leaves, 28 float32 features.\n")
    print(f"| Work | Peer | disttree, {thread_count(None)} threads | disttree, 1 thread |\n|---|---|---|---|")

    for kind, convert in (("array", np.asarray), ("dataframe", frame_of)):
        peer = sklearn.tree.DecisionTreeClassifier(max_depth=options.depth, random_state=0)
        peer.fit(convert(training), labels)
        data = convert(matrix)
        work = f"`predict`, {kind} of {len(data):,} rows, against scikit-learn"
        race(work, partial(peer.predict, data), on_threads(model, "predict", data), options.repeats)

    data, peer = matrix[: options.explained], shap.TreeExplainer(model.to_sklearn())
    theirs = peer.shap_values(data[:100])[:, :, 1]
    np.testing.assert_allclose(model.explain(data[:100]).iloc[:, :-1], theirs, atol=1e-12)
    work = f"`explain`, {len(data):,} rows, against shap on the same tree"
    peer_values = partial(peer.shap_values, data, check_additivity=False)
    race(work, peer_values, on_threads(model, "explain", data), options.repeats)

    others = ensembles(training, labels, matrix[:PIECE_ROWS], options.repeats)
    peer = sklearn.tree.DecisionTreeClassifier(max_depth=options.depth).fit(training, labels)
    one_row([model, *others], peer, matrix[:1])


if __name__ == "__main__":
    main()
