"""Networks from the Hugging Face hub, checked by SHA-256."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from citp_dask.errors import InputError
from citp_dask.inputs.images import content_hash

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HubFile:
    title: str  # as messages name it: "the face detector"
    repository: str
    name: str
    sha256: str
    way_out: str  # what to do where it cannot be downloaded


def fetch(file: HubFile) -> Path:
    """Return a checked copy of the file, which is downloaded unless a sound one is cached.

    The hub's client does the work, so HF_ENDPOINT, HF_HOME, HF_HUB_OFFLINE and proxies all apply.
    """
    import huggingface_hub as hub  # slow to import, and seldom needed

    cached = hub.try_to_load_from_cache(file.repository, file.name)
    if isinstance(cached, str) and _is_sound(cached, file):
        return Path(cached)
    # The client reads the variable only when it is imported, which in a notebook may be earlier.
    endpoint = os.environ.get("HF_ENDPOINT", hub.constants.ENDPOINT).rstrip("/")
    source = f"{endpoint}/{file.repository}"
    logger.info("Downloading %s from %s", file.title, source)
    try:
        path = hub.hf_hub_download(
            file.repository, file.name, force_download=isinstance(cached, str), endpoint=endpoint
        )
    except Exception as error:  # the client's versions differ in their HTTP library and its errors
        raise InputError(
            f"Could not download {file.title} ({type(error).__name__}) from {source}. "
            f"{file.way_out}"
        ) from error
    if not _is_sound(path, file):
        raise InputError(
            f"{file.name} from {source} is not {file.title}: its SHA-256 differs. {file.way_out}"
        )
    return Path(path)


def _is_sound(path: str, file: HubFile) -> bool:
    return content_hash(Path(path).read_bytes()) == file.sha256
