import json

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

from citp_dask import plots
from citp_dask.errors import InputError
from citp_dask.evaluation.summary import summarize_scores
from citp_dask.trees.tree import Tree
from citp_dask.views.evaluation_page import evaluation_page
from citp_dask.views.html import summary_html

MARKUP = '<script>alert("x")</script>'


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


@pytest.fixture(scope="module")
def result():
    scores = np.random.default_rng(0).standard_normal((30, 40)) + 2 * np.eye(30, 40)
    scores[0] = np.nan
    names = list(map(str, range(40)))
    return summarize_scores(
        scores, names[:30], names[:30], distractors=names[30:], groups=[MARKUP, "$^$"] * 15
    )


@pytest.fixture
def tree():
    """From left to right, its leaves have the codes 2, 0 and 1."""
    weights = np.random.default_rng(0).integers(-99, 99, (2, 2, 18)).astype(np.int16)
    return Tree(np.array([[1, -2], [-3, -1]]), weights, np.zeros((2, 2)), np.array([0.3, 0.4]))


def test_curves_pass_through_the_reported_rates(result, ax):
    rate = float(result.vr_at_far.sel(far=0.01))
    for plot, x, y in [
        (plots.roc, 0.01, rate),
        (plots.det, 0.01, 1 - rate),
        (plots.open_set, 0.1, result.fnir_at_fpir.sel(fpir=0.1)),
        (plots.cmc, 1, result.rank1),
    ]:
        xs, ys = plot(result, ax, label="CITP").lines[-1].get_data()
        assert ys[np.searchsorted(xs, x, side="right") - 1] == y
        ax.clear()
    assert plots.gallery_size(result, ax).lines[0].get_ydata()[-1] == pytest.approx(result.rank1)


def test_score_distributions_count_every_score_once(result, ax):
    labels = plots.scores(result, ax).get_legend_handles_labels()[1]
    assert labels == [f"Impostors ({29 * 29})", f"Distractors ({29 * 10})", "Genuine (29)"]


def test_misses_need_images_unless_there_are_none(result, ax):
    with pytest.raises(InputError, match="no images"):
        plots.misses(result, ax)
    perfect = summarize_scores(np.eye(2), ["a", "b"], ["a", "b"])
    assert plots.misses(perfect, ax).texts[0].get_text() == "No sketch was beaten."


def test_a_tree_is_drawn_with_each_split_between_its_children(tree, ax):
    assert plots.tree(tree, ax).collections[-1].get_offsets().tolist() == [[1.25, 0], [0.5, 1]]


def test_growth_starts_from_one_leaf(tree, ax):
    assert plots.growth(tree, ax).lines[0].get_xydata().tolist() == [[1, 0], [2, 0.3], [3, 0.4]]


def test_codes_are_shown_in_leaf_order(tree, ax):
    assert plots.code_image([[0, 1, 2]], ax, tree=tree).images[0].get_array().tolist() == [
        [1, 2, 0]
    ]
    counts = plots.joint_histogram([2, 2, 0], [2, 2, 1], ax, tree=tree).images[1].get_array()
    assert counts.tolist() == [[2, 0, 0], [0, 0, 1], [0, 0, 0]]


def test_filters_point_along_their_weights(tree, ax):
    arrows = plots.filters(tree, ax).collections[1]
    horizontal, vertical = tree.weights[0, 1].reshape(-1, 2).T
    np.testing.assert_allclose(
        np.arctan2(arrows.V, arrows.U), np.arctan2(vertical, horizontal), 1e-6
    )
    with pytest.raises(InputError, match="18 features"):
        plots.filters(tree, ax, radii=[2])


def test_the_page_keeps_names_as_text_and_takes_a_tree_of_one_leaf(result, tree):
    named = result.assign_attrs(by=MARKUP, failures=json.dumps({MARKUP: MARKUP}))
    named = named.assign(rival=xr.full_like(named.rival, MARKUP))
    page = evaluation_page(
        named, (tree.truncated(1).to_dataset(), [1], np.zeros((1, 2, 8, 6), int))
    )
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 3 + named.sizes["miss"]
    assert page.count('src="') == page.count('src="data:image/png') == 11


def test_summaries_keep_names_as_text():
    html = summary_html(MARKUP, {MARKUP: {"list": [MARKUP] * 9}, "rate": 1 / 3})
    assert html.count("&lt;script&gt;") == 11
    assert "0.333333\n" in html
