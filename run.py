"""Set up a private environment in .venv, then run the demo or the tests.

python run.py demo
python run.py tests [pytest's arguments]
python run.py floors [pytest's arguments]    the main tests, on the oldest dependencies allowed
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
MAIN_TESTS = ["tests/api", "tests/selection", "tests/tables", "tests/report/test_cli.py"]


def floors():
    """Each requirement of the product, pinned to its lowest version."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["anndata"] + extras["dask"]
    return [requirement.replace(">=", "==") for requirement in requirements]


def run(folder, packages, command):
    python = ROOT / folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(ROOT / folder, with_pip=True)
    print(f"Installing into {folder}", flush=True)
    for step in (["pip", "install", "--quiet", "--no-compile", "--editable", *packages], command):
        if status := subprocess.call([python, "-m", *step], cwd=ROOT):
            return status
    return 0


def main(job="", *arguments):
    if job == "demo":
        return run(".venv", ["."], ["clustervet", "demo", *arguments])
    if job == "tests":
        workers = ["--numprocesses=auto", "--maxprocesses=4"]
        return run(".venv", [".[test]"], ["pytest", *workers, *arguments])
    if job == "floors":
        # Two versions of numba would overwrite each other's compiled code beside the source.
        os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".venv/floors/numba")
        paths = ["--override-ini", f"testpaths={' '.join(MAIN_TESTS)}"]
        return run(".venv/floors", [".[test]", *floors()], ["pytest", *paths, *arguments])
    return __doc__


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
