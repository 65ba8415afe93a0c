"""Data, models, checkpoints and predictions in a real S3 server, and behind other fsspec URLs."""

import json
import logging
import threading
import traceback
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pyarrow.parquet as pq
import pytest

import disttree
from disttree import DecisionTreeClassifier, DisttreeError
from disttree._io import uploads
from disttree._io.storage import Location, clients
from disttree._native.tuning import tuned
from disttree.sources.parquet import opening
from tests.helpers import tables
from tests.helpers.command import output, refusal, run
from tests.helpers.faults import after_pass
from tests.helpers.servers import free_ports

TABLE = tables.class_table(4400)


def fitted(data, **options):
    return DecisionTreeClassifier(max_depth=10).fit(data, "label", **options)


@pytest.fixture(scope="module")
def expected():
    return fitted(TABLE)


@pytest.fixture
def url(files, tmp_path):
    """A prefix of its own, with three files in data/."""
    prefix = f"s3://bucket/{uuid.uuid4().hex}"
    files.put(
        str(tables.write_parts(TABLE, tmp_path / "data", 3, row_group_size=500)),
        f"{prefix}/data",
        recursive=True,
    )
    return prefix


@pytest.fixture
def flags(object_store):
    return [f"--storage-option={key}={value}" for key, value in object_store.options.items()]


def test_over_a_thousand_objects(object_store, files, expected, tmp_path):
    pq.write_to_dataset(TABLE, tmp_path, ["count"], max_rows_per_file=4, row_group_size=4)
    (tmp_path / "_SUCCESS").touch()
    assert len(list(tmp_path.rglob("*.parquet"))) > 1100
    files.put(str(tmp_path), "bucket/many", recursive=True)
    assert (
        fitted("s3://bucket/many/", storage_options=object_store.options).fingerprint_
        == expected.fingerprint_
    )
    some = disttree.Files(
        "s3://bucket/many/count=1*/*.parquet", where="count > 10", storage_options=object_store.options
    )
    assert fitted(some).report_["rows_read"] == (TABLE["count"].to_numpy() == 11).sum()


@pytest.mark.every_stack
@tuned(reread_bytes=0)  # so that the second pass reads again
def test_the_server_restarts_in_mid_read(object_store, url, expected, monkeypatch, caplog):
    monkeypatch.setattr(opening, "ONE_REQUEST_BYTES", 0)
    read, n_reads = Location._fetch, iter(range(10**9))

    def failing_midway(*arguments):
        if next(n_reads) == 1:
            object_store.kill()
            threading.Timer(1, object_store.start).start()
        return read(*arguments)

    # Without the client's own retries, so that ours are tested.
    impatient = object_store.options | {"config_kwargs": {"retries": {"max_attempts": 0}}}
    with after_pass("profile", lambda: monkeypatch.setattr(Location, "_fetch", failing_midway)):
        assert fitted(f"{url}/data", storage_options=impatient).fingerprint_ == expected.fingerprint_
    assert "trying again" in caplog.text


@pytest.mark.parametrize("engine", ["threads", "cluster"])
def test_a_whole_job_stays_in_the_store(object_store, files, url, flags, expected, engine, request):
    flags += (
        [] if engine == "threads" else ["--scheduler", request.getfixturevalue("cluster").scheduler_address]
    )
    train = (
        "train",
        f"{url}/data",
        "--target",
        "label",
        "--out",
        f"{url}/model.json",
        "--checkpoint",
        f"{url}/state",
    )
    outcomes = [run(*train, *flags, "--report", f"{url}/run.json", "--log-level", "debug") for _ in range(2)]
    assert "resumed_after_level" in json.loads(files.cat(f"{url}/run.json"))
    assert (
        disttree.load(f"{url}/model.json", storage_options=object_store.options).fingerprint_
        == expected.fingerprint_
    )
    for data, out in [("data", "out"), ("data/part-000.parquet", "out"), ("data", "out.parquet")]:
        output("predict", f"{url}/model.json", f"{url}/{data}", "--out", f"{url}/{out}", *flags)
        written = pq.read_table(f"{url}/{out}".removeprefix("s3://"), filesystem=files)[
            "prediction"
        ].to_pylist()
        assert written == expected.predict(TABLE if data == "data" else TABLE[: 4400 // 3]).tolist()
    assert [name.rpartition("/")[2][:8] for name in files.find(f"{url}/out")] == ["_SUCCESS", "part-000"]
    everything = repr(outcomes).encode() + b"".join(files.cat(files.find(url)).values())
    assert object_store.SECRET.encode() not in everything
    assert object_store.KEY.encode() not in everything


def test_a_failed_run_leaves_the_old_predictions_whole(files, url, flags, expected, tmp_path, monkeypatch):
    expected.save(tmp_path / "model.json")
    predict = ("predict", tmp_path / "model.json", f"{url}/data", "--out", f"{url}/out", *flags)
    output(*predict)
    before, copy = files.cat(files.find(f"{url}/out")), uploads._copy

    def copy_only_the_first(source, target):
        if "part-00000" not in target.path:
            raise OSError("the network failed")
        copy(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(uploads, "_copy", copy_only_the_first)
        assert run(*predict).code == 1
    assert files.cat(files.find(f"{url}/out")) == before
    last = f"{url}/data/part-002.parquet"
    files.pipe(last, b"PAR1" + b"\xff" * 2000 + files.cat(last)[2004:])
    assert "part-002.parquet is damaged" in refusal(*predict)
    assert files.cat(files.find(f"{url}/out")) == before
    files.pipe(f"{url}/precious/notes.txt", b"mine")
    assert "not earlier predictions" in refusal(*predict, "--out", f"{url}/precious")


def test_partitions_are_replaced_in_the_store(object_store, files, url, expected, monkeypatch):
    def write(rows, keys):
        rows = rows.append_column("k", [keys])
        options = {"keep": "size", "partition_by": "k", "storage_options": object_store.options}
        return expected.write_predictions(rows, f"{url}/out", **options)

    write(TABLE[:3], ["a/b 50%", "é", None])
    before, copy, copies = files.cat(files.find(f"{url}/out")), uploads._copy, iter(range(99))

    def lose_the_third_answer(source, target):
        copy(source, target)
        if next(copies) == 2:
            raise OSError("the network failed")

    with monkeypatch.context() as patch:
        patch.setattr(uploads, "_copy", lose_the_third_answer)
        with pytest.raises(DisttreeError, match="the network failed"):
            write(TABLE[3:5], ["a/b 50%", "é"])
    assert files.cat(files.find(f"{url}/out")) == before
    write(TABLE[3:5], ["a/b 50%", "new"])
    found = pq.read_table(f"{url}/out".removeprefix("s3://"), filesystem=files).to_pydict()
    sizes = TABLE["size"].to_pylist()
    assert dict(zip(found["size"], found["k"], strict=True)) == dict(
        zip(sizes[1:5], ["é", None, "a/b 50%", "new"], strict=True)
    )
    assert len(files.find(f"{url}/out")) == 5


def test_the_environment_gives_credentials_and_csv_streams(object_store, files, url, expected, monkeypatch):
    for name, option in {
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "secret",
        "ENDPOINT_URL": "endpoint_url",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", object_store.options[option])
    files.pipe(f"{url}/data.csv", TABLE.to_pandas().to_csv(index=False).encode())
    with tuned(text_bytes=10_000):
        assert fitted(f"{url}/data.csv").fingerprint_ == expected.fingerprint_


def test_each_job_reads_the_environment_afresh(object_store, url, expected, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", object_store.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", object_store.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "expired-secret")
    with pytest.raises(DisttreeError, match="The store refused"):
        fitted(f"{url}/data")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", object_store.SECRET)
    assert fitted(f"{url}/data").fingerprint_ == expected.fingerprint_
    assert Location.of(f"{url}/a").store is Location.of(f"{url}/b").store


def test_failures_are_clear_and_show_no_secret(object_store, url, flags, expected, monkeypatch, caplog):
    monkeypatch.setattr(clients, "FIRST_PATIENCE_SECONDS", 0)
    secret, nowhere = "wrong-secret-value", f"http://127.0.0.1:{free_ports(1)[0]}"
    unreachable = {"endpoint_url": nowhere, "config_kwargs": {"retries": {"max_attempts": 0}}}
    for options, words in [({}, "The store refused"), (unreachable, "Cannot reach")]:
        with caplog.at_level(logging.DEBUG, "disttree"), pytest.raises(DisttreeError, match=words) as caught:
            fitted(f"{url}/data", storage_options=object_store.options | options | {"secret": secret})
        assert secret not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert "no file or folder" in refusal("check", f"{url}/absent", *flags)
    assert "no model file" in refusal("show", f"{url}/absent.json", *flags)
    assert "no bucket" in refusal(
        "train", f"{url}/data", "--target", "label", "--out", "s3://absent/m.json", *flags
    )


def test_other_fsspec_stores(expected, tmp_path):
    tables.write_parts(TABLE, tmp_path, 1)
    fsspec.filesystem("memory").put(str(tmp_path), "/data", recursive=True)
    fitted("memory://data/*.parquet").save("memory://models/model.json")
    assert disttree.load("memory://models/model.json").fingerprint_ == expected.fingerprint_
    assert "Cannot open" in refusal("show", "nonsense://model.json")


def test_a_url_keeps_its_password_and_signature_to_itself(expected, tmp_path):
    pytest.importorskip("aiohttp")
    tables.write_parts(TABLE, tmp_path, 1)
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        address = f"http://me:hunter2@127.0.0.1:{web.server_port}/{{}}.parquet?sig=hunter3"
        flags = ("--target", "label", "--out", tmp_path / "model.json", "--log-level", "debug")
        outcomes = [run("train", address.format(name), *flags) for name in ("part-000", "absent")]
        web.shutdown()
    assert [each.code for each in outcomes] == [0, 2]
    assert expected.fingerprint_ in outcomes[0].out
    assert "hunter" not in repr(outcomes) + (tmp_path / "model.json").read_text()
