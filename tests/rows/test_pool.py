import time

import pytest

from clustervet.rows.pool import thread_map


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("CLUSTERVET_THREADS", "3")


def test_results_keep_their_order_and_calls_may_nest():
    table = thread_map(lambda row: thread_map(lambda column: row * column, range(9)), range(40))
    assert table == [[row * column for column in range(9)] for row in range(40)]


def test_the_earliest_item_that_fails_gives_the_error():
    def fail(item):
        time.sleep(0.02 * (item == 1))
        if item:
            raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 1"):
        thread_map(fail, range(6))
    assert thread_map(abs, [-1, -2]) == [1, 2]
