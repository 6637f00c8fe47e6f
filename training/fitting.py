"""Fitting the scorer to examples: networks by Adam, and a logistic regression for one group."""

from collections import Counter
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression

from clustervet.decision.scores import Scorer, activations, has_categories, summarised
from clustervet.rows.pool import thread_map

HIDDEN = (64, 32)
NETWORKS = 6
STEPS = 2500
TABLES_A_STEP = 24
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.3
INPUT_NOISE = 0.35  # deviations, the same for all of a table's candidates
TEMPERATURE = 0.07
REAL_SHARE = 0.4  # of the weight, for the labelled tables that are not drawings
ONE_GROUP_PENALTY = 0.05
ONE_GROUP_REAL_SHARE = 0.55
# For measurements, and for categories. One class of a survey is seldom one population.
ONE_CLASS_WEIGHTS = (0.8, 0.1)
GENERATED_ONE_GROUP_WEIGHTS = (1.2, 3.0)
# Folders of labelled tables that were generated or drawn, and so count with the generators.
DRAWN = ("shapes", "planted", "one-group")


def fit_scorer(examples, seed=0, without=(), networks=NETWORKS):
    """`without` are kinds of evidence to leave out."""
    names = [name for name in examples[0].evidence.names if name.partition(".")[0] not in without]
    scorer = Scorer(names, np.zeros(len(names)), np.full(len(names), 1e3), [], np.empty(0))
    values = 1e3 * np.concatenate([scorer.inputs(each.evidence)[::7] for each in examples])
    scorer = scorer._replace(centre=values.mean(axis=0), scale=values.std(axis=0) + 0.02)
    inputs = [scorer.inputs(each.evidence) for each in examples]
    grouped = [place for place, each in enumerate(examples) if not each.is_one]
    tables = [inputs[place] for place in grouped], [examples[place] for place in grouped]
    streams = [np.random.default_rng([seed, each]) for each in range(networks)]
    fitted = thread_map(lambda rng: _fit_network(*tables, rng), streams)
    scorer = scorer._replace(networks=fitted)
    rows = np.array([summarised(X, scorer.outputs(X)[:, 0]) for X in inputs])
    regressions = [_fit_one_group(rows, examples, categories) for categories in (0, 1)]
    return scorer._replace(one_group=np.array(regressions))


def is_real(example):
    return example.case.path is not None and example.case.kind not in DRAWN


def table_weights(examples, real_share=REAL_SHARE):
    """No source outweighs the rest by its many recuts, and a whole table counts as several."""
    counts, real = (
        Counter(each.case.source for each in examples),
        np.array(list(map(is_real, examples))),
    )
    weights = np.array(
        [(1 if e.case.draw else 3) / counts[e.case.source] ** (0.5 * is_real(e)) for e in examples]
    )
    for part, share in (real, real_share), (~real, 1 - real_share):
        weights[part] *= share / max(weights[part].sum(), 1e-300)
    return weights / weights.sum()


def _fit_one_group(rows, examples, categories):
    """The regression for tables with categories, or without. The others count a little."""
    is_one, real = np.array([(each.is_one, is_real(each)) for each in examples]).T
    grouped = {each.case.name for each in examples if not each.is_one}
    is_class = is_one & real & np.array([e.case.name in grouped for e in examples])
    is_own = np.array([has_categories(each.evidence) == categories for each in examples])
    weights = table_weights(examples, ONE_GROUP_REAL_SHARE) * np.where(is_own, 1, 0.05)
    weights[is_class] *= ONE_CLASS_WEIGHTS[categories]
    weights[is_one & ~real] *= GENERATED_ONE_GROUP_WEIGHTS[categories]
    model = LogisticRegression(C=1 / ONE_GROUP_PENALTY, max_iter=500, tol=1e-5)
    model.fit(rows[:, :-1], is_one, weights / weights.sum())
    # The penalty shrinks the odds too, so set their scale anew.
    log_odds = model.decision_function(rows[:, :-1])[:, None]
    scale = LogisticRegression(C=1e3).fit(log_odds, is_one, weights / weights.sum())
    slope = scale.coef_[0, 0]
    return np.append(slope * model.coef_[0], slope * model.intercept_ + scale.intercept_)


def _fit_network(inputs, examples, rng):
    sizes, weights = [inputs[0].shape[1], *HIDDEN, 2], table_weights(examples)
    layers = [
        ((rng.normal(size=(a, b)) / np.sqrt(a)).astype(np.float32), np.zeros(b, np.float32))
        for a, b in pairwise(sizes)
    ]
    layers[-1][0][:] *= 0.3
    layers[-1][1][0] = 0.4
    parameters = [part for layer in layers for part in layer]
    means, squares = ([np.zeros_like(part) for part in parameters] for _ in range(2))
    is_right_k = [np.isin(each.evidence.k, list(each.true_k)) for each in examples]
    for step in range(1, STEPS + 1):
        drawn = rng.choice(len(examples), TABLES_A_STEP, p=weights)
        counts = np.array([len(inputs[each]) for each in drawn])
        noise = INPUT_NOISE * rng.standard_normal((len(drawn), sizes[0]), np.float32)
        X = np.concatenate([inputs[each] + shift for each, shift in zip(drawn, noise, strict=True)])
        values = activations(layers, X)
        truth = np.concatenate([examples[each].agreement for each in drawn])
        right = np.concatenate([is_right_k[each] for each in drawn])
        slopes = _loss_slopes(values[-1], truth, right, counts).astype(np.float32) / len(drawn)
        rate = LEARNING_RATE * min(1, step / 20) * (1 - step / STEPS)
        for part, mean, square, slope in zip(
            parameters, means, squares, _backward(layers, values, slopes), strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
            part -= rate * (direction + WEIGHT_DECAY * part * (part.ndim > 1))
    return layers


def _loss_slopes(outputs, truth, is_right_k, counts):
    """The loss asks for scores near the truth, the best candidates on top, and the right K."""
    firsts, table = counts.cumsum() - counts, np.repeat(np.arange(len(counts)), counts)

    def total(values):
        return np.add.reduceat(values, firsts)[table]

    def shares(values):
        odds = np.exp(values - np.maximum.reduceat(values, firsts)[table])
        return odds / total(odds)

    scores, log_odds = outputs.T.astype(float)
    picked, k_shares = shares(scores / TEMPERATURE), shares(log_odds)
    squared_error = 10 * (scores - truth) / counts[table]
    cross_entropy = 0.1 * (picked - shares(truth / TEMPERATURE)) / TEMPERATURE
    regret = -picked * (truth - total(picked * truth)) / TEMPERATURE
    found = total(k_shares * is_right_k)
    wrong_k = np.where(found > 0, k_shares - k_shares * is_right_k / np.maximum(found, 1e-300), 0)
    return np.column_stack([squared_error + cross_entropy + regret, 0.3 * wrong_k])


def _backward(layers, values, slopes):
    """The slope of the loss in each weight and offset, from that in the outputs."""
    found = []
    for depth in reversed(range(len(layers))):
        found = [values[depth].T @ slopes, slopes.sum(axis=0), *found]
        if depth:
            slopes = (slopes @ layers[depth][0].T) * (values[depth] > 0)
    return found
