"""A study replaces and deletes only the files that a study wrote."""

import pytest

import citp_dask as citp
from citp_dask.studies import folder


@pytest.fixture(scope="module")
def result(demo_data):
    study = {"configurations": {"lbp": {"baseline": "lbp"}}}
    pairs = citp.read_pairs(demo_data.test)
    return citp.experiment(study, splits=[(pairs[:10], pairs[10:14])])


class Figure:
    def savefig(self, file, format):
        file.write(b"plot")


def write(result, place, monkeypatch, *plots):
    monkeypatch.setattr(folder.studies, "figures", lambda _: dict.fromkeys(plots, Figure()))
    folder.earlier_result(str(place), "another job", result.against, True, [])
    folder.write_results(result, str(place), {})


def test_overwrite_does_not_reach_a_users_file(result, tmp_path, monkeypatch):
    (tmp_path / "sweeps.png").write_text("mine")
    with pytest.raises(citp.InputError, match="not a study's"):
        write(result, tmp_path, monkeypatch, "roc")
    (tmp_path / "sweeps.png").rename(tmp_path / "aside")
    write(result, tmp_path, monkeypatch, "roc")
    (tmp_path / "aside").rename(tmp_path / "sweeps.png")
    with pytest.raises(citp.InputError, match="not a study's"):
        write(result, tmp_path, monkeypatch, "roc")
    assert (tmp_path / "sweeps.png").read_text() == "mine"


def test_an_earlier_studys_plot_goes_unless_it_was_edited(result, tmp_path, monkeypatch, caplog):
    write(result, tmp_path, monkeypatch, "roc", "sweeps")
    (tmp_path / "sweeps.pdf").write_text("annotated")
    write(result, tmp_path, monkeypatch, "roc")
    assert [path.read_text() for path in tmp_path.glob("sweeps.*")] == ["annotated"]
    assert "sweeps.pdf" in caplog.text
    assert folder.earlier_result(str(tmp_path), result.job, result.against, False, []).equals(
        result
    )


@pytest.mark.parametrize("text", ["", "{}"])
def test_damaged_results_are_not_returned(result, tmp_path, monkeypatch, text):
    write(result, tmp_path, monkeypatch, "roc")
    (tmp_path / "results.zarr/rank1/zarr.json").write_text(text)
    with pytest.raises(citp.InputError, match="--overwrite"):
        folder.earlier_result(str(tmp_path), result.job, result.against, False, [])
    write(result, tmp_path, monkeypatch, "roc")
    assert folder.earlier_result(str(tmp_path), result.job, result.against, False, []).equals(
        result
    )
