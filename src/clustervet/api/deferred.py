"""Work that is put off until someone asks for its result."""

from collections.abc import Callable
from typing import Generic, TypeVar

from clustervet.rows.pool import one_blas_thread

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """Calling it does the work, once. It pickles if the work does."""

    _value: Value

    def __init__(self, work: Callable[[], Value] | None) -> None:
        self._work = work

    @classmethod
    def of(cls, value: Value) -> "Deferred[Value]":
        done = cls(None)
        done._value = value
        return done

    def __call__(self) -> Value:
        if (work := self._work) is not None:
            with one_blas_thread():
                self._value = work()
            self._work = None  # which frees the fits that it held
        return self._value
