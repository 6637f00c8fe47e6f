"""The files that a path, a folder or a glob stands for."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from clustervet.errors import InputError

_TABLE_SUFFIX = re.compile(r"\.(parquet|parq|pq|npy|xlsx|(csv|tsv)(\.gz)?)$", re.IGNORECASE)
# Such a table keeps the files of deleted and replaced rows. Only its log says which are current.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(given: Sequence[Path]) -> list[Path]:
    """The files in order. Those of a folder or a glob come in natural order, and only once."""
    if len(given) > 1:  # a shell may have expanded a glob
        given = [path for path in given if not _is_bookkeeping(path)] or given
    files = [file for path in given for file in _files_of(path)]
    stored = [file for file in files if file.suffix.lower() in (".parquet", ".parq", ".pq")]
    folders = {folder for file in stored for folder in file.resolve().parents}
    for folder in sorted(folders):
        _refuse_logged_table(folder)
    return files


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        _refuse_logged_table(path)
        found = list(_walk(path))
        problem = f"The folder {path} holds no CSV, TSV, Parquet, xlsx or .npy file."
    elif path.exists():
        return [path]
    else:
        found, problem = _matches(path), f"No such file: {path}"
    if not found:
        raise InputError(problem)
    distinct: dict[Path, Path] = {}
    for file in sorted(found, key=_natural_order):
        distinct.setdefault(file.resolve(), file)
    return list(distinct.values())


def _matches(pattern: Path) -> list[Path]:
    matches = [Path(match) for match in glob.glob(str(pattern), recursive=True)]  # noqa: PTH207
    matches = [
        match
        for match in matches
        if not _is_bookkeeping(match)
        and not any(_is_hidden(step) and step not in pattern.parts for step in match.parts[:-1])
    ]
    files = [match for match in matches if not match.is_dir()]
    # Spark writes a table as a folder, which is often named as a file would be.
    folders = [m for m in matches if m.is_dir() and (not files or _TABLE_SUFFIX.search(m.name))]
    return files + [file for folder in folders for file in _walk(folder)]


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read the folder {error.filename}. {error.strerror}.") from error

    seen = {root.resolve(), *root.resolve().parents}  # links may lead in a circle
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        places = {Path(folder, name).resolve(): name for name in subfolders if not _is_hidden(name)}
        subfolders[:] = sorted(name for place, name in places.items() if place not in seen)
        seen.update(places)
        for name in names:
            if _TABLE_SUFFIX.search(name) and not _is_hidden(name):
                yield Path(folder, name)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$")) or name.endswith(".clustervet")


def _is_bookkeeping(path: Path) -> bool:
    """Such as _SUCCESS, _metadata, or the lock that a spreadsheet keeps on an open file."""
    name = path.name
    return name.startswith("~$") or (
        name != ".." and _is_hidden(name) and not _TABLE_SUFFIX.search(name)
    )


def _refuse_logged_table(folder: Path) -> None:
    for pattern, kind in _TABLE_LOGS.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{folder} is a table in {kind} format, whose files also hold deleted rows. "
                f"Load it with a {kind} reader and pass the frame, or export it to plain Parquet."
            )


def _natural_order(path: Path) -> list[tuple[str, int]]:
    """Puts part.2 before part.10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]
