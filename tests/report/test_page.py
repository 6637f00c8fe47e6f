"""The report, as text and in a real browser."""

import functools
import html
import itertools
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import clustervet as cv
from clustervet.demo import demo_page, work_through
from clustervet.report.search_figures import score_figure
from clustervet.report.terminal import summary_text

HEADERS = ["<script>", "[red]", "$x$", 'a";--']
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The page runs no script, so a frame as wide as a phone holds it, and is measured from outside.
MEASURE = """<body><script>
const found = {};
function measure(frame) {
  const page = frame.contentDocument, style = frame.contentWindow.getComputedStyle(page.body);
  found[frame.name] = {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    heading: page.querySelector("h1").textContent,
    narrowest: Math.min(...[...page.querySelectorAll("svg")].map(e => e.clientWidth)),
    scripts: page.scripts.length,
    paper: style.backgroundColor,
  };
  document.title = JSON.stringify(found);
}
</script>"""


def blobs(centres, size):
    centres = np.repeat(np.asarray(centres, dtype=float), size, axis=0)
    return centres + np.random.default_rng(0).normal(size=centres.shape)


def awkward():
    frame = pd.DataFrame(blobs(8 * np.eye(4)[:2], 120), columns=HEADERS)
    return frame.assign(**{"<b>\x1b[2J": np.repeat(["<img src=x>", "{{ 7*7 }}"], 120)})


CASES = {
    "one group": lambda: cv.select(blobs([[0, 0, 0]], 300)),
    "awkward names": lambda: cv.select(awkward()),
    "checked": lambda: cv.check(awkward(), "<b>\x1b[2J"),
    "one column": lambda: cv.select(blobs([[0], [9]], 150)),
    "thirty groups": lambda: cv.select(blobs(14 * np.indices((5, 6)).reshape(2, -1).T, 40)),
    "long labels": lambda: cv.check(
        blobs([[0, 0, 0]], 600), np.repeat([f"a long name for group {n}" for n in range(20)], 30)
    ),
    "400 columns": lambda: cv.select(blobs([[0] * 400, [1] * 400], 100)),
}


@functools.cache
def result(case):
    return CASES[case]()


@functools.cache
def page(case):
    return demo_page(lesson()) if case == "demo" else result(case).to_html()


@functools.cache
def lesson():
    return work_through(lambda stage: None)


@pytest.mark.parametrize("case", CASES)
def test_the_page_is_small_offline_and_leads_with_the_verdict(case):
    found, text = result(case), page(case)
    assert len(text.encode()) < 2_000_000
    heading = re.sub("<[^>]*>", "", re.search("<h1>(.*)</h1>", text)[1])
    assert heading == found.to_dict()["headline"]
    assert all(
        link.startswith(("#", "data:"))
        for link in re.findall(r'<\w[^>]*?(?:href|src)="([^"]*)', text)
    )
    anchors = re.findall(r'<section id="(\w+)"', text)
    assert {"groups", "evidence", "data", "methods"} <= set(anchors)
    assert re.findall(r'<a href="#(\w+)"', text) == anchors
    assert f"clustervet {cv.__version__} (seed 0)" in text
    assert not re.search(r"\b(nan|None)\b", re.sub(r"<[^>]*>", " ", text[text.index("<main>") :]))
    for width in (80, 100):
        lines = summary_text(found.summarise(), width, report="report.html").splitlines()
        assert len(lines) <= 23
        assert max(map(len, lines)) <= width
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize("case", ["awkward names", "checked"])
def test_users_text_shows_as_typed(case):
    found = result(case)
    for text in (page(case), found._repr_html_()):
        assert not re.search("<script|<img|<b>\x1b", text)
    drawn = html.unescape(" ".join(re.findall(r"<text[^>]*>([^<]*)", page(case))))
    for header in HEADERS:
        assert header in drawn
        assert header in repr(found)
    assert "{{ 7*7 }}" in page(case)
    assert "<img src=x>" in html.unescape(page(case))
    assert "\x1b" not in repr(found)


def test_each_figure_is_a_matplotlib_object(tmp_path):
    found = result("awkward names")
    figures = found.figures()
    assert {"map", "profiles", "bic", "overlay", "margins"} <= set(figures)
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert sum(len(cloud.get_offsets()) for cloud in found.plot().axes[0].collections) == 240
    with pytest.raises(cv.InputError, match="choose from map"):
        found.plot("pie")
    found.to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page("awkward names")


def test_names_on_the_map_do_not_overlap_even_where_the_groups_do():
    figure = result("long labels").plot("map")
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 20
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_neither_a_wild_row_nor_skew_squeezes_the_map():
    X = blobs([[0, 0], [8, 0], [0, 8]], 100)
    wild = cv.check(np.r_[X, [[55, 0]]], np.r_[np.repeat([0, 1, 2], 100), 1])
    assert wild.plot("map").axes[0].get_xlim()[1] < 20
    assert "Too far out to draw: 1 row." in wild._repr_html_()
    skewed = cv.check(np.c_[np.exp(X[:, 0]), X[:, 1]], np.repeat([0, 1, 2], 100))
    axes = skewed.plot("map").axes[0]
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "linear")
    assert skewed.points.plane.shown.all()


def test_error_bars_are_the_paired_ones():
    records = [
        {"family": "gaussian", "k": k, "bic": bic, "bic_se": 50.0, "bic_gap_se": paired}
        for k, bic, paired in [(1, 900.0, 7.0), (2, 800.0, 0.0)]
    ]
    bars = score_figure(records, "bic").axes[0].collections[0].get_segments()
    assert [bar[:, 1].tolist() for bar in bars] == [[893, 907], [800, 800]]


def test_the_demo_bears_out_what_its_page_teaches():
    taught = lesson()
    assert (taught.found.verdict, taught.moons.k) == ("2 groups, overlapping", 2)
    assert (np.diff(list(taught.log_likelihoods.values())) >= 0).all()
    survivors = [np.count_nonzero(fit.weights_ >= 0.01) for fit in taught.variational]
    assert survivors[0] == 2 < survivors[-1]
    assert taught.k_means.best_params == {"n_clusters": 2}
    assert taught.folds.simplest_params == {"n_components": 2}
    assert taught.moon_silhouettes["k_means"] > taught.moon_silhouettes["truth"]
    assert taught.moon_folds.best_params["n_components"] > 4
    assert not taught.moon_check.passed
    assert not taught.check.passed and taught.check_without_them.passed
    assert (taught.blob.k, taught.blob_cuts.structure) == (1, "none")
    assert min(group.stability for group in taught.blob_cuts.evidence.groups) > 0.9
    assert all(figure in page("demo") for figure in ["−1,339.45", "−938.05", "−402.61"])


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")
def test_every_page_fits_a_phone_and_follows_dark_mode(tmp_path):
    frames = [
        f'<iframe name="{case}" width="360" onload="measure(this)" '
        f'srcdoc="{html.escape(page(case))}"></iframe>'
        for case in [*CASES, "demo"]
    ]
    holder = tmp_path / "holder.html"
    holder.write_text('<meta charset="utf-8">' + MEASURE + "".join(frames), encoding="utf-8")
    options = [f"--user-data-dir={tmp_path / 'profile'}", "--blink-settings=preferredColorScheme=0"]
    command = [BROWSER, *FLAGS, *options, "--dump-dom", holder.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    measured = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))
    assert set(measured) == {*CASES, "demo"}
    for case, seen in measured.items():
        assert (seen["overflow"], seen["scripts"]) == (0, 0), case
        assert seen["narrowest"] > 280, case
        assert max(map(int, re.findall(r"\d+", seen["paper"]))) < 60, case
        assert case == "demo" or seen["heading"] == result(case).to_dict()["headline"]
