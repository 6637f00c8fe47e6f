"""Set up a private environment in .venv, then run the demo or the tests.

python run.py demo
python run.py tests [pytest's arguments]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
JOBS = {
    "demo": (".", ["clustervet", "demo"]),
    "tests": (".[test]", ["pytest", "--numprocesses=auto", "--maxprocesses=4"]),
}


def main(job="", *arguments):
    if job not in JOBS:
        return __doc__
    package, command = JOBS[job]
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    print("Installing into .venv", flush=True)
    for step in (["pip", "install", "--quiet", "--editable", package], [*command, *arguments]):
        if status := subprocess.call([PYTHON, "-m", *step], cwd=ROOT):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
