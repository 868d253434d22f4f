"""The descriptors by name, as settings and stores give them."""

from typing import Any

from citp_dask.config import Choice, Settings
from citp_dask.descriptors.cite import Cite
from citp_dask.descriptors.gradients import Gradients
from citp_dask.descriptors.kmeans import KMeans
from citp_dask.descriptors.lbp import Lbp
from citp_dask.descriptors.lfda import Lfda
from citp_dask.descriptors.network import Network
from citp_dask.descriptors.protocol import Descriptor
from citp_dask.descriptors.sift import Sift

KINDS: dict[str, Any] = {
    "cite": Cite,
    "lbp": Lbp,
    "sift": Sift,
    "kmeans": KMeans,
    "lfda": Lfda,
    "gradients": Gradients,
    "network": Network,
}
NAMES = {kind: name for name, kind in KINDS.items()}


def unfitted(choice: Choice, settings: Settings) -> list[Descriptor]:
    """The descriptors that a choice stands for: an object, or by name one for each pattern."""
    if choice.own is not None:
        return [choice.own]
    mirror = {} if choice.mirror is None else {"mirror": choice.mirror}
    histograms = settings.descriptor.model_copy(update=mirror)
    more = {"forest": settings.forest} if choice.name == "kmeans" else {}
    patterns = choice.patterns or settings.patterns
    return [KINDS[choice.name](pattern, histograms, **more) for pattern in patterns]
