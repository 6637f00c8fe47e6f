"""Time every feature beside its fastest peer, and print the tables of docs/performance.md.

Usage: python benchmarks/speed.py [PART ...] [--rows N ...] [--table FILE.csv]

It needs the `bench` and `test` extras and, for mclust and poLCA, Rscript.
With no part named, all are run.
"""

import argparse
import warnings
from importlib import import_module

from timed.harness import report

# Each part's function prints its own table, or yields jobs for `report` to time.
PARTS = {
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
    "select": "selecting.main",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rows", nargs="+", type=int, help="only the jobs with this many rows")
    parser.add_argument("--table", help="a CSV of numbers, for the comparison with mclust")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")  # fits that are cut short on purpose warn of it
    given = dict.fromkeys(["comparing", "select"], (arguments.table,))
    given["large"] = (arguments.rows or [500_000, 5_000_000],)
    for part in arguments.parts or PARTS:
        print(f"\n## {part}")
        module, _, function = PARTS[part].rpartition(".")
        if jobs := getattr(import_module(module), function)(*given.get(part, [])):
            report(job for job in jobs if not arguments.rows or job.shape[0] in arguments.rows)


if __name__ == "__main__":
    main()
