"""How often the verdicts of `select` are wrong, on tables drawn afresh.

python benchmarks/verdicts.py [one-group] [items] [power] [accuracy] [--seed N]
"""

import argparse
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from generators import planted, suite
from sklearn.metrics import adjusted_rand_score

import clustervet as cv

SEPARATIONS = (2, 3, 4, 5, 6)
ROWS = (100, 300, 1000, 3000)


def one_group(seed):
    """How often one population is called several."""
    print("| Kind | Tables | `overlapping` | `separated` |\n|---|---|---|---|")
    verdicts = defaultdict(Counter)
    for group in ("one-group", "bent"):
        for kind, X, _ in suite(group, seed, repeats=15):
            verdicts[kind][cv.select(X).structure] += 1
    for kind, counts in verdicts.items():
        print(f"| {kind} | {counts.total()} | {counts['overlapping']} | {counts['separated']} |")


def items(seed, tables=40):
    """How often answers to questions are one group, when they are independent or follow a trait."""
    rng = np.random.default_rng(seed)
    for kind, loading in (("independent", 0), ("one trait", 1)):
        ones = 0
        for _ in range(tables):
            n, d, levels = rng.choice(ROWS[1:]), rng.integers(5, 16), rng.integers(2, 6)
            trait = rng.normal(size=(n, 1)) * rng.uniform(0.6, 1.6, d) * loading
            leaning = trait + rng.normal(size=(n, d)) + rng.normal(0, 0.5, d)
            codes = np.digitize(leaning, np.linspace(-2, 2, levels + 1)[1:-1])
            ones += cv.select(pd.DataFrame(np.array(list("abcde"))[codes])).k == 1
        print(f"{kind}: K = 1 in {ones} of {tables}")


def power(seed, tables=12):
    """Two to four Gaussian groups in 2 to 8 columns: how often K is right, and is plausible."""
    print("| Separation |", " | ".join(f"{n:,} rows" for n in ROWS), "|")
    print("|---" * (len(ROWS) + 1) + "|")
    rng, covered = np.random.default_rng(seed), []
    for separation in SEPARATIONS:
        cells = []
        for n in ROWS:
            right = 0
            for _ in range(tables):
                d, k = rng.choice([2, 4, 8]), rng.integers(2, 5)
                found = cv.select(planted(rng, "gaussian", n, d, k, separation)[0])
                right += found.k == k
                covered.append(k in found.plausible_k)
            cells.append(f"{right / tables:.0%} / {np.mean(covered[-tables:]):.0%}")
        print(f"| {separation} |", " | ".join(cells), "|")
    print(f"The true K is plausible in {np.mean(covered):.0%} of {len(covered)} tables.")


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
    parts = {"one-group": one_group, "items": items, "power": power, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--seed", type=int, default=31)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.seed)
