"""The difference between two states, in which a large one is stored."""

from collections.abc import Iterator, Sequence
from typing import Any

Edit = list[Any]
"""`[path]` removes a key, `[path, value]` sets one, and `[path, start, stop, items]` replaces part of a list or a text.

It is a stored format. JSON Patch has nothing for the last, so it would store a long text whole at each change.
"""


def diff(before: Any, after: Any, path: tuple[str | int, ...] = ()) -> Iterator[Edit]:
    """Yields the edits that turn one value into the other."""
    if type(before) is not type(after):
        yield [list(path), after]
    elif before == after:
        return
    elif isinstance(after, dict):
        yield from ([[*path, key]] for key in before if key not in after)
        for key, value in after.items():
            yield from diff(before[key], value, (*path, key)) if key in before else [[[*path, key], value]]
    elif isinstance(after, list | str):
        start = _shared(before, after)
        end = _shared(before[start:][::-1], after[start:][::-1])
        if isinstance(after, list) and len(before) == len(after):
            for index in range(start, len(after) - end):
                yield from diff(before[index], after[index], (*path, index))
        else:
            yield [list(path), start, len(before) - end, after[start : len(after) - end]]
    else:
        yield [list(path), after]


def _shared(first: Sequence[Any], second: Sequence[Any]) -> int:
    """Returns the length of the common start, by halving, since slices compare far faster than items."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def patched(value: Any, edits: Sequence[Edit]) -> Any:
    """Returns the value with the edits made. It shares what is unchanged, and changes nothing."""
    for path, *change in edits:
        value = _edited(value, path, change)
    return value


def _edited(value: Any, path: Sequence[Any], change: Sequence[Any]) -> Any:
    if not path:
        return change[0] if len(change) == 1 else value[: change[0]] + change[2] + value[change[1] :]
    copy = value.copy()
    if len(path) == 1 and not change:
        del copy[path[0]]
    elif len(path) == 1 and len(change) == 1:
        copy[path[0]] = change[0]
    else:
        copy[path[0]] = _edited(value[path[0]], path[1:], change)
    return copy
