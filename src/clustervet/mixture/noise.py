"""The noise component: uniform over the box that holds the data."""

import numpy as np

# Beyond the box the density fades by a factor e with each hundredth of its side. It still
# integrates to one, and a new row just outside is noise and not an impossibility.
_SKIRT = 0.01


def noise_log_density(values: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The log-density of the observed cells of `values` (..., d), for `box` (2, d): low, high."""
    side = box[1] - box[0]
    beyond = np.maximum(np.maximum(box[0] - values, values - box[1]), 0.0)
    return -np.nansum(beyond / (_SKIRT * side) + np.log(side * (1 + 2 * _SKIRT)), axis=-1)


def draw_noise(n_rows: int, box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows from that density."""
    shape = (n_rows, box.shape[1])
    place = rng.uniform(-_SKIRT, 1 + _SKIRT, shape)
    skirt = rng.exponential(_SKIRT, shape)
    place = np.where(place < 0, -skirt, np.where(place > 1, 1 + skirt, place))
    return box[0] + place * (box[1] - box[0])
