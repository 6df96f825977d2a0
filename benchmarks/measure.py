"""Timing contenders in turns, so that a busy moment on the machine falls on them all."""

import statistics
import time
from collections.abc import Callable, Mapping

Timings = dict[str, list[float]]


def interleave(contenders: Mapping[str, Callable[[], int]], rounds: int) -> Timings:
    """Seconds per unit of work in each round. A contender returns how many units it did."""
    names = list(contenders)
    timings: Timings = {name: [] for name in names}
    for number in range(-1, rounds):  # the first round only warms up
        first = number % len(names)
        for name in names[first:] + names[:first]:
            started = time.perf_counter()
            units = contenders[name]()
            if number >= 0:
                timings[name].append((time.perf_counter() - started) / units)
    return timings


def ratio(timings: Timings, name: str, base: str) -> float:
    """The median of each round's ratio."""
    return statistics.median(a / b for a, b in zip(timings[name], timings[base], strict=True))


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"


def show(timings: Timings, base: str) -> None:
    for name, each in timings.items():
        median, times = duration(statistics.median(each)), ratio(timings, name, base)
        print(f"  {name:<44}{median:>10}{times:>9.2f}x")


def target(what: str, value: float, *, most: float | None = None, least: float = 0) -> None:
    met = least <= value and (most is None or value <= most)
    bound = f"at least {least:g}" if most is None else f"at most {most:g}"
    print(f"  {'met' if met else 'MISSED'}: {what} is {value:.3g} ({bound})", flush=True)


def agree(what: str, got: object, expected: object) -> None:
    if got != expected:
        raise SystemExit(f"{what} disagrees: {got!r:.200} is not {expected!r:.200}")
