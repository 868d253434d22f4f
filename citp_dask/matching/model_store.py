"""Where a model is kept: in a Zarr store or a .zip file, under an identity that is checked."""

import zarr

from citp_dask.errors import InputError
from citp_dask.matching.model_format import VERSION, check_contents, identity_of, version_of
from citp_dask.storage.arrays import METADATA_ERRORS, DamagedStoreError
from citp_dask.storage.contents import Contents, read_contents, write_contents
from citp_dask.storage.outputs import check_outputs
from citp_dask.storage.publishing import check_target, publish, published
from citp_dask.storage.stores import Location, is_vacant, kind_of
from citp_dask.storage.zipped import is_zip, read_zip, write_zip

KIND = "model"


def open_model(location: Location) -> zarr.Group:
    return (read_zip if is_zip(location) else published)(location, KIND, VERSION)


def holds_model(location: Location) -> bool:
    """Whether a model is there. Refuses a place where saving one would lose something else."""
    if not is_zip(location):
        check_target(location, KIND)
        return kind_of(location) == KIND
    if is_vacant(location):
        check_outputs([location], [])
        return False
    try:
        open_model(location)
    except InputError as error:
        raise InputError(f"{location} exists and is not a model. Choose another name.") from error
    return True


def save_model(location: Location, contents: Contents) -> None:
    def write(group: zarr.Group) -> None:
        write_contents(group, contents, identity=identity_of(contents))

    (write_zip if is_zip(location) else publish)(location, KIND, version_of(contents), write)


def read_model(group: zarr.Group) -> tuple[Contents, str]:
    """The contents as they are stored, and the identity that they have been checked against."""
    try:
        contents = read_contents(group)
        identity = contents.attributes.pop("identity")
        check_contents(contents, identity)
    except InputError:
        raise
    except METADATA_ERRORS as error:
        raise DamagedStoreError(
            f"The model at {group.store_path} is damaged or has been edited ({error}). "
            "Restore it from a copy, or train it again."
        ) from error
    return contents, identity
