"""What kind of mixture to fit, and what it costs in parameters and rows."""

from dataclasses import dataclass

from clustervet.errors import InputError

SHAPES = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
"""Volume, shape and orientation: each Equal among components, Varying, or the Identity."""

ALIASES = {"spherical": "VII", "diag": "VVI", "tied": "EEE", "full": "VVV", "E": "EII", "V": "VII"}


def shape_code(name: str) -> str:
    """The three letters for a shape, from any of its names."""
    code = ALIASES.get(name, name)
    if code not in SHAPES:
        raise InputError(
            f"Unknown covariance shape {name!r}. Use one of {', '.join([*SHAPES, *ALIASES])}."
        )
    return code


@dataclass(frozen=True)
class MixtureSpec:
    """`k` components, whose measurements are Gaussian or Student-t with one covariance `shape`."""

    k: int
    shape: str = "VVV"
    student: bool = False
    noise: bool = False

    def __post_init__(self) -> None:
        if self.k < 1 or self.k != int(self.k):
            raise InputError(f"The number of components must be 1, 2, 3, ..., not {self.k}.")
        object.__setattr__(self, "k", int(self.k))
        object.__setattr__(self, "shape", shape_code(self.shape))

    def letters(self, n_columns: int) -> str:
        """The simplest shape that is the same model: one column has a volume and nothing else."""
        if n_columns <= 1:
            return self.shape[0] + "II" if n_columns else "EII"
        return self.shape.replace("V", "E") if self.k == 1 else self.shape

    def n_parameters(self, n_columns: int) -> int:
        """Free parameters, counted as mclust does: noise costs its weight and its volume."""
        return self.n_weight_parameters + self.n_gaussian_parameters(n_columns)

    @property
    def n_weight_parameters(self) -> int:
        return self.k - 1 + 2 * self.noise

    def n_gaussian_parameters(self, n_columns: int) -> int:
        d, copies = n_columns, {"I": 0, "E": 1, "V": self.k}
        volume, shape, orientation = (copies[letter] for letter in self.shape)
        covariances = volume + shape * (d - 1) + orientation * d * (d - 1) // 2
        return self.k * d + covariances + self.student

    def fewest_rows(self, n_columns: int) -> int:
        """The rows that each component needs for its own part of the covariance to be estimable."""
        letters = self.letters(n_columns)
        if letters[2] == "V" or letters[1:] == "VE":
            return n_columns + 1
        return 2 if "V" in letters else 0
