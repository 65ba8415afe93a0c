"""Local files behind `slow://`, where every request waits as one to an object store does."""

import math
import os
import time
from pathlib import Path

import fsspec

DELAY_SECONDS = 0.02
_NAMES_A_LISTING = 1000


def _described(path):
    kind = "directory" if Path(path).is_dir() else "file"
    return {"name": path, "type": kind, "size": Path(path).stat().st_size}


class SlowStore(fsspec.AbstractFileSystem):
    """As on S3, a read is one request, and a listing one for each thousand names."""

    protocol, root_marker = "slow", "/"

    def ls(self, path, detail=True, **_):
        paths = [entry.path for entry in os.scandir(path)]
        time.sleep(DELAY_SECONDS * math.ceil(len(paths) / _NAMES_A_LISTING))
        return list(map(_described, paths)) if detail else paths

    def info(self, path, **_):
        time.sleep(DELAY_SECONDS)
        return _described(path)

    def cat_file(self, path, start=None, end=None, **_):
        time.sleep(DELAY_SECONDS)
        return Path(path).read_bytes()[start:end]


fsspec.register_implementation("slow", SlowStore)
