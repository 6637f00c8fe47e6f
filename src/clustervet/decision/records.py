"""What a decision found, as plain data. Terminal, JSON and HTML only render it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from clustervet.checks.predictive import PredictiveCheck

Structure = Literal["separated", "overlapping", "none"]
Confidence = Literal["high", "medium", "low"]
GroupVerdict = Literal["distinct", "touching", "piece", "split"]


@dataclass(frozen=True)
class Reason:
    """One step of the decision, in a sentence. `topic` is a word or two, such as "Gaps"."""

    topic: str
    text: str


@dataclass(frozen=True)
class Grounds:
    """The figures behind a decision. The weights are by kind of evidence."""

    one_group_probability: float
    for_one_group: dict[str, float] = field(default_factory=dict)  # empty if nothing was proposed
    compared: tuple[tuple[int, float], ...] = ()  # K and score: of the choice, and of the next K
    for_choice: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Border:
    """How two neighbouring groups meet."""

    groups: tuple[int, int]
    depth: float  # density on the border over density inside the sparser group: 0 is empty
    z: float  # standard errors by which the border is thinner than the groups
    kind: Literal["gap", "valley", "none"]


@dataclass(frozen=True)
class GroupCheck:
    """One group under scrutiny. A figure that was not measured is None."""

    label: int
    silhouette: float | None = None
    nearest: int | None = None
    stability: float | None = None  # mean bootstrap Jaccard
    stability_baseline: float | None = None  # the same, on tables that hold one group
    verdict: GroupVerdict | None = None


@dataclass(frozen=True)
class Index:
    """A score of the whole clustering, beside what a table with one group would score."""

    name: str
    value: float | None
    baseline: float | None
    baseline_error: float | None
    higher_is_better: bool


@dataclass(frozen=True)
class Ranking:
    """One of several labellings of the same rows."""

    name: str
    k: int
    score: float  # expected agreement with the truth, from 0 to 1
    structure: Structure
    verdicts: dict[GroupVerdict, int]  # how many of its groups got each


@dataclass(frozen=True)
class Nesting:
    """How the groups of one labelling divide among those of the next finer one."""

    coarse: str  # the labellings' names
    fine: str
    coarse_groups: list[str]
    fine_groups: list[str]
    counts: list[list[int]]  # the rows that they share, by [coarse group][fine group]


@dataclass(frozen=True)
class Evidence:
    """Everything behind one answer.

    `candidates` has a record for each one tried, with the keys `family`, `model` (a short name),
    `k`, `view`, `chosen`, and whichever of these apply: `score`, `bic`, `held_out` (log-likelihood
    per row), `training`, `silhouette`, `davies_bouldin`, and their standard errors.
    """

    structure: Structure
    description: str  # the model in a phrase: "a mixture of 3 Gaussians (shape VEE)"
    reasons: list[Reason]  # the first is the one that settled the verdict
    searched_rows: int  # fewer than the table's rows when the search ran on a sample
    preparation: list[str] = field(default_factory=list)  # what was done to the numbers
    candidates: list[dict[str, Any]] = field(default_factory=list)
    pruned_weights: list[float] = field(default_factory=list)  # variational fit, largest first
    borders: list[Border] = field(default_factory=list)
    groups: list[GroupCheck] = field(default_factory=list)
    indices: list[Index] = field(default_factory=list)
    merges: list[tuple[int, int]] = field(default_factory=list)  # pairs with no real border
    splits: list[tuple[int, int]] = field(default_factory=list)  # (group, parts that it hides)
    predictive: PredictiveCheck | None = None
    settled_by: Literal["data", "request", "labels", "segment"] = "data"  # what fixed K
    confidence: Confidence | None = None  # None in a model that was saved in format version 1
    plausible_k: list[int] = field(default_factory=list)
    k_probabilities: list[tuple[int, float]] = field(default_factory=list)  # by ascending K
    one_group_probability: float | None = None
    rankings: list[Ranking] = field(default_factory=list)  # of several labellings, the best first
    nesting: list[Nesting] = field(default_factory=list)  # of consecutive ones, by ascending K
