import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from citp_dask import CITPForest, InputError
from tests.trees.pairs import coupled, same_trees


def information(forest, photo, sketch):
    codes = forest.encode(photo, "photo"), forest.encode(sketch, "sketch")
    return np.array([mutual_info_score(a, b) for a, b in zip(codes[0].T, codes[1].T, strict=True)])


def test_codes_share_the_stated_information_and_generalize():
    photo, sketch = coupled(40_000)
    forest = CITPForest(3, 32, random_state=0).fit(photo[:20_000], sketch[:20_000])
    codes = forest.encode(photo, "photo")
    assert codes.shape == (40_000, 3)
    assert set(codes[:, 0]) == set(range(32))
    found = information(forest, photo[:20_000], sketch[:20_000])
    np.testing.assert_allclose(found, forest.mutual_information_)
    assert np.all(information(forest, photo[20_000:], sketch[20_000:]) > 0.9 * found)
    assert found.min() > 1
    np.testing.assert_array_equal(forest.encode(da.from_array(photo, (999, 5)), "photo"), codes)


def test_scikit_learn_conventions():
    sides, forest = coupled(2000), CITPForest(n_trees=2, n_leaves=4, random_state=1)
    with pytest.raises(NotFittedError):
        forest.encode(sides[0], "photo")
    codes = forest.fit_transform(*sides)
    assert same_trees(clone(forest).fit(*sides).trees_, forest.trees_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest)).transform(sides[0]), codes)
    assert not same_trees(
        clone(forest).set_params(random_state=2).fit(*sides).trees_, forest.trees_
    )
    assert clone(forest).set_params(n_leaves=np.int64(3)).fit(*sides).trees_[0].n_leaves == 3


@estimator_checks.parametrize_with_checks([CITPForest(2, 4, min_pairs=4)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_the_checks_of_names_that_scikit_learn_runs_on_its_own_estimators(name):
    getattr(estimator_checks, name)("CITPForest", CITPForest(2, 4, min_pairs=4, random_state=0))


def test_either_sides_columns_must_keep_their_order():
    photo, sketch = (pd.DataFrame(x).add_prefix(p) for x, p in zip(coupled(500), "ps", strict=True))
    forest = CITPForest(2, 4, random_state=0)
    pipeline = make_pipeline(StandardScaler(), forest).set_output(transform="pandas")
    codes = pipeline.fit(photo, sketch).transform(photo[100:])
    assert (list(codes), codes.index[0]) == (["citpforest0", "citpforest1"], 100)
    for side, frame in (("photo", photo), ("sketch", sketch)):
        assert forest.encode(frame, side).any()
        with pytest.raises(InputError, match=f"(?s){side} vectors.*same order"):
            forest.encode(frame.iloc[:, ::-1], side)


def test_units_offsets_outliers_and_unequal_widths_cost_little():
    photo, sketch = coupled(20_000)
    forest = CITPForest(3, 16, random_state=0)
    plain = forest.fit(photo, sketch).mutual_information_.mean()
    odd = photo * np.logspace(-6, 6, 12) + 1e3
    odd[::5000] = 1e15
    wide = np.hstack([sketch, np.zeros((20_000, 2))])
    forest.fit(odd, wide)
    np.testing.assert_allclose(information(forest, odd, wide), forest.mutual_information_)
    assert forest.mutual_information_.mean() > 0.93 * plain


@pytest.mark.parametrize(
    "sides",
    [coupled(1), coupled(39), [np.ones((500, 4))] * 2, [np.zeros((500, 40)), coupled(500)[0]]],
    ids=["one pair", "too few pairs", "constant", "one side constant"],
)
def test_nothing_to_learn_gives_one_leaf(sides):
    forest = CITPForest(2, random_state=0).fit(*sides)
    assert [tree.n_leaves for tree in forest.trees_] == [1, 1]
    assert not forest.encode(sides[1], "sketch").any()


def test_repeated_and_single_features_still_split():
    column = np.random.default_rng(0).integers(0, 4, (4000, 1))
    for width in (1, 40):
        x = np.repeat(column, width, axis=1)
        forest = CITPForest(1, random_state=0).fit(x, -x)
        assert forest.trees_[0].n_leaves == 4
        assert forest.mutual_information_[0] == pytest.approx(np.log(4), abs=0.01)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 19_999])
def test_values_that_are_not_finite_are_refused(bad, row):
    photo, sketch = coupled(20_000)
    forest = CITPForest(1, 2).fit(photo, sketch)
    sketch[row, 3] = bad
    with pytest.raises(InputError, match="NaN"):
        forest.encode(sketch, "sketch")
    with pytest.raises(InputError, match="NaN"):
        forest.fit(photo, sketch)


def test_bad_arguments_are_named():
    photo, sketch = coupled(100)
    for call, message in [
        (lambda: CITPForest().fit(photo, sketch[1:]), "cannot pair"),
        (lambda: CITPForest().fit(photo[:0], sketch[:0]), "no pairs"),
        (lambda: CITPForest().fit(photo[0], sketch[0]), "pair, feature"),
        (lambda: CITPForest(n_leaves=10**6).fit(photo, sketch), "n_leaves"),
        (lambda: CITPForest(1).fit(photo, sketch).encode(photo[:, 1:], "photo"), "12 features"),
        (lambda: CITPForest(1).fit(photo, sketch).encode(photo, "drawing"), "sketch"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
