import pytest

from citp_dask.demo.dataset import write_dataset
from citp_dask.inputs.lists import read_pairs


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Six pairs of invented faces, with their true landmarks."""
    return read_pairs(write_dataset(tmp_path_factory.mktemp("drawn"), 6, 1).train)
