"""Refit the scores by which `select` decides, and measure them on sources left out of the fit.

FOLDER holds CSV files, at any depth, whose columns label0, label1, ... are reference labellings,
with 0 for a row that has none. A sources.csv in it may give each `name` a `parent`, with which it
stays in one fold. The evidence is cached, so delete the cache after any change to it.
"""

import argparse
import json
import os
from pathlib import Path

from clustervet import decision
from clustervet.rows.pool import one_blas_thread
from training import held_out
from training.cases import cases
from training.evidence import gather
from training.fitting import fit_scorer

SCORES = Path(decision.__file__).with_name("scores.json")


def main():
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=14, help="of recuts and generated tables")
    parser.add_argument("--cache", type=Path, default=Path(".evidence"))
    parser.add_argument("--out", type=Path, default=SCORES)
    parser.add_argument("--held-out", action="store_true", help="measure, and write nothing")
    parser.add_argument("--ablate", action="store_true", help="leave out each kind of evidence")
    options = parser.parse_args()
    wanted = list(cases(options.folder, options.rounds))
    examples = gather(wanted, options.seed, options.cache, os.cpu_count())
    print(f"{len(examples):,} tables, {sum(len(e.agreement) for e in examples):,} candidates")
    with one_blas_thread():
        if options.held_out:
            print(held_out.of_select(examples, options.seed).to_string())
        if options.ablate:
            print(held_out.ablations(examples, options.seed).to_string())
        if not (options.held_out or options.ablate):
            scorer = fit_scorer(examples, options.seed)
            options.out.write_text(json.dumps(scorer.to_dict(), separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
