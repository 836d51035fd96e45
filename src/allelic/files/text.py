"""Writing text from kernels. Each function writes at ``out[at]`` and returns where it ended."""

import numpy as np

from allelic.jit.compiled import Array, subroutine

MISSING = -1
TAB, NEWLINE, COMMA, COLON, DOT = b"\t\n,:."
_ZERO = ord("0")


def constant(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


@subroutine
def put_text(out: Array, at: int, text: Array) -> int:
    for index in range(len(text)):
        out[at + index] = text[index]
    return at + len(text)


@subroutine
def put_number(out: Array, at: int, before: int, value: int, decimals: int) -> int:
    """The character ``before`` (unless 0), then ``value`` / 10^``decimals``, or "." if MISSING."""
    out[at] = before
    at += before != 0
    if value < 0:
        out[at] = DOT
        return at + 1
    while decimals and value % 10 == 0:
        value, decimals = value // 10, decimals - 1
    digits, limit = 1, 10
    while limit <= value or digits <= decimals:
        digits, limit = digits + 1, limit * 10
    end = at + digits + (decimals > 0)
    for place in range(end - 1, at - 1, -1):
        if decimals and place == end - 1 - decimals:
            out[place] = DOT
        else:
            out[place], value = _ZERO + value % 10, value // 10
    return end
