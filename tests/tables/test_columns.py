"""Numbers that are no amounts, amounts with misleading names, and the types of categories."""

import numpy as np
import pandas as pd
import pytest

from clustervet import InputError
from clustervet.prepare.cleaning import clean, level_codes, unseen_levels
from clustervet.prepare.typed import open_typed
from clustervet.tables.inference.scales import scale_order
from clustervet.tables.opening import open_table
from clustervet.tables.roles import choose_columns, schema_of

N = 300


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def roles_of(data, **options):
    return {role.name: role for role in choose_columns(open_table(data), **options)}


def role_of(rng, cells, name="kolom"):
    frame = pd.DataFrame(rng.normal(size=(len(cells), 2)), columns=["a", "b"])
    return roles_of(frame.assign(**{name: cells}))[name]


def cases(**makers):
    return pytest.mark.parametrize("make", makers.values(), ids=makers)


def days(rng, form):
    dates = pd.Timestamp("2019-03-01") + pd.to_timedelta(rng.integers(0, 10**8, N), "s")
    return dates.strftime(form).astype("int64")


def two_groups(rng, low, high, deviation):
    return rng.normal(rng.choice([low, high], N), deviation).round()


@cases(
    postcodes=lambda r: r.choice([10115, 20095, 50667, 80331], N) + r.integers(0, 200, N),
    four_digit_postcodes=lambda r: r.choice([1011, 3012, 8001], N) + r.integers(0, 60, N),
    lost_zero=lambda r: r.choice([2108, 10001, 33101, 60601, 94102], N) + r.integers(0, 40, N),
    narrow_postcodes=lambda r: r.choice([8001, 28001, 41001, 46001], N) + r.integers(0, 5, N),
    few_postcodes=lambda r: r.choice([10117, 10243, 20144, 50672, 80333, 81541], N),
    phones=lambda r: r.choice([912, 935, 968], N) * 10**6 + r.integers(0, 10**6, N),
    long_phones=lambda r: 447_000_000_000 + r.integers(0, 10**9, N),
    customers=lambda r: r.integers(10**5, 10**6, N),
    branches=lambda r: r.choice([1, 4, 7], N) * 10**6 + r.integers(0, 5000, N),
    packed=lambda r: days(r, "%Y%m%d"),
    day_first=lambda r: days(r, "%d%m%Y"),
    short=lambda r: days(r, "%y%m%d"),
    months=lambda r: days(r, "%Y%m"),
    with_time=lambda r: days(r, "%Y%m%d%H%M%S"),
    years=lambda r: days(r, "%Y"),
    spreadsheet=lambda r: r.choice([44600, 44965, 45330], N) + r.integers(0, 30, N),
    spreadsheet_run=lambda r: r.integers(43000, 45500, N),
    growing=lambda r: (45500 - r.exponential(500, N)).round(),
    seconds=lambda r: r.uniform(1.6e9, 1.7e9, N),
    milliseconds=lambda r: r.integers(1.6e12, 1.7e12, N),
)
def test_numbers_that_name_or_date_a_row_are_set_aside(rng, make):
    role = role_of(rng, make(rng))
    assert not role.used
    assert not role.is_eligible


@cases(
    prices=lambda r: two_groups(r, 15000, 62000, 900),
    tight_prices=lambda r: two_groups(r, 15000, 62000, 40),
    even_prices=lambda r: r.integers(10000, 99999, N),
    list_prices=lambda r: r.choice([12990, 18490, 24990, 39990], N),
    skewed_prices=lambda r: r.lognormal(10.3, 0.25, N).round(),
    salaries=lambda r: r.normal(43000, 1200, N).round(),
    two_salaries=lambda r: two_groups(r, 40000, 46000, 500),
    houses=lambda r: r.integers(200_000, 600_000, N),
    revenues=lambda r: two_groups(r, 3e7, 7e7, 3e6),
    billions=lambda r: r.normal(1.5e9, 1e8, N).round(),
    engines=lambda r: r.choice([1198, 1598, 1968, 2993], N),
    grams=lambda r: r.normal(2010, 5, N).round(),
)
def test_large_amounts_are_used(rng, make):
    assert role_of(rng, make(rng)).used


@pytest.mark.parametrize(
    "name",
    ["minutes on phone", "phone", "NO", "students/class", "ID", "zip", "class", "code", "state"],
)
def test_a_name_alone_drops_no_measurement(rng, name):
    assert role_of(rng, two_groups(rng, 20, 60, 4), name).used
    assert role_of(rng, rng.poisson(25, N), name).used


def test_rising_columns_are_twins_only_if_a_formula_links_them(rng):
    rising = rng.exponential(size=(N, 2)).cumsum(axis=0) + 5
    assert all(role.used for role in roles_of(rising).values())
    for formula in np.log, np.square, np.reciprocal:
        assert sum(r.used for r in roles_of(np.c_[rising, formula(rising[:, 0])]).values()) == 2


def test_copies_are_found_among_many_columns(rng):
    X = rng.normal(size=(60, 700))
    X[:, 650] = 3 - 2 * X[:, 4]
    assert [name for name, role in roles_of(X).items() if not role.used] == ["x650"]


def test_a_distance_matrix_is_refused_but_no_other_square_table(rng):
    points = rng.normal(size=(40, 6))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    named = pd.DataFrame(distances).add_prefix("p").rename(index="p{}".format).reset_index()
    for matrix in distances, np.tril(distances), named, np.corrcoef(points):
        with pytest.raises(InputError, match="distances"):
            roles_of(matrix)
    assert len(roles_of(rng.normal(size=(40, 40)))) == 40


def test_any_name_will_do(rng):
    names = ["read", "chunks", "fit", "schema", "tocsr", "X", "obs", "shape", "", "é/%", "1"]
    roles = roles_of(pd.DataFrame(rng.normal(size=(N, len(names))), columns=names))
    assert all(role.used for role in roles.values())


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
        "Very dissatisfied|Somewhat dissatisfied|Neutral|Somewhat satisfied|Very satisfied",
        "Not at all important|Not very important|Fairly important|Extremely important",
        "Not at all|A little|Moderately|Quite|Extremely",
        "never|almost never|sometimes|often|very often|always",
        "very_low|low|medium|high",
        "Poor|Fair|Good|Very good|Excellent",
        "1 Extremely well|2 Quite well|3 Not too well",
        "under 18|18-24|25-64|65+",
        "$900|$1,500|$20k",
    ],
)
def test_ordered_words(scale):
    assert scale_order(sorted(scale.split("|"))) == scale.split("|")


@pytest.mark.parametrize("levels", ["red|green|blue", "low|high|north", "yes|no|maybe", "a1|b2|c3"])
def test_unordered_words(levels):
    assert scale_order(levels.split("|")) is None


def test_types_levels_and_codes(rng):
    frame = pd.DataFrame(
        {
            "length": rng.normal(size=N),
            "visits": rng.poisson(2, N) + (np.arange(N) == 0) * 12,
            "stars": rng.choice([1, 2, 4, 5], N),
            "member": rng.integers(0, 2, N),
            "size": pd.Categorical(rng.choice(list("SML"), N), list("SML"), ordered=True),
            "often": rng.choice(["Never", "Always", "Often", "Don't know"], N),
            "town": [*rng.choice(["Faro", "Porto"], N - 3), "Beja", "Évora", "Beja"],
        }
    )
    table = open_table(frame)
    schema = schema_of(choose_columns(table))
    assert [(column.type, column.is_coded, column.n_levels) for column in schema.columns] == [
        ("measurement", False, 0),
        ("count", False, 0),
        ("ordinal", False, 4),
        ("nominal", True, 2),
        ("ordinal", True, 3),
        ("ordinal", True, 3),
        ("nominal", True, 3),
    ]
    new = pd.DataFrame(
        [[0.5, 3, 4, True, "L", "always", "Évora"], [0.5, 3, 5, False, "S", "Don't know", "Braga"]],
        columns=frame.columns,
    )
    values = open_table(new).values(schema)
    expected = [[0.5, 3, 2, 1, 2, 2, 2], [0.5, 3, 3, 0, 0, np.nan, np.nan]]
    np.testing.assert_array_equal(level_codes(schema, clean(schema, values)), expected)
    np.testing.assert_array_equal(open_typed(frame).read(new).sample(2).values, expected)
    assert unseen_levels(schema, values).tolist() == [False, True]


def test_types_can_be_forced(rng):
    frame = pd.DataFrame(
        {"n": rng.integers(1, 6, N), "flag": rng.integers(0, 2, N), "id": range(N)}
    )
    schema = open_typed(frame, types={"n": "nominal", "flag": "count"}).schema
    assert [(c.name, c.type) for c in schema.columns] == [("n", "nominal"), ("flag", "count")]
    with pytest.raises(InputError, match="no count"):
        open_typed(frame.assign(n=frame.n / 2), types={"n": "count"})


def test_which_categories_may_be_clustered_on(rng):
    names = ["colour", "social class", "class", "Species", "kmeans_cluster", "customer_id"]
    frame = pd.DataFrame(rng.choice(list("abcdefg"), (N, len(names))), columns=names)
    assert [name for name, role in roles_of(frame).items() if role.is_eligible] == names[:2]
    asked = roles_of(frame, columns=["Species"])
    assert [name for name, role in asked.items() if role.used or role.is_eligible] == ["Species"]


def test_categories_that_repeat_a_column_count_once(rng):
    town, age = rng.integers(6, size=N), rng.normal(40, 10, N)
    online = rng.random(N) < 0.7
    frame = pd.DataFrame(
        {
            "age": age,
            "band": pd.cut(age, [-99, 30, 50, 199], labels=["y", "m", "o"]),
            "town": [f"t{each}" for each in town],
            "town name": [f"Town {5 - each}" for each in town],
            "coast": np.where(town < 2, "west", "east"),
            "line": np.where(online, rng.choice(["DSL", "fibre"], N), "No"),
            "tv": np.where(online, rng.choice(["Yes", "No"], N), "No internet service"),
            "backup": np.where(online, rng.choice(["Yes", "No"], N), "No internet service"),
        }
    )
    schema = schema_of(roles_of(frame).values())
    assert schema.names == ["age", "town", "line", "tv", "backup"]
    is_missing = np.isnan(clean(schema, open_table(frame).values(schema)))
    assert (is_missing == np.outer(~online, [0, 0, 0, 1, 1])).all()
