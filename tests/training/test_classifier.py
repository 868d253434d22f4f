"""The classifier works on inner products. These tests redo it on the descriptors themselves."""

import numpy as np
import pytest
import scipy.linalg
import zarr
from sklearn.decomposition import PCA

from citp_dask.cluster.job import Job
from citp_dask.config import Settings
from citp_dask.storage.arrays import create_array, write_rows
from citp_dask.training.classifier import fit_classifier
from citp_dask.training.descriptions import Channel
from citp_dask.training.people import TrainingSet

PLAIN = {"per_tree": False, "whitening": 0, "ridge": 0.2, "lda_damping": 0, "n_components": 40}


def descriptors(n, seed, features=300):
    """(pair, side, feature): a person, a nuisance in a few strong directions, and noise."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    person = rng.standard_normal((n, 1, 25)) @ fixed.standard_normal((25, features))
    nuisance = rng.standard_normal((n, 2, 8)) @ fixed.standard_normal((8, features)) * 3
    return (person + nuisance + 12 * rng.standard_normal((n, 2, features))).astype(np.float16)


def fit(x, n_core=None, people=None, **settings):
    shape, dims = (len(x), 1, 2, 1, x.shape[2]), ["pair", "copy", "side", "half", "feature"]
    array = create_array(zarr.group(), "x", shape, np.float16, dims, 25)
    write_rows(array, 0, x.reshape(shape))
    pairs = TrainingSet(None, np.arange(len(x)) if people is None else people, n_core or len(x), "")
    with Job() as job:
        return fit_classifier(job, pairs, [Channel(array)], Settings(classifier=PLAIN | settings))


def scores(classifier, x):
    photos, sketches = (
        classifier.templates(classifier.coordinates([x[:, s, None].astype("f4")], s))
        for s in (0, 1)
    )
    return classifier.scorer(sketches)(classifier.damped(photos))


@pytest.mark.parametrize(("n_core", "lda"), [(30, True), (100, True), (100, False), (60, False)])
def test_scores_are_those_of_plain_pca_and_lda(n_core, lda):
    train, test = descriptors(30 if n_core == 30 else 100, 1), descriptors(20, 2)
    pca = PCA(40, svd_solver="full").fit(train[:n_core].reshape(-1, 300).astype(float))
    y, z = (
        pca.transform(x.reshape(-1, 300).astype(float)).reshape(-1, 2, 40) for x in (train, test)
    )
    within = (y[:, 0] - y[:, 1]).T @ (y[:, 0] - y[:, 1])
    within += 0.2 * np.trace(within) / 40 * np.eye(40)
    axes = scipy.linalg.eigh(np.cov(y.mean(axis=1), rowvar=False), within)[1]
    z = z @ (axes[:, -(n_core - 1) :] if lda else axes)
    z /= np.linalg.norm(z, axis=2, keepdims=True)
    found = scores(fit(train, n_core, lda=lda)[0], test)
    np.testing.assert_allclose(found, z[:, 1] @ z[:, 0].T, atol=0.03)


def test_agreement_is_a_power_of_the_covariance_of_photos_with_sketches():
    train, test = descriptors(100, 1), descriptors(20, 2)
    plain, weighed = (fit(train, lda=False, agreement=power)[0] for power in (0, 0.25))
    (a, b), z = (
        [plain.coordinates([x[:, s, None].astype("f4")], s)[0] for s in (0, 1)]
        for x in (train, test)
    )
    values, vectors = np.linalg.eigh(a.T @ b + b.T @ a)
    metric = vectors * ((values / abs(values).mean()).clip(0, 3) + 0.3) @ vectors.T
    z = np.array(z) @ scipy.linalg.fractional_matrix_power(metric, 0.25).real
    z /= np.linalg.norm(z, axis=2, keepdims=True)
    np.testing.assert_allclose(scores(weighed, test), z[1] @ z[0].T, atol=0.03)


def test_damping_evens_out_how_widely_photos_score_and_far_still_holds():
    def spreads(power):
        settings = {"lda": False, "ridge": 50, "cohort": True, "cohort_share": 0.5}
        classifier, calibration = fit(descriptors(300, 1), hub_damping=power, **settings)
        found = scores(classifier, descriptors(400, 2))
        strangers = found[~np.eye(400, dtype=bool)]
        assert np.mean(calibration.far(strangers)[0] <= 0.01) == pytest.approx(0.01, rel=0.4)
        return found.std(axis=0)

    assert spreads(1).std() < 0.7 * spreads(0).std()


@pytest.mark.parametrize("rows_per_person", [1, 3])
def test_far_holds_for_new_people(rows_per_person):
    train = descriptors(200, 1).repeat(rows_per_person, axis=0)
    people = np.arange(200).repeat(rows_per_person)
    classifier, calibration = fit(train, people=people, cohort=True, n_components=150, lda=False)
    far = calibration.far(scores(classifier, descriptors(300, 2))[~np.eye(300, dtype=bool)])[0]
    for stated in (0.1, 0.02):
        assert stated / 2 < (far <= stated).mean() < stated * 2


@pytest.mark.parametrize("lda", [False, True])
def test_one_person_with_many_sketches_counts_as_one(lda):
    few, test = descriptors(60, 1), descriptors(200, 2)
    more = few[:1].repeat(199, axis=0)
    more[:, 1] += np.random.default_rng(3).normal(0, 8, more[:, 1].shape).astype(np.float16)
    settings = {"cohort": True, "centre_sides": True, "n_components": 512, "lda": lda}
    plain = scores(fit(few, **settings)[0], test)
    people = np.r_[np.arange(60), np.zeros(199, int)]
    classifier, calibration = fit(np.vstack([few, more]), people=people, **settings)
    found = scores(classifier, test)
    assert len(classifier.cohort) == 60
    assert calibration.counts[0] == 5 * 12 * 11
    assert np.corrcoef(plain.ravel(), found.ravel())[0, 1] > 0.95
    assert 0.05 < (calibration.far(found[~np.eye(200, dtype=bool)])[0] <= 0.1).mean() < 0.15
