"""Markdown tables, and the figures in them."""

import sys
from collections.abc import Iterable, Sequence


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table that also lines up as plain text. A heading that ends in ":" sets its column to the right."""
    right = [name.endswith(":") for name in head]
    lines = [[name.removesuffix(":") for name in head], *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, [(":" if r else "").rjust(width, "-") for r, width in zip(right, widths, strict=True)])
    padded = ([c.rjust(w) if r else c.ljust(w) for c, w, r in zip(line, widths, right, strict=True)] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _three_digits(x: float) -> str:
    return f"{x:.0f}" if x >= 99.95 else f"{x:#.3g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    for unit, size in ("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * size:
            return f"{_three_digits(seconds / size)} {unit}"
    return f"{_three_digits(seconds)} s"


def times(ratio: float | None) -> str:
    return "–" if ratio is None else f"{_three_digits(ratio)}×"


def say(text: str) -> None:
    """Progress goes to standard error, so that the table can be kept."""
    print(text, file=sys.stderr, flush=True)
