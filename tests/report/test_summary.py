"""What the first screen says, for each kind of answer."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
from report.stubs import result
from scipy import stats

import clustervet as cv
from clustervet.checks.predictive import PredictiveCheck
from clustervet.decision.records import GroupCheck, Nesting, Ranking

KIND = np.arange(240) % 3


def shop():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "spend ($)": rng.normal(np.array([20, 90, 90])[KIND], 4).round(2),
            "visits": rng.normal(np.array([5, 5, 30])[KIND], 1).round(1),
            "plan": np.array(["free", "pro", "team"])[KIND],
            "churn": np.where(rng.random(240) < np.array([0.6, 0.3, 0.1])[KIND], "Yes", "No"),
            "email": [f"user{n}@example.com" for n in range(240)],
        }
    )


def answer(k=3, used=("spend ($)", "visits", "plan"), **evidence):
    return result(shop(), KIND * (k > 1), used=used, **evidence)


def headline(found):
    return found.to_dict()["headline"]


def words(page):
    return re.sub(r"<[^>]*>", " ", re.sub(r"<(svg|style).*?</\1>", "", page, flags=re.DOTALL))


@pytest.mark.parametrize(
    ("k", "confidence", "plausible", "chance", "expected"),
    [
        (3, "high", [3], 0.0, "3 groups, separated"),
        (3, "high", [3, 4], 0.0, "3 groups, separated; 4 is plausible too"),
        (3, "medium", [2, 3, 4], 0.02, "Probably 3 groups; 2 to 4 are plausible"),
        (3, "low", [1, 3, 6], 0.12, "Perhaps 3 groups; 1 and 6 are plausible too"),
        (3, "low", [1, 3], 0.4, "A close call: 3 groups, or just one"),
        (1, "low", [1, 2, 3], 0.6, "A close call: one group, or 3; 1 to 3 are plausible"),
        (1, "medium", [1, 2], 0.8, "Probably 1 group; 2 is plausible too"),
        (1, "medium", [1], 0.9, "Probably 1 group, but this table cannot rule out more"),
        (1, "high", [1], 0.99, "1 group: no clusters found"),
    ],
)
def test_the_headline_carries_the_doubt(k, confidence, plausible, chance, expected):
    by_k = [(1, chance), (2, 0.3 * (1 - chance)), (3, 0.7 * (1 - chance))]
    found = answer(
        k,
        confidence=confidence,
        plausible_k=plausible,
        one_group_probability=chance,
        k_probabilities=by_k,
    )
    assert (found.confidence, found.plausible_k) == (confidence, plausible)
    assert repr(found).startswith(f"{expected}\nConfidence: {confidence}.")
    assert ("no clusters" in json.dumps(found.to_dict())) == (k == 1 and confidence == "high")


def test_a_close_call_says_how_to_take_the_other_answer():
    one = answer(1)
    offers = [(each.model, "It is near.", lambda: one.evidence) for each in (answer(), one)]
    found = answer(
        confidence="low", one_group_probability=0.4, options={"alternatives": lambda: offers}
    )
    assert "Compare the answer with 1 group: .alternatives[1].take()" in repr(found)


def test_the_headline_says_when_most_columns_were_left_out():
    assert headline(answer(used=["spend ($)", "visits"])).endswith("(only 2 of 5 columns used)")
    kept_apart = answer(used=["spend ($)", "visits"], options={"outcomes": ["churn"]})
    assert headline(kept_apart) == "3 groups, separated"


@pytest.mark.parametrize("severity", ["none", "minor", "serious"])
def test_only_a_serious_misfit_reaches_the_headline_and_statistics_stay_below(severity):
    concern = "border" if severity == "serious" else None
    check = PredictiveCheck(0.5 if severity == "none" else 1e-5, [], 240, 240, concern=concern)
    found = answer(predictive=check, one_group_probability=0.01)
    assert ("fits poorly" in headline(found)) == (severity == "serious")
    top, rest = map(words, found.to_html().split("</header>"))
    statistic = re.compile(r"\b[zp]\s[=<>]|\bnats\b")
    assert not statistic.search(html.unescape(top) + repr(found))
    assert statistic.search(html.unescape(rest))
    assert "fitted to generated and public labelled tables" in rest


def test_cuts_are_told_plainly_and_an_unstable_segment_is_named():
    groups = [GroupCheck(g, stability=value) for g, value in enumerate([0.9, 0.4, 0.8])]
    failed = PredictiveCheck(1e-5, [], 240, 240, concern="border")
    found = answer(settled_by="segment", structure="none", groups=groups, predictive=failed)
    assert headline(found) == "3 segments: convenient cuts, not natural groups"
    assert "Segment 1 changes from one resample" in " ".join(repr(found).split())
    assert "doubt" not in repr(found) + words(found.to_html())
    assert headline(answer(settled_by="segment")) == "3 segments: natural groups, separated"


def test_default_names_are_short_distinct_and_speak_in_levels():
    found = answer()
    assert found.names[0] == "Low spend, plan = free" and len(set(found.names)) == 3
    assert found.group_names == ["0", "1", "2"]
    group = found.to_dict()["groups"][2]
    assert (group["typical"]["plan"], group["shares"]["plan"]["team"]) == ("team", 1)


def test_outcomes_are_each_groups_rate_or_mean_with_its_interval():
    found = answer(used=["spend ($)", "plan"], options={"outcomes": ["visits", "churn"]})
    outcomes, frame = found.outcomes.set_index(["outcome", "group"]), shop()
    assert len(outcomes) == 6 and not found.crosstabs
    for group, rows in frame.groupby(found.labels):
        rate, mean = outcomes.loc["churn", group], outcomes.loc["visits", group]
        test = stats.binomtest(int((rows.churn == "Yes").sum()), len(rows))
        expected = test.statistic, *test.proportion_ci(method="wilson")
        assert (rate.estimate, rate.low, rate.high) == pytest.approx(expected, abs=1e-3)
        interval = stats.ttest_1samp(rows.visits, 0).confidence_interval()
        assert (mean.low, mean.high) == pytest.approx([*interval], abs=0.01)
        assert rate.level == "Yes" and f"{rate.estimate:.0%} (" in repr(found)
    assert "churn = Yes" in words(found.to_html())
    assert answer().outcomes.empty


def test_a_code_for_missing_is_no_part_of_an_outcomes_mean():
    frame = shop().assign(score=np.random.default_rng(0).normal(50, 5, 240).round(1))
    frame.loc[::17, "score"] = -999
    found = result(frame, KIND, used=["visits", "plan"], options={"outcomes": ["score"]})
    assert found.outcomes.estimate.between(47, 53).all() and "-999" in " ".join(found.notes)


def test_outcomes_are_corrected_only_where_the_labels_estimate_the_groups():
    rng = np.random.default_rng(0)
    kind = np.arange(2000) % 2
    frame = pd.DataFrame({"x": rng.normal(2 * kind), "y": rng.normal(10 * kind)})
    options = {"used": ["x"], "options": {"outcomes": ["y"]}}
    latent = result(frame, kind, structure="overlapping", **options).outcomes
    cuts = result(frame, kind, settled_by="segment", **options).outcomes
    assert cuts.estimate.tolist() == cuts.observed.tolist() == latent.observed.tolist()
    assert np.ptp(latent.estimate) > np.ptp(cuts.estimate) + 0.5


def test_free_text_is_refused_as_an_outcome():
    with pytest.raises(cv.InputError, match="240 different values"):
        cv.select(shop(), outcomes="email")


def test_no_row_is_named_unless_asked():
    found = answer()
    assert "@example" not in found.to_html() + repr(found) + json.dumps(found.to_dict())
    assert "@example" in answer(options={"show": ["email"]}).to_html()


def test_a_wide_table_is_told_by_its_typical_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(240, 40)) + 2 * rng.normal(size=(3, 40))[KIND])
    frame = frame.add_prefix("x").assign(title=[f"<i>topic {k}, {n}" for n, k in enumerate(KIND)])
    found = result(frame, KIND, used=frame.columns[:-1].tolist(), options={"show": ["title"]})
    page = found.to_html()
    assert "<i>topic 2" in repr(found) and "&lt;i&gt;topic 2" in page
    assert not re.search(r"(low|high)\s+x\d", repr(found) + words(page), re.IGNORECASE)
    assert "nearest neighbours" in page and "<i>" not in json.dumps(found.to_dict())


def test_each_checked_cluster_has_its_verdict_and_labellings_are_ranked():
    names = ["c1", "c2", "c10"]
    verdicts = ["piece", "piece", "split"]
    found = answer(
        options={"labels": KIND, "group_names": names},
        groups=[GroupCheck(g, nearest=2 - g, verdict=each) for g, each in enumerate(verdicts)],
        merges=[(0, 1)],
        splits=[(2, 4)],
        rankings=[
            Ranking("fine", 3, 0.8, "separated", {"piece": 2, "split": 1}),
            Ranking("coarse", 2, 0.5, "separated", {"distinct": 2}),
        ],
        nesting=[Nesting("coarse", "fine", ["a", "b"], names, [[80, 70, 0], [0, 10, 80]])],
    )
    assert headline(found) == "3 groups, separated: 2 a piece of another, 1 hiding a split"
    for text in (repr(found), " ".join(words(found.to_html()).split())):
        assert "of a piece with c2" in text and "hiding 4 groups" in text
        assert "joining c1 and c2" in text and re.search(r"coarse +2 +0.50", text)
    assert len(found.plot("nesting").axes[0].collections[0].get_segments()) == 4


def test_a_cluster_that_does_not_come_back_is_not_called_distinct():
    groups = [GroupCheck(g, stability=0.3 + 0.6 * (g > 0), verdict="distinct") for g in range(3)]
    found = answer(options={"labels": KIND}, groups=groups)
    assert headline(found).endswith("2 distinct, 1 unstable")


def test_the_probability_of_each_k_is_drawn():
    found = answer(k_probabilities=[(1, 0.1), (2, 0.3), (3, 0.6)], plausible_k=[2, 3])
    assert [bar.get_height() for bar in found.plot("k").axes[0].patches] == [0.1, 0.3, 0.6]


def test_threads_draw_alike_and_leave_matplotlibs_settings_as_they_were():
    found = answer()
    with matplotlib.rc_context({"font.size": 17}), ThreadPoolExecutor(4) as pool:
        before = matplotlib.rcParams.copy()
        pages = set(pool.map(lambda _: found._repr_html_(), range(8)))
        assert len(pages) == 1
        assert all(matplotlib.rcParams[key] == before[key] for key in before if key != "backend")
