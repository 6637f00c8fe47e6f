"""How often the verdicts of `select` are wrong, on tables drawn afresh.

python benchmarks/verdicts.py [one-group] [power] [accuracy] [--seed N]
"""

import argparse
from collections import Counter, defaultdict

import numpy as np
from generators import planted, suite
from sklearn.metrics import adjusted_rand_score

import clustervet as cv

SEPARATIONS = (2, 2.5, 3, 4, 5, 6)
ROWS = (100, 300, 1000, 3000)


def one_group(seed):
    """How often one population is called several."""
    print("| Kind | Tables | `overlapping` | `separated` |\n|---|---|---|---|")
    verdicts = defaultdict(Counter)
    for group in ("one-group", "bent"):
        for kind, X, _ in suite(group, seed, repeats=30):
            verdicts[kind][cv.select(X).structure] += 1
    for kind, counts in verdicts.items():
        print(f"| {kind} | {counts.total()} | {counts['overlapping']} | {counts['separated']} |")


def power(seed, tables=20):
    """Two to four Gaussian groups in 2 to 8 columns: how often they are missed, and miscounted."""
    print("| Separation |", " | ".join(f"{n:,} rows" for n in ROWS), "| Called `separated` |")
    print("|---" * (len(ROWS) + 2) + "|")
    rng = np.random.default_rng(seed)
    for separation in SEPARATIONS:
        cells, separated = [], 0
        for n in ROWS:
            missed = wrong = 0
            for _ in range(tables):
                d, k = rng.choice([2, 4, 8]), rng.integers(2, 5)
                found = cv.select(planted(rng, "gaussian", n, d, k, separation)[0])
                missed, wrong = missed + (found.k == 1), wrong + (found.k != k)
                separated += found.k == k and found.structure == "separated"
            cells.append(f"{missed / tables:.0%} / {wrong / tables:.0%}")
        print(f"| {separation} |", " | ".join(cells), f"| {separated / tables / len(ROWS):.0%} |")


def accuracy(seed):
    """Mean adjusted Rand index. Planted strays are left out; rows called noise count alone."""
    for group, repeats in (("shapes", 4), ("planted", 10)):
        scores = []
        for _, X, truth in suite(group, seed, repeats):
            labels = cv.select(X).labels
            labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
            scores.append(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]))
        error = np.std(scores) / np.sqrt(len(scores))
        print(f"{group}: {np.mean(scores):.2f} ± {error:.2f} on {len(scores)} tables")


if __name__ == "__main__":
    parts = {"one-group": one_group, "power": power, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.seed)
