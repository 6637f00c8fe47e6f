"""Outputs are whole or untouched."""

import errno
import signal
from pathlib import Path

import pytest

from clustervet.errors import InputError
from clustervet.tables import atomic


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failure_leaves_earlier_files_whole_and_nothing_else(tmp_path, fault):
    def fail(path):
        path.write_text("half")
        raise fault

    (tmp_path / "first").write_text("old")
    writers = {tmp_path / "first": atomic.text_writer("new"), tmp_path / "a/b/second": fail}
    with pytest.raises(type(fault)):
        atomic.write_together(writers)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("first", "old")]


def test_an_interrupt_waits_until_every_file_is_in_place(tmp_path, monkeypatch):
    replace = Path.replace

    def interrupted(draft, target):
        replace(draft, target)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            atomic.write_together({tmp_path / name: atomic.text_writer("new") for name in "ab"})
    finally:
        signal.signal(signal.SIGINT, previous)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "new", "b": "new"}


def test_only_an_empty_file_or_an_earlier_output_is_replaced(tmp_path):
    path, mark = tmp_path / "model.json", atomic.MODEL_MARK
    path.touch(0o600)
    atomic.write_marked(path, f"{mark} 1", mark)
    atomic.write_marked(path, f"{mark} 2", mark)
    assert path.read_text().endswith("2")
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="left alone"):
        atomic.write_marked(path, "page", atomic.REPORT_MARK)
    assert path.read_text().endswith("2")
