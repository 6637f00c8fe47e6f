import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from clustervet.rows.pool import one_blas_thread, thread_count, thread_map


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


def test_calls_that_overlap_leave_blas_as_it_was():
    entered, may_leave = threading.Event(), threading.Event()

    def second_caller():
        with one_blas_thread():
            entered.set()
            may_leave.wait()

    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    thread_map(abs, [1, 2])  # loads BLAS
    with threadpool_limits(2, "blas"):
        thread = threading.Thread(target=second_caller)
        with one_blas_thread():
            thread.start()
            entered.wait()
            during = counts()
        may_leave.set()
        thread.join()
        assert (during, counts()) == ({1}, {2})


def test_a_workers_thread_limit_is_obeyed(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count() == 3
    monkeypatch.delenv("CLUSTERVET_THREADS")
    assert thread_count() == 1
