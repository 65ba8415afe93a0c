"""Run Weka's J48, as Debian packages it, on a table."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
IS_INSTALLED = JAR.exists() and shutil.which("java") is not None


def write_arff(table, target, path):
    """Features in name order, then the target. Strings must need no quotes."""
    table = table.select([*sorted(set(table.column_names) - {target}), target])
    header = ["@relation data"]
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = (
            sorted(pc.unique(column).drop_null().to_pylist()) if pa.types.is_string(column.type) else None
        )
        header.append(f"@attribute {name} " + ("numeric" if values is None else "{" + ",".join(values) + "}"))
    texts = [
        column.cast(pa.float64()) if pa.types.is_floating(column.type) else column for column in table.columns
    ]
    rows = pa.table([column.cast(pa.string()).fill_null("?") for column in texts], table.column_names)
    with Path(path).open("wb") as file:
        file.write("\n".join([*header, "@data\n"]).encode())
        pyarrow.csv.write_csv(
            rows, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )


def j48(arff, *options, memory="1g", timeout=None):
    """What it prints: the tree, the time to build it, and its errors on the training data."""
    command = [
        "java",
        f"-Xmx{memory}",
        "-Xss64m",
        "-cp",
        JAR,
        "weka.classifiers.trees.J48",
        "-t",
        arff,
        "-no-cv",
        *options,
    ]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=timeout).stdout


def figure(printed, label):
    """The last with this label: that of the test data, if there is any."""
    return float(re.findall(rf"{label}\s*:?\s*([\d.]+)", printed)[-1])
