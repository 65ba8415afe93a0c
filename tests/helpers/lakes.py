"""Delta and Iceberg tables, and the commits that their Python libraries read but cannot write."""

import base64
import json
import struct
import zlib
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyiceberg.catalog import load_catalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyroaring import BitMap64

from tests.helpers.reading import columns, fingerprint
from tests.helpers.tables import class_table

_B85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def rows(n_rows=600, seed=0):
    return class_table(n_rows, seed).rename_columns({"label": "y"})


def in_any_order(data):
    found = columns(data)
    return sorted(found), sorted(map(repr, zip(*(found[name] for name in sorted(found)), strict=True)))


def assert_same(data, flat):
    """The same rows, and the same tree."""
    assert in_any_order(data) == in_any_order(flat)
    assert fingerprint(data) == fingerprint(flat)


def actions(folder, kind):
    """Of one kind, from the oldest commit on."""
    lines = [
        line for path in sorted(folder.glob("_delta_log/*.json")) for line in path.read_text().splitlines()
    ]
    return [each[kind] for each in map(json.loads, lines) if kind in each]


def commit(folder, *new_actions):
    version = len(list(folder.glob("_delta_log/*.json")))
    (folder / f"_delta_log/{version:020d}.json").write_text("\n".join(map(json.dumps, new_actions)))


def change_schema(folder, change, **configuration):
    """`change` edits the list of fields."""
    described = actions(folder, "metaData")[-1]
    schema = json.loads(described["schemaString"])
    change(schema["fields"])
    described["configuration"] |= configuration
    commit(folder, {"metaData": described | {"schemaString": json.dumps(schema)}})


def require_features(folder, *features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    commit(folder, {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}})


def delta_rows(folder, version=None):
    """As the library's own engine reads them."""
    return pa.table(DeltaTable(folder, version).scan())


def bitmap(positions):
    return struct.pack("<i", 1681511377) + BitMap64(list(map(int, positions))).serialize()


def framed(content):
    return struct.pack(">i", len(content)) + content + struct.pack(">I", zlib.crc32(content))


def z85(content):
    return base64.b85encode(content, pad=True).decode().translate(str.maketrans(_B85, _Z85))


def delete_by_vector(folder, add, positions, storage_type):
    content, name = bitmap(positions), uuid4()
    vector = {"storageType": storage_type, "sizeInBytes": len(content), "cardinality": len(positions)}
    if storage_type == "i":
        vector["pathOrInlineDv"] = z85(content)
    else:
        other, path = framed(bitmap([0, 1])), folder / "ab" / f"deletion_vector_{name}.bin"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"\1" + other + framed(content))
        vector["pathOrInlineDv"] = path.as_uri() if storage_type == "p" else "ab" + z85(name.bytes)
        vector["offset"] = 1 + len(other)
    commit(
        folder,
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    )


def iceberg_table(warehouse, schema, **properties):
    catalog = load_catalog("lake", type="in-memory", warehouse=str(warehouse), **properties)
    catalog.create_namespace("shop")
    return catalog.create_table("shop.sales", schema)


class _DeleteManifestWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def add_delete_file(table, content, file_format=FileFormat.PARQUET, kind=DataFileContent.POSITION_DELETES):
    """Commit a delete file, for the partition of the table's first data file."""
    parent, name, first = table.current_snapshot(), uuid4(), next(iter(table.scan().plan_files())).file
    path, manifest, listing = (f"{table.location()}/metadata/{name}.{end}" for end in ("del", "avro", "list"))
    with table.io.new_output(path).create() as file:
        file.write(content)
    facts = {"record_count": 1, "file_size_in_bytes": len(content), "partition": first.partition}
    deletes = DataFile.from_args(content=kind, file_path=path, file_format=file_format, **facts)
    snapshot_id, number = parent.snapshot_id // 2, parent.sequence_number + 1
    with _DeleteManifestWriter(
        table.spec(), table.schema(), table.io.new_output(manifest), snapshot_id, "null"
    ) as writer:
        writer.add(
            ManifestEntry.from_args(
                status=ManifestEntryStatus.ADDED, snapshot_id=snapshot_id, data_file=deletes
            )
        )
    with write_manifest_list(
        2, table.io.new_output(listing), snapshot_id, parent.snapshot_id, number, "null"
    ) as each:
        each.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=snapshot_id,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=number,
        manifest_list=listing,
        summary=Summary(Operation.DELETE),
        schema_id=table.schema().schema_id,
    )
    ref = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=snapshot_id)
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), ref))
    table.refresh()


def positional_deletes(positions_by_file):
    paths = np.repeat(list(positions_by_file), list(map(len, positions_by_file.values())))
    content = pa.BufferOutputStream()
    pq.write_table(
        pa.table({"file_path": paths, "pos": np.concatenate(list(positions_by_file.values()))}), content
    )
    return content.getvalue().to_pybytes()


def puffin(positions_by_file):
    content, blobs = b"PFA1", []
    for path, positions in positions_by_file.items():
        blob = framed(bitmap(positions))
        described = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
        place = {"offset": len(content), "length": len(blob), "properties": {"referenced-data-file": path}}
        content, blobs = content + blob, [*blobs, described | place]
    footer = json.dumps({"blobs": blobs}).encode()
    return content + b"PFA1" + footer + struct.pack("<i", len(footer)) + bytes(4) + b"PFA1"
