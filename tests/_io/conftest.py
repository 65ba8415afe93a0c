import fsspec
import pytest


@pytest.fixture(scope="module")
def files(object_store):
    return fsspec.filesystem("s3", use_listings_cache=False, **object_store.options)
