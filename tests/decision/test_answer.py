"""The answer, from small tables of evidence and scores that are written out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustervet.decision.answer import ONE_GROUP, Bounds, allowed_ranking, decide
from clustervet.decision.evidence.table import EvidenceTable
from clustervet.decision.scores import Scores

NAMES = ["view.has_categories", "size.smallest_share", "border.separation_least", "view.rows"]


def pool(*candidates, one=0.0, alike=(), **columns):
    """Each candidate is (K, score, share of the probability). `alike` pairs agree closely."""
    k, agreement, shares = np.array(candidates).T
    columns.setdefault("rows", 0 * k + np.log(1000))
    values = np.column_stack([columns.get(name.split(".")[1], 0 * k) for name in NAMES])
    rand = np.where(np.eye(len(k)), 1, 0.4)
    for a, b in alike:
        rand[a, b] = rand[b, a] = 0.97
    return EvidenceTable(NAMES, values, k.astype(int), rand), Scores(agreement, shares, one)


def test_a_clear_winner_stands_alone():
    answer = decide(*pool((2, 0.5, 0.01), (3, 0.98, 0.98), (4, 0.85, 0.01)))
    assert answer[:4] == (1, [], "high", [3])


def test_a_close_second_is_plausible_and_offered():
    answer = decide(*pool((2, 0.7, 0.4), (3, 0.74, 0.58), (9, 0.2, 0.02)))
    assert (answer.chosen, answer.alternatives, answer.plausible_k) == (1, [0], [2, 3])


def test_a_near_copy_of_the_answer_is_not_offered():
    assert decide(*pool((3, 0.8, 0.5), (4, 0.79, 0.5), alike=[(0, 1)])).alternatives == []


def test_of_equal_scores_the_one_that_others_agree_with_wins():
    assert (
        decide(*pool((5, 0.701, 0.5), (3, 0.7, 0.25), (3, 0.7, 0.25), alike=[(1, 2)])).chosen == 1
    )


@pytest.mark.parametrize(("one", "chosen", "other"), [(0.3, 0, ONE_GROUP), (0.7, ONE_GROUP, 0)])
def test_a_close_call_on_one_group_offers_both(one, chosen, other):
    answer = decide(*pool((2, 0.6, 1), one=one))
    assert (answer.chosen, answer.alternatives, answer.plausible_k) == (chosen, [other], [1, 2])
    assert answer.confidence != "high"


def test_a_sure_single_group_offers_nothing():
    assert decide(*pool((2, 0.3, 1), one=0.98))[:4] == (ONE_GROUP, [], "high", [1])


def test_a_small_table_is_never_surely_one_group():
    answer = decide(*pool((2, 0.3, 1), one=0.98, rows=[np.log(40)]))
    assert answer[:4] == (ONE_GROUP, [0], "low", [1, 2])


def test_with_no_candidate_the_table_cannot_tell():
    nothing = EvidenceTable([], np.empty((0, 0)), np.empty(0, int), np.empty((0, 0)))
    answer = decide(nothing, Scores(np.empty(0), np.empty(0), 1.0))
    assert (answer.chosen, answer.confidence) == (ONE_GROUP, "low")


def test_groups_that_are_surely_there_but_hard_to_draw_get_no_high_confidence():
    assert decide(*pool((4, 0.25, 0.5), (5, 0.23, 0.5))).confidence == "low"


@pytest.mark.parametrize(("score", "chosen"), [(0.91, 0), (1.0, 1)])
def test_categories_that_only_echo_the_measurements_stay_out(score, chosen):
    measured = 0.9 if chosen == 0 else 0.4
    table = pool((3, measured, 0.5), (3, score, 0.5), has_categories=[0, 1], alike=[(0, 1)])
    assert decide(*table).chosen == chosen


def test_a_coarser_level_is_offered_however_unlikely():
    table = pool((3, 0.99, 1), (2, 0.55, 0), (2, 0.5, 0), separation_least=[2, 3.5, 1])
    assert decide(*table).alternatives == [1]


def test_a_forced_k_is_not_met_by_a_few_outliers():
    shares = np.log([0.3, 0.01, 0.15])
    table = pool((3, 0.99, 0.9), (4, 0.95, 0.05), (4, 0.8, 0.05), smallest_share=shares)
    assert allowed_ranking(*table, Bounds(4, 6)) == [2, 1]


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.floats(0, 1))
def test_any_answer_is_coherent(seed, one):
    rng = np.random.default_rng(seed)
    k, shares = rng.integers(2, 9, 12), rng.dirichlet(np.full(12, 0.3))
    answer = decide(*pool(*zip(k, rng.random(12), shares, strict=True), one=one))
    chosen_k, chances = (
        1 if answer.chosen == ONE_GROUP else k[answer.chosen],
        answer.k_probabilities,
    )
    assert chosen_k in answer.plausible_k
    assert answer.chosen not in answer.alternatives
    assert sum(chances.values()) == pytest.approx(1)
    assert (1 in answer.plausible_k) or one < 0.1
    assert answer.confidence != "high" or chances[chosen_k] >= max(chances.values()) / 2
