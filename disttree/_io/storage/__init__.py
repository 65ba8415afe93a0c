"""Files on this machine, and objects behind fsspec URLs, under one small interface."""

from disttree._io.storage.clients import StorageOptions, using
from disttree._io.storage.location import Location
from disttree._io.storage.paths import expanded, is_url
