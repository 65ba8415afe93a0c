"""Tell a URL from a local path, and from a URL that has lost a slash."""

import os
import re
from pathlib import Path

from disttree.errors import InputError

_FILE_URL = re.compile(r"file:(//localhost(?=/)|//|(?=[/\\]))", re.IGNORECASE)
# One letter is a Windows drive. After the start, as `Path(url).absolute()` leaves it, only a well-known name.
_SCHEME = re.compile(
    r"(?:^([a-z][a-z0-9+.-]+)|[/\\](s3a?|gc?s|abfss?|az|(?:web)?hdfs|dbfs|https?)):[/\\](.*)", re.IGNORECASE
)


def is_url(path: str | os.PathLike[str]) -> bool:
    return "://" in _without_file_scheme(os.fspath(path))


def expanded(path: str | os.PathLike[str]) -> Path:
    """Like a shell, and unlike pathlib, leave the `~name` of an unknown user as it is."""
    text = _without_file_scheme(os.fspath(path))
    match = _SCHEME.search(text)
    if match and (match[1] or not Path(text[: match.start(3)]).is_dir()):
        scheme, rest = match[1] or match[2], match[3].replace("\\", "/")
        slashes = "///" if scheme.endswith(("dbfs", "hdfs")) and ":" not in rest else "//"
        mount = f", or the mounted path /dbfs/{rest}" if scheme == "dbfs" else ""
        raise InputError(
            f"The path looks like a URL with one slash after `{scheme}:`. Write {scheme}:{slashes}{rest} "
            f"as a string, since a pathlib.Path drops a slash{mount}."
        )
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _without_file_scheme(text: str) -> str:
    if not (match := _FILE_URL.match(text)):
        return text
    path = text[match.end() :]
    return path[1:] if os.path.splitdrive(path[1:])[0].endswith(":") else path  # file:///C:/data
