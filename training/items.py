"""Random questionnaires and customer tables: latent classes, one trait, or nothing at all."""

import numpy as np
import pandas as pd
from scipy import special

from training.measurements import group_labels, log_uniform, mixtures

_SCALE = np.array(["1 never", "2 rarely", "3 sometimes", "4 often", "5 always"])


def _item(rng, labels, trait, effect, form):
    """The codes of one column of answers. `effect` is how far the classes move them."""
    n, k = len(labels), labels.max() + 1
    if form == "nominal":
        n_levels = round(log_uniform(rng, 2, 10))
        logits = rng.normal(0, 0.7, n_levels) + effect * rng.normal(size=(k, n_levels))[labels]
        logits += np.outer(trait, rng.normal(0, 0.8, n_levels))
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    n_levels = 2 if form == "yes/no" else rng.integers(3, 6)
    shifts = rng.choice([-1.0, 1.0], k) if rng.random() < 0.5 else rng.normal(size=k)
    latent = 0.8 * effect * shifts[labels] + trait * rng.uniform(0.5, 1.2) + rng.normal(size=n)
    cuts = special.ndtri(np.arange(1, n_levels) / n_levels) + rng.normal(0, 0.45)
    return np.digitize(latent, latent.mean() + cuts * latent.std())


def _items(rng, labels, count, share, forms):
    """Some items follow the classes, some a trait, and a few nearly repeat the one before."""
    k, n = labels.max() + 1, len(labels)
    strength = rng.choice([0, 0, 0.6, 1, 1.5] if k == 1 else [0, 0, 0.4, 0.8])
    traits = strength * rng.normal(size=(1 + count // 5 * (rng.random() < 0.2), n))
    effect = log_uniform(rng, 2.4, 9) / np.sqrt(max(count * share, 3))
    repeating, columns, codes = 0.12 * (rng.random() < (0.1 if k == 1 else 0.3)), {}, None
    for j in range(count):
        if codes is not None and rng.random() < repeating:
            codes = np.where(rng.random(n) < rng.uniform(0.6, 0.95), codes, rng.permutation(codes))
        else:
            form = rng.choice(forms)
            codes = _item(
                rng, labels, traits[j % len(traits)], effect * (rng.random() < share), form
            )
        written = {"nominal": np.char.add("level ", codes.astype(str)), "words": _SCALE[codes % 5]}
        columns[f"q{j}"] = written.get(form, codes + (form == "rating"))
    return columns


def questionnaire(rng, is_one):
    k = 1 if is_one else round(log_uniform(rng, 1.7, 9))
    labels = group_labels(rng, round(log_uniform(rng, 70, 2000)), k)
    forms = [["yes/no"], ["nominal"], ["words"], ["rating"], ["yes/no", "nominal", "words"]][
        rng.integers(5)
    ]
    columns = _items(rng, labels, round(log_uniform(rng, 4, 35)), rng.choice([0.5, 1, 1]), forms)
    for j in range(rng.choice([0, 0, 0, 1, 2])):
        columns[f"x{j}"] = rng.normal(size=len(labels)).round(2)
    return pd.DataFrame(columns), labels + 1


def customers(rng, is_one):
    """Measurements, and categories that may follow their groups, add to them, or mean nothing."""
    X, labels = mixtures(rng, is_one)
    X, labels = X[labels > 0], labels[labels > 0] - 1
    if not is_one and rng.random() < 0.3:
        X = X + rng.normal(size=X.shape) * X.std(axis=0)
    columns = _items(
        rng, labels, round(log_uniform(rng, 1, 12)), rng.choice([0, 0.5, 1]), ["yes/no", "nominal"]
    )
    return pd.DataFrame(X).add_prefix("x").assign(**columns), labels + 1
