"""Jobs that need a Spark session of another kind, and so a process of their own. Each prints JSON."""

import json
import sys

import psutil

from disttree import DecisionTreeClassifier
from disttree.tuning import tuned
from tests.faults import after_pass
from tests.servers import spark_builder


def fit(frame):
    with tuned(hand_off_rows=200, large_node_bytes=0):
        return DecisionTreeClassifier(max_depth=4, max_bins=None).fit(frame, "label")


def connect(folder):
    binding = {"spark.connect.grpc.binding.address": "127.0.0.1"}
    session = spark_builder("local[2]", "remote").config(map=binding).getOrCreate()
    frame = session.read.parquet(folder)
    model = fit(frame)
    accuracy = model.predict(frame).where("prediction = label").count() / frame.count()
    return [type(frame).__module__, model.fingerprint_, model.score(frame, "label"), accuracy]


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:  # a Python worker that has just ended
        return ""


def lose_an_executor(folder):
    session = (
        spark_builder("local-cluster[2,1,1024]")
        .config("spark.scheduler.minRegisteredResourcesRatio", 1)
        .getOrCreate()
    )
    killed = []

    def kill():
        children = psutil.Process().children(recursive=True)
        executors = [each for each in children if "CoarseGrainedExecutorBackend" in command_of(each)]
        executors[0].kill()
        killed.append(len(executors))

    with after_pass("level 2", kill):
        return [fit(session.read.parquet(folder)).fingerprint_, killed]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
