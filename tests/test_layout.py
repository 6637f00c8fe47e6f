"""The package stays easy to find one's way in."""

from collections import Counter
from pathlib import Path

import clustervet

MOST_FILES = 18


def test_no_folder_is_crowded():
    files = [path for path in Path(clustervet.__file__).parent.rglob("*") if path.is_file()]
    counts = Counter(path.parent for path in files if path.parent.name != "__pycache__")
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}
