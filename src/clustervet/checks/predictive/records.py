"""What a predictive check found, as plain data."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

LEVEL = 0.05
# A mismatch that misplaces a smaller share of the rows than this is too small to matter.
NEGLIGIBLE_SHARE = 0.02

Kind = Literal[
    "ties", "bounds", "skew", "tails", "shape", "dependence", "association", "empty", "crowded"
]
Severity = Literal["none", "minor", "serious"]
# Why a misfit puts the groups in doubt: a border is misplaced, one is in pieces, or they overlap.
Concern = Literal["border", "split", "overlap"]


@dataclass(frozen=True)
class Finding:
    """One mismatch. `report` makes `text` from `figures`, which are not saved."""

    kind: Kind
    columns: list[str]
    size: float  # about the share of rows that the model misplaces
    p_value: float  # allows for all the tests made
    text: str = ""
    figures: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def negligible(self) -> bool:
        return self.size < NEGLIGIBLE_SHARE

    def __str__(self) -> str:
        return self.text or repr(self)


@dataclass(frozen=True)
class Margin:
    """A column's histogram, and the band that holds 95% of replicate tables in each bin."""

    name: str
    edges: list[float]
    real: list[int]
    low: list[int]
    high: list[int]


@dataclass(frozen=True)
class Plane:
    """Real and simulated rows in the two columns where they differ most."""

    names: list[str]
    real: list[list[float]]  # [xs, ys]
    simulated: list[list[float]]
    extent: list[float]  # left, right, bottom, top
    mismatch: list[list[float]]  # real less simulated rows, in standard errors, by [y][x]


@dataclass(frozen=True)
class Residuals:
    """The bivariate residuals, G² over its degrees of freedom, among the worst columns."""

    names: list[str]
    values: list[list[float | None]]  # None for two numbers


@dataclass(frozen=True)
class PredictiveCheck:
    """The test, the findings (largest first), and what the plots draw."""

    p_value: float
    findings: list[Finding]
    rows: int
    checked_rows: int  # fewer than `rows` when the check ran on a sample
    unlisted_findings: int = 0
    margins: list[Margin] = field(default_factory=list)
    plane: Plane | None = None
    residuals: Residuals | None = None
    concern: Concern | None = None

    @property
    def passed(self) -> bool:
        """No mismatch is significant at the 5% level."""
        return self.p_value >= LEVEL

    @property
    def size(self) -> float:
        """About the share of rows that the largest mismatch misplaces."""
        return max((finding.size for finding in self.findings), default=0.0)

    @property
    def negligible(self) -> bool:
        """The check failed, but only by mismatches too small to matter."""
        return not self.passed and self.size < NEGLIGIBLE_SHARE

    @property
    def severity(self) -> Severity:
        """A misfit is serious if it puts the groups in doubt."""
        return "none" if self.passed else "serious" if self.concern else "minor"

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data, which `from_dict` reads back."""
        data = {"passed": self.passed, "severity": self.severity, **asdict(self)}
        for finding in data["findings"]:
            del finding["figures"]
        return data

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "findings": [Finding(**finding) for finding in data["findings"]],
            "margins": [Margin(**margin) for margin in data["margins"]],
            "plane": data["plane"] and Plane(**data["plane"]),
            "residuals": Residuals(**data["residuals"]) if data.get("residuals") else None,
        }
        names = {each.name for each in fields(cls)}
        return cls(**{key: value for key, value in (data | parts).items() if key in names})
