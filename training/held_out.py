"""How the scores do on tables whose source played no part in their fit."""

import zlib
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import clustervet as cv
from clustervet.decision.answer import ONE_GROUP, decide
from clustervet.rows.pool import thread_map
from training.fitting import fit_scorer, is_real

FOLDS = 4
# Kinds of evidence that tell the same story are left out together.
ABLATED = {
    "nothing": (),
    "agreement": ("agreement",),
    "borders and splits": ("border", "split"),
    "graph": ("graph",),
    "likelihood": ("likelihood", "criteria", "classes"),
    "indices": ("index",),
    "columns": ("columns",),
    "sizes and families": ("size", "source"),
}


def fold_of(example):
    return zlib.crc32(example.case.source.encode()) % FOLDS


def scorers(examples, seed, **options):
    """For each fold, a scorer that was fitted to the others."""
    trained = [[each for each in examples if fold_of(each) != fold] for fold in range(FOLDS)]
    return thread_map(lambda part: fit_scorer(part, seed, **options), trained)


def of_select(examples, seed):
    """All of `select`, on each labelled table as it stands. Means by folder."""
    fitted, rows = scorers(examples, seed), []
    for example in (each for each in examples if not each.case.draw):
        X, references = example.case.make(seed)
        with patch(
            "clustervet.decision.analysis.fitted_scorer", return_value=fitted[fold_of(example)]
        ):
            found = cv.select(X)
        scores = [
            _agreement(each, references, example.is_one) for each in [found, *found.alternatives]
        ]
        is_sure = found.confidence == "high"
        rows.append(
            {
                "kind": example.case.kind,
                "score": scores[0],
                "offered": max(scores),
                "K plausible": bool(example.true_k & set(found.plausible_k)),
                "plausible K": len(found.plausible_k),
                "high": is_sure,
                "high and wrong on groups or none": is_sure and (found.k == 1) != example.is_one,
            }
        )
    by_kind = pd.DataFrame(rows).groupby("kind")
    return by_kind.mean().assign(error=by_kind["score"].sem(), tables=by_kind.size()).round(3)


def ablations(examples, seed):
    """Mean scores from the cached evidence, over all recuts, as single tables are too few."""
    parts = [
        ("real" if is_real(each) else "generated") + ", one group" * each.is_one
        for each in examples
    ]
    table = {}
    for name, without in ABLATED.items():
        fitted = scorers(examples, seed, without=without, networks=1)
        scores = [_of_answer(each, fitted[fold_of(each)]) for each in examples]
        table[name] = pd.Series(scores).groupby(parts).mean()
    return pd.DataFrame(table).T.round(3)


def _of_answer(example, scorer):
    chosen = decide(example.evidence, scorer.score(example.evidence)).chosen
    return (
        float(example.is_one)
        if chosen == ONE_GROUP
        else example.agreement[chosen] * (not example.is_one)
    )


def _agreement(answer, references, is_one):
    """With the closest reference. A row that the answer calls noise counts as a group alone."""
    if is_one:
        return float(answer.k == 1)
    labels = np.where(answer.labels < 0, -1 - np.arange(len(answer.labels)), answer.labels)
    return max(adjusted_rand_score(r[r > 0], labels[r > 0]) for r in references.T)
