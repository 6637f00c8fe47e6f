"""One compiled pass over the bytes of a regular CSV, which reads its bare numbers exactly."""

import numpy as np

from clustervet.kernels.jit import kernel

# What the bare numbers of a column have shown, as bits.
POINT, COMMA, PROOF = 1, 2, 4

_LINE_FEED, _RETURN, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b'\n\r"+,-.0e'
_POWERS = 10.0 ** np.arange(23)  # the powers of ten that float64 holds exactly
_MOST_DIGITS = 18  # that always fit in 63 bits
_SPLITTER = 2.0**27 + 1
_ONE = np.uint64(1)  # unsigned indices spare numba its test for negative ones


def _scan(
    data: np.ndarray, separator: int, values: np.ndarray, shown: np.ndarray, others: np.ndarray
) -> tuple[int, int]:
    """Fill `values`, and list (row, column, start, stop) of each other cell that is not empty.

    `data` ends with a line feed. It returns the numbers of rows and of other cells, or no rows if
    one has the wrong length, has no bare number, or has a quote out of place.
    """
    at, row, n_others, width = np.uint64(0), 0, 0, values.shape[1]
    while at < len(data):
        has_number = False
        for column in range(width):
            start, is_negative = at, data[at] == _MINUS
            at += np.uint64(is_negative)
            first, mantissa, power, mark = at, np.int64(0), np.int64(0), 0
            while np.uint8(data[at] - _ZERO) < 10:
                mantissa = 10 * mantissa + np.int64(data[at] - _ZERO)
                at += _ONE
            is_exact = at > first
            if data[at] == _POINT or data[at] == _COMMA != separator:
                mark = POINT if data[at] == _POINT else COMMA
                could_group = (mantissa > 0) & (mantissa < 1000)
                at += _ONE
                fraction = at
                while np.uint8(data[at] - _ZERO) < 10:
                    mantissa = 10 * mantissa + np.int64(data[at] - _ZERO)
                    at += _ONE
                power = -np.int64(at - fraction)
                is_exact &= power < 0
                mark |= PROOF * (not could_group & (power == -3))
            while (
                np.int64(at - first) > _MOST_DIGITS + (mark > 0) and is_exact
            ):  # only leading zeros may come on top
                is_exact = data[first] <= _ZERO
                first += _ONE
            if data[at] | 32 == _E:
                at += _ONE
                sign, exponent = -1 if data[at] == _MINUS else 1, np.int64(0)
                at += np.uint64(data[at] == _MINUS or data[at] == _PLUS)
                is_exact &= np.uint8(data[at] - _ZERO) < 10
                while np.uint8(data[at] - _ZERO) < 10 and exponent < 1000:
                    exponent = 10 * exponent + np.int64(data[at] - _ZERO)
                    at += _ONE
                power, mark = power + sign * exponent, mark and mark | PROOF

            value, end = np.nan, data[at]
            is_ended = (end == separator) | (end == _LINE_FEED) | (end == _RETURN)
            if is_ended and is_exact and abs(power) < len(_POWERS):
                high, scale = np.float64(mantissa), _POWERS[abs(power)]
                if mantissa < 2**53:  # both are exact, so the result is rounded only once
                    value = high * scale if power > 0 else high / scale
                elif power <= 0:
                    # Dekker's exact product gives the remainder of the division.
                    ratio = high / scale
                    a, b, product = _SPLITTER * ratio, _SPLITTER * scale, ratio * scale
                    a, b = a - (a - ratio), b - (b - scale)
                    error = a * b - product + a * (scale - b) + (ratio - a) * b
                    error += (ratio - a) * (scale - b)
                    rest = (high - product - error + (mantissa - np.int64(high))) / scale
                    if ratio + rest * (1 - 1e-9) == ratio + rest * (1 + 1e-9):  # not near a tie
                        value = ratio + rest
            values[row, column] = -value if is_negative else value

            if value == value:
                shown[column] |= mark
                has_number = True
            else:
                at, is_quoted = start, data[start] == _QUOTE
                while data[at] == _QUOTE:  # a doubled quote closes the cell and opens it again
                    at += _ONE
                    while at + _ONE < len(data) and data[at] != _QUOTE:
                        at += _ONE
                    if at + _ONE >= len(data):
                        return 0, 0
                    at += _ONE
                while data[at] != separator and data[at] != _LINE_FEED and data[at] != _RETURN:
                    if is_quoted or data[at] == _QUOTE:
                        return 0, 0
                    at += _ONE
                if np.int64(at - start) > 2 * is_quoted:
                    others[n_others, 0], others[n_others, 1] = row, column
                    others[n_others, 2] = np.int64(start) + is_quoted
                    others[n_others, 3] = np.int64(at) - is_quoted
                    n_others += 1
            if column == width - 1:
                at += np.uint64(data[at] == _RETURN)
            if data[at] != (_LINE_FEED if column == width - 1 else separator):
                return 0, 0
            at += _ONE
        if not has_number:
            return 0, 0
        row += 1
    return row, n_others


scan_bytes = kernel(_scan, fastmath=False, _nrt=False)  # reordering would undo the exact product
