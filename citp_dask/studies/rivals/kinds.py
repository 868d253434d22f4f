"""The rivals by the names that a study gives them."""

from functools import partial

from citp_dask.config import Settings
from citp_dask.descriptors.protocol import Descriptor
from citp_dask.errors import InputError
from citp_dask.studies.rivals.learned import LearnedEncoding
from citp_dask.studies.rivals.pseudo_photos import PseudoPhotos
from citp_dask.studies.rivals.random_lda import RandomLda
from citp_dask.studies.rivals.spectral import FEATURES, KernelCsr


def _spectral(features: str, settings: Settings) -> Descriptor:
    return KernelCsr([FEATURES[features](each, settings.descriptor) for each in settings.patterns])


def _synthesis(learned: bool, settings: Settings) -> Descriptor:
    pattern, *others = settings.patterns
    if others:
        raise InputError("Pseudo-photos are made on one crop, so give one pattern.")
    encoding = LearnedEncoding(pattern.dog, pattern.grid, pattern.window)
    return PseudoPhotos(pattern, encoding if learned else RandomLda())


RIVALS = {
    **{f"csr-{name}": partial(_spectral, name) for name in FEATURES},
    "mrf-rslda": partial(_synthesis, False),
    "mrf-le": partial(_synthesis, True),
}
