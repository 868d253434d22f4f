"""What stores at URLs need beyond fsspec and Zarr."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import zarr
from zarr.storage import FsspecStore

from citp_dask.errors import AccessError

T = TypeVar("T")
REQUESTS_AT_ONCE = 8


class UrlStore(FsspecStore):
    """Zarr deletes through fsspec's patterns, so that a write to `run[1]` would empty `run1`."""

    async def delete(self, key: str) -> None:
        await self._unlink(f"{self.path}/{key}")

    async def delete_dir(self, prefix: str) -> None:
        # Names with an underscore are the public ones of fsspec's asynchronous interface.
        for path in await self.fs._find(f"{self.path}/{prefix}".rstrip("/")):
            await self._unlink(path)

    async def _unlink(self, path: str) -> None:
        if self.read_only:
            raise ValueError(f"{self} is open for reading only")
        with suppress(FileNotFoundError):
            await self.fs._rm_file(path)

    def __str__(self) -> str:
        return self.fs.unstrip_protocol(self.path)


def map_requests(
    place: zarr.Group | zarr.Array, function: Callable[..., T], *items: Iterable[Any]
) -> list[T]:
    """`map` for reads and writes in `place`. At a URL they wait for their answers together."""
    if not isinstance(place.store, UrlStore):
        return list(map(function, *items))
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        return list(threads.map(function, *items))


def storage_options(url: str) -> dict[str, Any]:
    """Other processes write to a store too, so its listings must not be cached."""
    # Else s3fs asks for each object's size before it reads it, in case it is worth cutting up.
    whole_objects = {"max_concurrency": 1} if url.startswith(("s3://", "s3a://")) else {}
    return {"use_listings_cache": False, **whole_objects}


@cache
def check_s3_access(fs: Any, bucket: str) -> None:
    """One request, which finds missing credentials or a wrong endpoint before any work does."""
    from botocore import exceptions

    try:
        fs.call_s3("head_bucket", Bucket=bucket)
    except exceptions.BotoCoreError as error:
        fs.clear_instance_cache()  # A notebook's next try must look for credentials afresh.
        if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
            raise AccessError(
                f"There are no credentials for s3://{bucket}. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. For a public bucket, set FSSPEC_S3_ANON=1."
            ) from error
        raise AccessError(f"Cannot reach s3://{bucket}: {error}") from error
    except FileNotFoundError as error:
        raise AccessError(f"There is no bucket s3://{bucket}.") from error
    except OSError:
        pass  # A user may be allowed some keys of a bucket, and not the bucket itself.


def is_conflict(error: BaseException) -> bool:
    """Whether S3 answered 409, by which it asks for a conditional put to be sent again."""
    response = getattr(error.__cause__, "response", None) or {}
    return response.get("ResponseMetadata", {}).get("HTTPStatusCode") == 409
