"""Time every feature beside its fastest peer. `waits` is the table of docs/performance.md.

Usage: python benchmarks/speed.py [PART ...] [--rows N ...] [--jobs JOB ...] [--table FILE.csv]

It needs the `bench` extra and, for mclust and poLCA, Rscript. With no part named, all are run.
"""

import argparse
import warnings
from importlib import import_module

from timed.harness import report
from timed.waits import JOBS

# Each part's function prints its own table, or yields jobs for `report` to time.
PARTS = {
    "waits": "timed.waits.waits",
    "iteration": "timed.mixtures.iteration",
    "fits": "timed.mixtures.fits",
    "variational": "timed.mixtures.variational",
    "extensions": "timed.mixtures.extensions",
    "using": "timed.mixtures.using",
    "latent-classes": "timed.latent_classes.latent_classes",
    "interfaces": "timed.files.interfaces",
    "comparing": "timed.comparing.comparing",
    "indices": "timed.checks.indices",
    "checks": "timed.checks.checks",
    "files": "timed.files.files",
    "startup": "timed.processes.startup",
    "memory": "timed.processes.memory",
    "large": "large_data.main",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rows", nargs="+", type=int, help="only the jobs with this many rows")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, help="only these jobs of `waits`")
    parser.add_argument("--table", help="a CSV of numbers, for the comparison with mclust")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")  # fits that are cut short on purpose warn of it
    given = {
        "waits": (arguments.jobs, arguments.rows, arguments.table),
        "comparing": (arguments.table,),
        "large": (arguments.rows or [500_000, 5_000_000],),
    }
    for part in arguments.parts or (["waits"] if arguments.jobs else PARTS):
        print(f"\n## {part}")
        module, _, function = PARTS[part].rpartition(".")
        if jobs := getattr(import_module(module), function)(*given.get(part, [])):
            report(job for job in jobs if not arguments.rows or job.shape[0] in arguments.rows)


if __name__ == "__main__":
    main()
