"""Open a Delta table with `deltalake`, in the store and with the credentials that fsspec would use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from deltalake.exceptions import DeltaError

from disttree._io.storage import Location
from disttree._io.storage.clients import without_secrets
from disttree.errors import DisttreeError

_VAGUE_ERRORS = ("Exception", "PanicException")
_BACKTRACE = re.compile(r"\n\s*(?:0: |Traceback|. Detail: Python exception)")


def address_of(table: Location) -> tuple[str, dict[str, str]]:
    """The table's URI and storage options, as `deltalake` takes them."""
    if table.store is None:
        return table.path, {}
    options = _s3_options(table) if table.is_in("s3") else dict(table.store.storage_options)
    return table.store.unstrip_protocol(table.path), {k: v for k, v in options.items() if isinstance(v, str)}


def _s3_options(table: Location) -> dict[str, str | None]:
    """Those that are not given here, both libraries find in the environment."""
    store, client = table.store, table.store.s3.meta
    is_amazon = client.endpoint_url.endswith((".amazonaws.com", ".amazonaws.com.cn"))
    return {
        "aws_access_key_id": store.key or store.client_kwargs.get("aws_access_key_id"),
        "aws_secret_access_key": store.secret or store.client_kwargs.get("aws_secret_access_key"),
        "aws_session_token": store.token or store.client_kwargs.get("aws_session_token"),
        "aws_profile": store.kwargs.get("profile"),
        "aws_skip_signature": "true" if store.anon else None,
        "aws_region": None if client.region_name == "aws-global" else client.region_name,
        "aws_endpoint_url": None if is_amazon else client.endpoint_url,
        "aws_allow_http": "true" if client.endpoint_url.startswith("http:") else None,
    }


@contextmanager
def failing_as(error_class: type[DisttreeError], table: Location, action: str, fix: str) -> Iterator[None]:
    """`deltalake` raises its own errors, the built-in ones, plain `Exception`, and Rust's panics."""
    try:
        yield
    except BaseException as error:
        is_its_own = (
            isinstance(error, DeltaError | OSError | ValueError) or type(error).__name__ in _VAGUE_ERRORS
        )
        if isinstance(error, DisttreeError) or not is_its_own:
            raise
        cause = without_secrets(Exception(_BACKTRACE.split(str(error))[0]), address_of(table)[1])
        raise error_class(f"Cannot {action} the Delta table {table}: {cause}. {fix}.") from None
