"""Two requests that S3 can answer at once, but for which s3fs has no method."""

from typing import Any

from disttree._io.storage.clients import status_of


def get_range(store: Any, path: str, start: int, stop: int) -> tuple[bytes, str | None]:
    """The bytes, and the ETag of the version that they are from. There are none past the object's end."""
    from fsspec.asyn import sync

    bucket, key, version = store.split_path(path)
    more = store.req_kw | {"Range": f"bytes={start}-{stop - 1}"} | ({"VersionId": version} if version else {})
    try:
        answer = store.call_s3("get_object", Bucket=bucket, Key=key, **more)
    except OSError as error:
        if status_of(error) == 416:
            return b"", None
        raise

    async def content() -> Any:
        try:
            return await answer["Body"].read()
        finally:
            answer["Body"].close()

    return sync(store.loop, content), answer.get("ETag")


def first_page(store: Any, path: str) -> tuple[set[str], bool]:
    """The first names in a folder, and whether they are all."""
    bucket, key, _ = store.split_path(path)
    prefix = f"{key.rstrip('/')}/" if key else ""
    page = store.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, Delimiter="/", **store.req_kw)
    keys = [each["Prefix"] for each in page.get("CommonPrefixes", ())]
    keys += [each["Key"] for each in page.get("Contents", ())]
    return {each.removeprefix(prefix).rstrip("/") for each in keys}, not page.get("IsTruncated")
