"""Each kind of untidy value, and its opposite, as far as the sample of the search."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clustervet.prepare.cleaning import clean, wild_cells, with_censored_means
from clustervet.prepare.sample import draw_sample
from clustervet.report.notes import preparation_steps
from clustervet.tables.opening import open_table
from clustervet.tables.roles import choose_columns

N = 400


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def sample_of(data, **options):
    table = open_table(data)
    return draw_sample(table, choose_columns(table, **options), 0)


def cloud(rng, n=N, d=3):
    return rng.normal(20, 1, (n, d)).round(2)


def beside(rng, cells):
    return np.c_[cloud(rng, len(cells)), cells]


def ratings(rng, low=1, high=5):
    return np.clip(np.rint(rng.normal((low + high) / 2, (high - low) / 4, N)), low, high)


def cases(**makers):
    return pytest.mark.parametrize("make", makers.values(), ids=makers)


@cases(
    refusals=lambda r: (ratings(r), [98, 99]),
    three_refusals=lambda r: (ratings(r, 0, 10), [97, 98, 99]),
    nine=lambda r: (ratings(r), [9]),
    nine_after_seven=lambda r: (ratings(r, 1, 7), [9]),
    eight_and_nine=lambda r: (ratings(r, 1, 4), [8, 9]),
    negative_refusals=lambda r: (ratings(r), [-9, -8, -1]),
    both_ends=lambda r: (ratings(r), [-1, 77]),
    age=lambda r: (r.integers(18, 80, N), [99]),
    measurement=lambda r: (r.normal(0, 30, N), [-999]),
    amount=lambda r: (r.lognormal(3, 1, N).round(2), [-1]),
    days=lambda r: (r.integers(1, 400, N), [-1]),
    temperature=lambda r: (r.normal(15, 8, N).round(1), [np.float32(999.9)]),
    fill=lambda r: (r.normal(size=N), [9.96921e36]),
    short_integer=lambda r: (r.integers(-200, 3000, N), [-32768]),
)
def test_codes_for_missing_cells(rng, make):
    cells, codes = make(rng)
    sample = sample_of(beside(rng, np.r_[cells, np.repeat(codes, 15)]))
    assert sample.schema.columns[-1].missing == tuple(codes)
    assert (np.isnan(sample.observed[:, -1]) == (sample.positions >= N)).all()


@pytest.mark.parametrize("code", [0, -5555, 500])
def test_any_far_value_that_is_strewn_over_several_columns_is_a_code(rng, code):
    X = np.where(rng.random((N, 3)) < 0.04, code, cloud(rng))
    assert [column.missing for column in sample_of(X).schema.columns] == [(code,)] * 3
    X = np.where(rng.random((N, 1)) < 0.06, [code, code, np.nan], np.nan)
    assert not np.isnan(sample_of(np.where(np.isnan(X), cloud(rng), X)).observed).any()


@cases(
    far_group=lambda r: np.r_[r.normal(20, 3, N), r.normal(98, 1, 60)].round(),
    narrow_far_group=lambda r: np.r_[r.normal(20, 5, N).round(), r.choice([97, 98, 99], 60)],
    group_below_99=lambda r: np.r_[ratings(r), np.minimum(r.normal(98, 2, 60).round(), 99)],
    percentages=lambda r: np.minimum(r.normal(80, 15, N).round(), 99),
    nine_point_scale=lambda r: ratings(r, 1, 9),
    no_midpoint=lambda r: r.choice([-2, -1, 1, 2], N),
    differences=lambda r: np.maximum(r.normal(4, 2, N).round(), -1),
    prices=lambda r: r.choice([9, 19, 29, 49, 99], N),
    counts=lambda r: r.poisson(3, N),
    lognormal=lambda r: r.lognormal(0, 2.5, N),
    pareto=lambda r: r.pareto(1, N),
    cauchy=lambda r: r.standard_cauchy(N),
    small_far_group=lambda r: np.r_[r.normal(size=N), r.normal(500, 1, 5)],
    very_far_group=lambda r: np.r_[r.normal(size=N), r.normal(1e7, 1, 6)],
    big_spenders=lambda r: np.r_[r.normal(100, 20, N), r.normal(1e5, 2e4, 7)],
    mostly_zero=lambda r: r.lognormal(size=N) * (r.random(N) < 0.05),
)
def test_real_values_are_kept(rng, make):
    assert not np.isnan(sample_of(beside(rng, make(rng))).observed).any()


@pytest.mark.parametrize(
    "wild", [[1e11], [-500], [2000, 2100], [4.1e12, 4.3e12, 4.7e12, 5e12, 4e12], [900, -4e3, 1e6]]
)
def test_wild_cells_change_nothing_else(rng, wild):
    X = cloud(rng)
    blank, spoilt = X.copy(), X.copy()
    blank[: len(wild), 0], spoilt[: len(wild), 0] = np.nan, wild
    sample = sample_of(spoilt)
    assert np.array_equal(sample.smooth, sample_of(blank).smooth)
    assert wild_cells(sample.schema, spoilt).sum() == len(wild)
    assert not wild_cells(sample.schema, cloud(rng, 5000)).any()


def test_a_wild_row_makes_no_column_redundant(rng):
    sample = sample_of(np.r_[cloud(rng), [[123456789] * 3]])
    assert sample.observed.shape == (N, 3)


def test_a_wild_cell_hides_no_code(rng):
    sample = sample_of(beside(rng, np.r_[ratings(rng), [99] * 20, 123456]))
    assert np.nanmax(sample.observed[:, -1]) == 5


@cases(
    far=lambda r: (r.normal(500, 50, (N, 3)).round(2), [0, 0, 0]),
    skewed=lambda r: (r.lognormal(3, 0.7, (N, 3)).round(2), [0, 0, 0]),
    counts=lambda r: (r.poisson([20, 30, 40], (N, 3)), [0, 0, 0]),
    between=lambda r: (cloud(r) + 30 * (np.arange(N) % 2)[:, None], [35, 35, 35]),
    in_one_column_only=lambda r: (cloud(r), [20, 20, 40]),
    one_column=lambda r: (cloud(r, d=1), [0]),
)
def test_a_block_of_identical_rows_is_a_tight_group(rng, make):
    rest, row = make(rng)
    sample = sample_of(np.r_[rest, np.tile(row, (200, 1))])
    in_block = sample.positions >= N
    assert sample.repeats.block_sizes == (200,) == (in_block.sum(),)
    assert len(np.unique(sample.smooth[in_block, 0])) == 200
    distances = np.linalg.norm((sample.smooth - row) / rest.std(axis=0), axis=1)
    assert distances[in_block].max() < np.quantile(distances[~in_block], 0.02)
    assert "200 identical rows" in " ".join(preparation_steps(sample))


def test_inactive_rows_stay_together_though_another_column_varies(rng):
    spend = rng.lognormal(3, 0.8, (N, 3)) * (np.arange(N) % 2)[:, None]
    sample = sample_of(np.c_[spend, rng.normal(40, 9, N)])
    assert [heap.kind for heap in sample.heaps] == ["apart"] * 3


def test_a_table_of_three_rows_over_and_over_is_three_blocks(rng):
    rows = [[0, 5, 1], [7, 0, 2], [9, 9, 9]]
    assert sorted(sample_of(np.repeat(rows, [50, 60, 70], 0)).repeats.block_sizes) == [50, 60, 70]


def test_copies_count_once_also_of_a_default_row_inside_the_cloud(rng):
    X = rng.normal(size=(100, 3))
    assert len(sample_of(np.repeat(X, 6, axis=0)).positions) == 100
    assert len(sample_of(np.r_[X, np.zeros((50, 3))]).positions) == 101


def test_equal_ratings_and_categories_are_no_copies(rng):
    patterns = rng.integers(1, 6, (40, 12))[rng.integers(40, size=N)]
    assert len(sample_of(patterns).positions) == N
    assert len(sample_of(pd.DataFrame(rng.choice(list("abc"), (N, 3)))).positions) == N


@pytest.mark.parametrize(("n", "times", "d"), [(60, 8, 3), (30, 20, 2), (200, 2, 5), (50, 6, 60)])
def test_near_copies_count_once(rng, n, times, d):
    X = np.repeat(rng.normal(size=(n, d)), times, axis=0)
    sample = sample_of(X + rng.normal(0, 0.005, X.shape))
    assert 0.85 * n <= len(sample.positions) <= 1.15 * n


@cases(
    small_groups=lambda r: np.repeat(r.normal(0, 50, (15, 4)), 8, 0) + r.normal(0, 0.1, (120, 4)),
    many_groups=lambda r: np.repeat(r.normal(0, 50, (30, 4)), 60, 0) + r.normal(size=(1800, 4)),
    wide_groups=lambda r: np.repeat(r.normal(0, 7, (40, 60)), 10, 0) + r.normal(size=(N, 60)),
    lattice=lambda r: r.normal(np.repeat(15 * np.indices((6, 6)).reshape(2, -1).T, 30, 0)),
    line=lambda r: r.normal(size=(N, 1)),
    grid=lambda r: r.poisson(6, (N, 2)),
)
def test_real_groups_are_no_near_copies(rng, make):
    assert not sample_of(make(rng)).repeats.left_out


def visits(rng, people, times, noise=0.3):
    who = np.repeat(np.arange(people), times)
    X = rng.normal(size=(people, 3))[who] + rng.normal(0, noise, (len(who), 3))
    return pd.DataFrame(X, columns=list("abc")), who


@pytest.mark.parametrize(
    ("name", "people", "spell"),
    [
        ("participant_id", 30, int),
        ("Subject", 8, "S{}".format),
        ("Proband", 40, int),
        ("paciente", 25, "P-{}".format),
        ("klant", 120, "K{}".format),
    ],
)
def test_the_rows_of_one_person_count_once(rng, name, people, spell):
    frame, who = visits(rng, people, rng.integers(4, 12, people))
    sample = sample_of(frame.assign(**{name: [spell(each) for each in who]}))
    assert sorted(who[sample.positions]) == list(range(people))
    assert sample.schema.names == list("abc")
    assert name in preparation_steps(sample)[0]


@pytest.mark.parametrize(("name", "levels"), [("site", 25), ("site_id", 15), ("Standort", 5)])
def test_a_grouping_column_is_no_person(rng, name, levels):
    frame, where = visits(rng, levels, 25)
    assert not sample_of(frame.assign(**{name: [f"s{each}" for each in where]})).repeats.left_out


def test_people_who_differ_only_by_their_group_are_not_collapsed(rng):
    who = np.repeat(np.arange(45), 10)
    X = cloud(rng, 450) + 8 * np.eye(3)[who % 3]
    assert not sample_of(pd.DataFrame(X, columns=list("abc")).assign(user_id=who)).repeats.left_out


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("digits", [0, 3])
def test_correlated_floors_give_back_the_latent_normal(rng, sign, digits):
    latent = 4 * (0.8 * rng.normal(size=(1500, 1)) + 0.6 * rng.normal(size=(1500, 3)))
    sample = sample_of(sign * np.maximum(latent, 0).round(digits))
    assert len(sample.positions) > 1480
    assert np.corrcoef(sample.smooth.T)[np.triu_indices(3, 1)] == pytest.approx(0.64, abs=0.09)
    assert np.abs(stats.skew(sample.smooth)).max() < 0.5
    moved = with_censored_means(sample.schema, sample.observed)
    assert moved.mean(axis=0) == pytest.approx(sample.smooth.mean(axis=0), abs=0.25)


def test_a_group_under_a_detection_limit_stays_apart(rng):
    lead = ["<0.5"] * 150 + [f"{value:.2f}" for value in rng.normal(5, 0.8, 250)]
    sample = sample_of(pd.DataFrame(cloud(rng), columns=list("abc")).assign(lead=lead))
    is_low = sample.positions < 150
    assert np.quantile(sample.smooth[is_low, 3], 0.99) < sample.smooth[~is_low, 3].min()
    assert sample.schema.columns[3].floor == 0.5


@pytest.mark.parametrize(
    ("name", "start", "period"),
    [("Richtung", 0, 360), ("x", -180, 360), ("x", -np.pi, 2 * np.pi), ("hour", 0, 24)],
)
def test_an_angle_is_cut_where_it_is_emptiest(rng, name, start, period):
    group = np.arange(N) % 2
    cells = start + period * (rng.normal(group / 2, 0.04) % 1)
    sample = sample_of(pd.DataFrame({name: cells, "speed": rng.normal(size=N)}))
    unwrapped = clean(sample.schema, np.c_[cells, np.zeros(N)])[:, 0]
    assert max(unwrapped[group == each].std() for each in (0, 1)) < 0.05 * period
    assert sample.observed[:, 0] == pytest.approx(unwrapped[sample.positions])


@cases(
    even=lambda r: r.uniform(0, 360, N),
    skewed=lambda r: np.minimum(r.exponential(90, N), 359),
    two_groups=lambda r: np.clip(r.normal(r.choice([70, 290], N), 25), 0, 360),
    floor_and_ceiling=lambda r: np.clip(r.normal(180, 150, N), 0, 360),
    scores=lambda r: r.normal(0, 1, 3000).clip(-3.1, 3.1),
)
def test_other_columns_of_that_range_are_not_cut(rng, make):
    assert sample_of(beside(rng, make(rng))).schema.columns[-1].period is None


def test_the_sample_ignores_order_and_units(rng):
    X = np.c_[cloud(rng), np.maximum(rng.normal(size=(N, 2)), 0).round(1)]
    X[:20, 0] = np.nan
    frame = pd.DataFrame(X, columns=list("abcde")).assign(f=rng.choice(list("xyz"), N))
    other = frame.assign(b=frame.b * 1000 + 0.5, d=frame.d / 7).sample(frac=1, random_state=1)
    first, second = sample_of(frame), sample_of(other[list("fedcba")])
    assert (other.index[second.positions] == first.positions).all()
    back = (second.smooth[:, ::-1] - [0, 0.5, 0, 0, 0, 0]) / [1, 1000, 1, 1 / 7, 1, 1]
    assert back == pytest.approx(first.smooth)
    assert first.take(range(5)).smooth == pytest.approx(sample_of(X).smooth)
