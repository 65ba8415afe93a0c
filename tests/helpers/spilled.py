"""Find the files that data has spilled to."""

from contextlib import suppress
from pathlib import Path

import psutil


def nameless_files(folders):
    """Those that this process or its workers hold open."""
    targets = []
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        for link in Path(f"/proc/{process.pid}/fd").glob("*"):
            with suppress(OSError):
                targets.append(str(link.readlink()))
    return [each for each in targets if each.startswith(tuple(folders)) and each.endswith("(deleted)")]
