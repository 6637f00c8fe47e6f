"""Random questionnaires and customer tables: latent classes, one trait, or nothing at all."""

import numpy as np
import pandas as pd
from scipy import special

from training.measurements import group_labels, log_uniform, mixtures

_SCALE = np.array(["1 never", "2 rarely", "3 sometimes", "4 often", "5 always"])


def _item(rng, labels, trait, effect, form):
    """One column of answers. `effect` is how far the classes move them."""
    n, k = len(labels), labels.max() + 1
    n_levels = {"yes/no": 2, "rating": rng.integers(3, 6), "words": rng.integers(3, 6)}.get(
        form
    ) or rng.integers(2, 7)
    if form == "nominal":
        logits = rng.normal(0, 0.7, n_levels) + effect * rng.normal(size=(k, n_levels))[labels]
        logits += np.outer(trait, rng.normal(0, 0.8, n_levels))
        return np.char.add(
            "level ", (logits + rng.gumbel(size=logits.shape)).argmax(axis=1).astype(str)
        )
    shifts = rng.choice([-1.0, 1.0], k) if rng.random() < 0.5 else rng.normal(size=k)
    latent = 0.8 * effect * shifts[labels] + trait * rng.uniform(0.5, 1.2) + rng.normal(size=n)
    cuts = special.ndtri(np.arange(1, n_levels) / n_levels) + rng.normal(0, 0.45)
    codes = np.digitize(latent, latent.mean() + cuts * latent.std())
    return _SCALE[codes] if form == "words" else codes + (form == "rating")


def _items(rng, labels, count, share, forms):
    k = labels.max() + 1
    trait = rng.normal(size=len(labels)) * rng.choice(
        [0, 0, 0.6, 1, 1.5] if k == 1 else [0, 0, 0, 0.5]
    )
    effect = log_uniform(rng, 2.2, 7) / np.sqrt(max(count * share, 3))
    return {
        f"q{j}": _item(rng, labels, trait, effect * (rng.random() < share), rng.choice(forms))
        for j in range(count)
    }


def questionnaire(rng, is_one):
    k = 1 if is_one else round(log_uniform(rng, 1.7, 7))
    labels = group_labels(rng, round(log_uniform(rng, 80, 2500)), k)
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
