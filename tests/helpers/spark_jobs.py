"""Jobs that need a Spark session of another kind, and so a process of their own. Each prints JSON."""

import json
import os
import sys

import psutil

from disttree import DecisionTreeClassifier, load
from disttree._native.tuning import tuned
from tests.helpers.command import output, run
from tests.helpers.faults import after_pass
from tests.helpers.servers import connect_server, connect_session, spark_builder


def fit(frame):
    with tuned(hand_off_rows=200, large_node_bytes=0):
        return DecisionTreeClassifier(max_depth=4, max_bins=None).fit(frame, "label")


def connect(folder):
    session = connect_session(url := connect_server())
    frame = session.read.parquet(folder)
    model = fit(frame)
    accuracy = model.predict(frame).where("prediction = label").count() / frame.count()
    found = [type(frame).__module__, model.fingerprint_, model.score(frame, "label"), accuracy]
    model.save(f"{folder}.json")
    output("predict", f"{folder}.json", folder, "--out", f"{folder}.parquet", "--spark", url)
    return found


def refuse_to_persist(folder):
    """With no serializer for its cache, Spark fails every `persist`."""
    os.environ["PYSPARK_SUBMIT_ARGS"] = "--conf spark.sql.cache.serializer=Absent pyspark-shell"
    train = ["train", folder, "--target", "label", "--exact", "--max-depth", 4, "--out", f"{folder}.json"]
    refused = run(*train, "--spark", "local[1]")
    output(*train, "--spark", "local[1]", "--scratch", f"{folder}-scratch")
    return [refused.code, refused.err.splitlines()[-1], load(f"{folder}.json").fingerprint_]


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:  # a Python worker that has just ended
        return ""


def lose_an_executor(folder):
    session = (
        spark_builder("local-cluster[2,1,1024]")
        .config("spark.scheduler.minRegisteredResourcesRatio", 1)
        .config("spark.executor.extraJavaOptions", os.environ.get("SPARK_SUBMIT_OPTS", ""))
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
