"""Rules as words, and as SQL that SQLite runs."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from report.stubs import result

from clustervet.explain.tree import Leaf, classify

SPEND, PLAN = 'spend"; DROP TABLE t; --', "it's [the] plan"


def customers(n=600):
    rng = np.random.default_rng(0)
    kind = np.arange(n) % 4
    plans = np.array(["O'Neil", "pro", "pro", "free"])[kind].astype(object)
    plans[1::8], plans[3::40] = " PRO", None
    frame = pd.DataFrame(
        {
            SPEND: rng.normal(np.array([20, 20, 90, 90])[kind], 5).round(2),
            PLAN: plans,
            "member": kind % 2 == 1,
            "uses": np.array(["seldom", "sometimes", "often", "often"])[kind],
        }
    )
    frame.loc[2::20, SPEND], frame.loc[6::20, SPEND] = np.nan, -999
    return frame, kind


def run(frame, sql):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql('my "rows"', database, index=False)
        return pd.read_sql(sql, database).iloc[:, -1]


@pytest.mark.parametrize("used", [[SPEND, PLAN], [SPEND, "member"], [PLAN, "uses"], None])
def test_sql_gives_every_row_the_label_that_the_rules_do(used):
    frame, kind = customers()
    order = {"uses": ["seldom", "sometimes", "often"]}
    found = result(frame, kind, used=used, ordered=order, missing=[-999])
    rules = found.rules
    leaves = [Leaf(rule.conditions, rule.label) for rule in rules.found.rules]
    labels = run(frame, rules.to_sql('my "rows"')).to_numpy()[found.sample.positions]
    assert labels.tolist() == classify(leaves, found.sample.values).tolist()
    assert np.mean(labels == found.sample.labels) > 0.95 and rules.accuracy > 0.95
    assert 2 < len(rules) < 9


def test_sql_takes_names_new_levels_and_empty_rows():
    frame, kind = customers()
    found = result(frame, kind, used=[SPEND, PLAN], missing=[-999])
    found.rename({0: "O'Neil's; --"})
    new = pd.DataFrame({SPEND: [20, 20, None], PLAN: ["O'Neil", "never seen", None]})
    labels = run(new, f'SELECT {found.rules.to_sql()} FROM "my ""rows"""')
    assert labels[0] == "O'Neil's; --" and labels.notna().all()
    assert "0: O'Neil's; --\n" in str(found.rules)


def test_rules_read_in_the_users_units_and_tell_of_missing_cells():
    frame = pd.DataFrame(
        {"age": np.r_[20:40, 60:80, [np.nan] * 20].repeat(3), "n": np.arange(180) % 7}
    )
    found = result(frame, np.repeat([0, 1, 2], 60))
    text = str(found.rules)
    assert "if age ≤ 50  (33% of rows, 100% right)" in text
    assert "if age > 50  (" in text and "if age is missing  (" in text
    assert run(frame, found.rules.to_sql('my "rows"')).tolist() == found.labels.tolist()


def test_one_group_has_one_rule():
    frame = customers(40)[0]
    rules = result(frame, np.zeros(40, int)).rules
    assert (len(rules), rules.accuracy, rules.to_sql()) == (1, 1.0, "0")
