"""What a predictive check found, as plain data."""

from dataclasses import asdict, dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.05
# A mismatch that misplaces a smaller share of the rows than this is too small to matter.
NEGLIGIBLE_SHARE = 0.02

Kind = Literal["ties", "bounds", "skew", "tails", "shape", "dependence", "empty", "crowded"]


@dataclass(frozen=True)
class Finding:
    """One mismatch. `text` says where it lies, how large it is, and what to try."""

    kind: Kind
    columns: list[str]
    size: float  # about the share of rows that the model misplaces
    p_value: float  # allows for all the tests made
    text: str

    @property
    def negligible(self) -> bool:
        return self.size < NEGLIGIBLE_SHARE

    def __str__(self) -> str:
        return self.text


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


@dataclass(frozen=True, repr=False)
class PredictiveCheck:
    """The verdict, the findings (largest first), and what the plots draw."""

    p_value: float
    findings: list[Finding]
    rows: int
    checked_rows: int  # fewer than `rows` when the check ran on a sample
    unlisted_findings: int = 0
    margins: list[Margin] = field(default_factory=list)
    plane: Plane | None = None

    @property
    def passed(self) -> bool:
        """No mismatch is significant at the 5% level."""
        return self.p_value >= LEVEL

    @property
    def negligible(self) -> bool:
        """The check failed, but only by mismatches too small to matter."""
        return not self.passed and all(finding.negligible for finding in self.findings)

    @property
    def p_text(self) -> str:
        if self.p_value > 0.99:
            return "p > 0.99"
        return "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"

    @property
    def summary(self) -> str:
        """The verdict in a sentence."""
        p = self.p_text
        if self.checked_rows < self.rows:
            p += f", on a sample of {self.checked_rows:,} rows"
        if self.passed:
            return f"Tables simulated from the model look like yours ({p})."
        if self.negligible:
            return f"The model's mismatch with your table is real ({p}), but too small to matter."
        return f"Tables simulated from the model differ from yours ({p})."

    def plot(self) -> "Figure":
        """Real beside simulated rows, the map of the mismatch, and the margins."""
        from clustervet.report.check_figures import predictive_figure

        return predictive_figure(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data, which `from_dict` reads back."""
        return {"passed": self.passed, **asdict(self)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "PredictiveCheck":
        parts: dict[str, Any] = {
            "findings": [Finding(**finding) for finding in data["findings"]],
            "margins": [Margin(**margin) for margin in data["margins"]],
            "plane": data["plane"] and Plane(**data["plane"]),
        }
        return cls(**{key: value for key, value in (data | parts).items() if key != "passed"})

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"  - {line}" for line in self._lines())])

    def _repr_html_(self) -> str:
        from clustervet.report.style import to_svg

        items = "".join(f"<li>{escape(line)}</li>" for line in self._lines())
        figure = to_svg(self.plot(), transparent=False)
        return f"<div><p><b>{escape(self.summary)}</b></p><ul>{items}</ul>{figure}</div>"

    def _lines(self) -> list[str]:
        more = [f"And {self.unlisted_findings:,} more."] if self.unlisted_findings else []
        return [finding.text for finding in self.findings] + more
