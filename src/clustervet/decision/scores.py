"""From evidence to scores, by small fitted models that ship as plain data in scores.json."""

import json
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from clustervet.decision.evidence.table import EvidenceTable

_FARTHEST = 4.0  # deviations; evidence beyond what the fit saw counts as no stronger
_FEW_CATEGORIES = 0.15  # of the columns
TEMPERATURE = 0.04  # candidates whose scores differ by less are about as good

Layers = list[tuple[np.ndarray, np.ndarray]]  # the weights and offsets of each


class Scores(NamedTuple):
    agreement: np.ndarray  # (candidates,) the expected adjusted Rand index with the truth
    right_k: np.ndarray  # (candidates,) each one's share in the probability of its K, given groups
    one_group: float  # the probability that the table holds one group


class Scorer(NamedTuple):
    """Networks that score candidates, and logistic regressions for one group."""

    names: list[str]  # of the evidence
    centre: np.ndarray
    scale: np.ndarray
    networks: list[Layers]
    one_group: np.ndarray  # (2, entries of `summarised`): for measurements, and for categories

    def score(self, evidence: EvidenceTable) -> Scores:
        if not len(evidence.k):
            return Scores(np.empty(0), np.empty(0), 1.0)
        inputs = self.inputs(evidence)
        agreement, log_odds = self.outputs(inputs).T
        terms = self.one_group[has_categories(evidence)] * summarised(inputs, agreement)
        one_group = 0.5 + 0.5 * np.tanh(terms.sum() / 2)
        return Scores(agreement, softmax(log_odds), float(one_group))

    def inputs(self, evidence: EvidenceTable) -> np.ndarray:
        places = {name: place for place, name in enumerate(evidence.names)}
        values = evidence.values[:, [places[name] for name in self.names]]
        return np.clip((values - self.centre) / self.scale, -_FARTHEST, _FARTHEST).astype(
            np.float32
        )

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        return np.mean([activations(layers, inputs)[-1] for layers in self.networks], axis=0)

    @property
    def kinds(self) -> np.ndarray:
        return np.array([name.partition(".")[0] for name in self.names])

    def grounds_for_choice(
        self, evidence: EvidenceTable, chosen: int, other: int
    ) -> dict[str, float]:
        """What each kind of evidence adds to the score of `chosen`, over that of `other`."""
        inputs, kinds = self.inputs(evidence), np.unique(self.kinds)
        swapped = np.where(self.kinds == kinds[:, None], inputs[other], inputs[chosen])
        losses = self.outputs(inputs[[chosen]])[0, 0] - self.outputs(swapped)[:, 0]
        return dict(zip(kinds.tolist(), losses.tolist(), strict=True))

    def grounds_for_one_group(self, evidence: EvidenceTable) -> dict[str, float]:
        """What each kind of evidence adds to the log-odds of one group."""
        inputs, kinds = self.inputs(evidence), self.kinds
        summary = summarised(inputs, self.outputs(inputs)[:, 0])
        terms = (self.one_group[has_categories(evidence)] * summary)[: len(kinds)]
        return {kind: float(terms[kinds == kind].sum()) for kind in np.unique(kinds).tolist()}

    def to_dict(self) -> dict[str, Any]:
        def plain(values: np.ndarray) -> list[Any]:
            return values.astype(float).round(4).tolist()

        return {
            "names": self.names,
            "centre": plain(self.centre),
            "scale": plain(self.scale),
            "networks": [
                [[plain(part) for part in layer] for layer in net] for net in self.networks
            ],
            "one_group": plain(self.one_group),
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Scorer":
        networks = [
            [
                (np.array(weights, np.float32), np.array(offsets, np.float32))
                for weights, offsets in net
            ]
            for net in plain["networks"]
        ]
        centre, scale, one_group = (
            np.array(plain[key]) for key in ("centre", "scale", "one_group")
        )
        return cls(plain["names"], centre, scale, networks, one_group)


@cache
def fitted_scorer() -> Scorer:
    return Scorer.from_dict(
        json.loads(files("clustervet.decision").joinpath("scores.json").read_bytes())
    )


def activations(layers: Layers, inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs, each hidden layer's rectified units, and the outputs."""
    values = [inputs]
    for weights, offsets in layers[:-1]:
        values.append(np.maximum(values[-1] @ weights + offsets, 0))
    return [*values, values[-1] @ layers[-1][0] + layers[-1][1]]


def has_categories(evidence: EvidenceTable) -> int:
    """1 if the table has enough categories or ratings to need a regression of its own."""
    return int(evidence.column("columns.categories")[0] > _FEW_CATEGORIES)


def summarised(inputs: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """A table in one row: the evidence of its leading candidates, their score, and a constant."""
    leading = softmax(agreement / TEMPERATURE) @ inputs
    return np.append(leading, [5 * (agreement.max() - 0.6), 5 * (agreement.mean() - 0.4), 1.0])
