import io
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN

import clustervet as cv
from clustervet.report import check_figures, style

NAMES = ["$x^$", '<script>id="a"']
TABLE = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300, 2)), columns=NAMES)


@pytest.fixture(scope="module")
def check():
    return cv.predictive_check(cv.GaussianMixture(1), TABLE)


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize("name", ["overlay", "mismatch", "margins", "predictive"])
def test_labels_show_as_typed_and_no_setting_leaks(check, name):
    before = dict(matplotlib.rcParams)
    figure = getattr(check_figures, f"{name}_figure")(check)
    figure.savefig(io.BytesIO())
    svg = style.to_svg(figure)
    assert set(NAMES) <= set(texts(svg))
    assert "var(--ink" in svg
    assert len(svg) < 200_000
    assert set(re.findall(r'(?:url\(|href=")#([^)"]+)', svg)) <= set(re.findall(' id="(.+?)"', svg))
    assert dict(matplotlib.rcParams) == before


def test_a_notebook_gets_escaped_text_and_a_figure(check):
    page = check._repr_html_()
    assert "<script>" not in page
    assert "are negative" in page
    assert "<svg" in page


def test_one_column_has_only_a_margin():
    check = cv.predictive_check(cv.GaussianMixture(1), TABLE.iloc[:, :1])
    assert check_figures.overlay_figure(check) is None
    assert len(check.plot().axes) == 1


def test_curves_draw_the_table():
    found = cv.validate(cv.GaussianMixture(), TABLE, {"n_components": [3, 1, 2]}, folds=2)
    line = found.plot().axes[0].lines[0]
    assert list(line.get_xdata()) == [1, 2, 3]
    assert list(line.get_ydata()) == list(found.table.log_likelihood[[1, 2, 0]])


@pytest.mark.parametrize(
    ("model", "grid", "label"),
    [
        (cv.GaussianMixture(), {"covariance_type": ["full", "diag"]}, "diag"),
        (cv.GaussianMixture(), {"tol": [1e-6, 1e-2]}, "0.001"),
        (DBSCAN(), {"eps": [0.2, 0.3, 50], "min_samples": [2, 3]}, "min_samples=3"),
    ],
)
def test_any_grid_has_readable_labels(model, grid, label):
    found = cv.validate(model, TABLE, grid, folds=2)
    assert label in texts(style.to_svg(found.plot()))
    assert "<table" in found._repr_html_()
