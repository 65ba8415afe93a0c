"""An S3 server and a web server that fail, refuse or change an object on cue, and count the requests."""

import gzip
import io
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler
from itertools import count

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning
from disttree._io.storage import Location, clients, using
from disttree._native.tuning import tuned
from disttree.sources.listing import list_files
from tests.helpers.command import output, run
from tests.helpers.faults import after_pass
from tests.helpers.stores import proxy_for, serving

CAUSES = [(403, r"refused .*HTTP 403"), (503, r"failed on .*HTTP 503")]


def rows(seed, n_rows=200):
    """Every seed gives the same ranges, classes and size in bytes, so only a version tells them apart."""
    x = np.random.default_rng(seed).permutation(n_rows)
    return pa.table({"x": x, "label": (x + seed) % 2})


def parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), compression="none", use_dictionary=False, **options)
    return file.getvalue()


def csv(table):
    return table.to_pandas().astype(int).to_csv(index=False).encode()


def fitted(data, **parameters):
    return DecisionTreeClassifier(max_depth=2, **parameters).fit(data, "label")


@pytest.fixture
def proxy(object_store):
    with proxy_for(object_store.endpoint) as running:
        yield running


@pytest.fixture
def options(object_store, proxy):
    """Through the proxy, and without the client's own retries."""
    once = {"retries": {"max_attempts": 0}}
    with using(given := object_store.options | {"endpoint_url": proxy.endpoint, "config_kwargs": once}):
        yield given


@pytest.fixture
def flags(options):
    texts = [f"--storage-option={key}={options[key]}" for key in ("key", "secret", "endpoint_url")]
    return [*texts, '--storage-option=config_kwargs:={"retries": {"max_attempts": 0}}']


@pytest.fixture
def url(files, options):
    files.pipe(f"{(prefix := f's3://bucket/{uuid.uuid4().hex}')}/data/a.parquet", parquet(rows(0)))
    return prefix


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(clients, "FIRST_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(clients, "PATIENCE_SECONDS", 0)


@pytest.fixture
def web(tmp_path):
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with serving(partial(handler, directory=tmp_path)) as endpoint, proxy_for(endpoint) as running:
        yield running


@pytest.mark.parametrize(("status", "cause"), CAUSES)
@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_s3_gives_the_true_cause(files, proxy, url, impatient, status, cause, method):
    files.pipe(f"{url}/data.csv", csv(rows(0)))
    (model := fitted(f"{url}/data", checkpoint=f"{url}/state")).save(f"{url}/model.json")
    before = files.cat(files.find(url))
    for name, action in {
        "a.parquet": lambda: fitted(f"{url}/data/a.parquet"),
        "data.csv": lambda: fitted(f"{url}/data.csv"),
        "model.json": lambda: disttree.load(f"{url}/model.json"),
        "checkpoint.npz": lambda: fitted(rows(1), checkpoint=f"{url}/state"),
    }.items():
        proxy.cue = lambda each, name=name: each.method == method and each.target.endswith(name) and status
        with pytest.raises(DisttreeError, match=cause):
            action()
    proxy.cue = lambda each: each.method == "PUT" and status
    with pytest.raises(DisttreeError, match=cause):
        model.save(f"{url}/model.json")
    assert files.cat(files.find(url)) == before


@pytest.mark.parametrize(("status", "cause"), CAUSES)
def test_a_web_server_gives_the_true_cause(web, tmp_path, impatient, status, cause):
    with pytest.raises(FileNotFoundError, match="no file or folder"):
        fitted(f"{web.endpoint}/data.csv")
    web.cue = lambda _: status
    for action in (fitted, disttree.load, lambda path: Location.of(path).read()):
        with pytest.raises(DisttreeError, match=cause):
            action(f"{web.endpoint}/data.csv")


def test_a_web_server_that_recovers_is_read(web, tmp_path):
    (tmp_path / "data.csv").write_bytes(csv(rows(0)))
    web.cue = lambda _: len(web.requests) <= 2 and 503
    assert fitted(f"{web.endpoint}/data.csv").report_["rows"] == 200
    assert {each.target for each in web.requests} == {"/data.csv"}


def test_a_web_folder_whose_subfolder_fails(web, tmp_path, impatient):
    for month in "12":
        (tmp_path / f"data/m{month}").mkdir(parents=True)
        (tmp_path / f"data/m{month}/a.parquet").write_bytes(parquet(rows(0)))
    assert fitted(f"{web.endpoint}/data/").report_["rows"] == 400
    web.cue = lambda each: "m2" in each.target and 503
    with pytest.raises(DisttreeError, match=r"data/m2.*HTTP 503"):
        fitted(f"{web.endpoint}/data/")


def test_a_listing_is_tried_again_and_then_fails(proxy, url, monkeypatch):
    tries = count()

    def is_listing(each):
        is_probe = "max-keys" in each.target or "delimiter=/" in each.target
        return "list-type" in each.target and "/data/" in each.target and not is_probe

    proxy.cue = lambda each: is_listing(each) and next(tries) == 0 and 503
    assert fitted(f"{url}/data").report_["rows"] == 200
    assert next(tries) == 2
    monkeypatch.setattr(clients, "PATIENCE_SECONDS", 0)
    proxy.cue = lambda each: is_listing(each) and 503
    with pytest.raises(DisttreeError, match="HTTP 503"):
        fitted(f"{url}/data")


@pytest.mark.parametrize(("name", "encode"), [("a.parquet", parquet), ("a.csv", csv)])
@pytest.mark.parametrize("n_new_rows", [40_000, 10])
@tuned(reread_bytes=0)  # so that the second pass reads again
def test_an_object_replaced_between_any_two_reads_stops_the_fit(files, proxy, url, name, encode, n_new_rows):
    old, new, path = encode(rows(0, 40_000)), encode(rows(1, n_new_rows)), f"{url}/own/{name}"
    assert len(old) == len(new) or n_new_rows == 10
    files.pipe(path, old)
    fitted(path)
    n_reads = sum(each.reads(name) for each in proxy.requests)
    assert n_reads >= 3
    for at in range(n_reads):
        files.pipe(path, old)
        reads = count()

        def replace(each, at=at, reads=reads):
            if each.reads(name) and next(reads) == at:
                files.pipe(path, new)

        proxy.cue = replace
        with pytest.raises(DisttreeError, match=f"{name} was replaced while it was being read"):
            fitted(path if at % 2 else f"{url}/own")


@tuned(reread_bytes=0)  # so that the second pass reads again
def test_an_object_in_another_store_replaced_between_the_passes():
    memory, path = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}/a.parquet"
    memory.pipe(path, parquet(rows(0)))
    with (
        after_pass("profile", lambda: memory.pipe(path, parquet(rows(1)))),
        pytest.raises(DisttreeError, match="was replaced"),
    ):
        fitted(path.removesuffix("a.parquet"))


def test_an_object_replaced_after_its_rows_were_kept_gives_the_first_versions_tree():
    memory, path = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}/a.parquet"
    memory.pipe(path, parquet(rows(0)))
    with after_pass("profile", lambda: memory.pipe(path, parquet(rows(1)))):
        found = fitted(path).fingerprint_
    assert found == fitted(rows(0)).fingerprint_ != fitted(path).fingerprint_


@pytest.mark.parametrize(
    "compress", [partial(gzip.compress, compresslevel=1), partial(pa.compress, codec="zstd", asbytes=True)]
)
def test_a_compressed_file_is_read_in_large_blocks(files, proxy, url, compress):
    from disttree.sources.csv.header import read_header
    from disttree.sources.csv.options import CsvOptions

    digits = np.random.default_rng(0).integers(ord("0"), ord("9") + 1, (400_000, 64), np.uint8)
    digits[:, 31], digits[:, 63] = ord(","), ord("\n")
    text = b"a,b\n" + digits.tobytes()
    files.pipe(f"{url}/big.csv.gz", content := compress(text))
    assert len(content) > 10 << 20
    header = read_header(list_files([f"{url}/big.csv.gz"])[0].location, CsvOptions())
    assert max(each.n_bytes for each in proxy.requests) < 1 << 20
    proxy.requests.clear()
    assert b"".join(header.stream.chunks(0, 1 << 20)) == text
    assert len(proxy.requests) <= 6
    assert sum(each.n_bytes for each in proxy.requests) == len(content)


def test_parquet_fetches_only_the_footer_and_the_columns_that_it_needs(files, proxy, url):
    unused = {f"u{i}": np.random.default_rng(i).random(40_000) for i in range(40)}
    table = pa.table(rows(0, 40_000).to_pydict() | unused)
    files.pipe(f"{url}/wide.parquet", parquet(table, row_group_size=10_000), chunksize=5 << 20)  # in parts
    fitted(f"{url}/wid*.parquet", features=["x"])
    assert sum(each.n_bytes for each in proxy.requests) < table.nbytes / 4


def test_a_reader_gives_the_right_bytes_after_any_seek():
    content, random = np.random.default_rng(0).bytes(3 << 20), np.random.default_rng(1)
    fsspec.filesystem("memory").pipe(path := f"memory://{uuid.uuid4().hex}", content)
    with Location.of(path).open() as ours, io.BytesIO(content) as theirs:
        for size in (2 ** random.uniform(0, 21, 500)).astype(int).tolist():
            if random.random() < 0.3:
                offset = max(0, theirs.tell() + int(random.integers(-size, size))) % (len(content) + 9)
                assert ours.seek(offset) == theirs.seek(offset)
            assert (ours.read(size), ours.tell()) == (theirs.read(size), theirs.tell())


@pytest.mark.parametrize(
    ("marker", "words"),
    [(".hoodie/hoodie.properties", "a Hudi table"), ("metadata/v1.metadata.json", "an Iceberg table")],
)
def test_a_table_in_s3_is_refused(files, proxy, url, marker, words):
    files.pipe({f"{url}/t/{marker}": b"{}", f"{url}/t/data/k=1/a.parquet": parquet(rows(0))})
    for path in ("", "/t"):
        with pytest.raises(DisttreeError, match=f"{url}/t is {words}"):
            list_files([url + path])
    for path in ("k=1", "*/*.parquet", "k=1/a.parquet"):
        with pytest.warns(DisttreeWarning, match=f"{url}/t is {words}"):
            assert len(list_files([f"{url}/t/data/{path}"])) == 1


def test_a_marker_past_the_first_page_of_a_parent_is_found(files, url):
    files.pipe({f"{url}/{i:04}": b"" for i in range(1001)} | {f"{url}/_delta_log/0.json": b"{}"})
    with pytest.warns(DisttreeWarning, match="a Delta table"):
        list_files([f"{url}/data"])


def test_looking_for_tables_is_cheap_and_needs_no_right_to_the_parents(files, proxy, url, impatient):
    paths = [f"{url}/data/k={i}/a.parquet" for i in range(30)]
    files.pipe(dict.fromkeys(paths, b"PAR1"))
    assert len(list_files([f"{url}/data"])) == 31
    assert len(proxy.requests) == 3 + 2  # to find and list the folder, and one for each parent
    proxy.requests.clear()
    assert len(list_files(paths)) == 30
    assert len(proxy.requests) <= 30 + 3 + 8
    proxy.cue = lambda each: "/data" not in each.target and 403
    assert len(list_files([f"{url}/data"])) == 31
    proxy.cue = lambda each: each.lists("") and 503
    with pytest.warns(DisttreeWarning, match="Could not check .* table at s3://bucket.*HTTP 503"):
        assert len(list_files([f"{url}/data"])) == 31


@pytest.mark.parametrize("name", ["out", "out.parquet", "out.csv"])
def test_a_day_without_rows_in_s3(files, url, flags, name):
    fitted(rows(0)).save(f"{url}/model.json")
    predict = ("predict", f"{url}/model.json", f"{url}/data", "--out", f"{url}/{name}", *flags)
    output(*predict, "--require", "rows>=200")
    files.pipe(f"{url}/data/a.parquet", parquet(rows(0)[:0]))
    before = files.cat(files.find(url))
    assert run(*predict, "--require", "rows>=1").code == 3
    assert files.cat(files.find(url)) == before
    outcome = run(*predict)
    assert (outcome.code, "no rows to predict" in outcome.err) == (0, True)
