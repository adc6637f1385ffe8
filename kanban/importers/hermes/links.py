"""Keeping dependencies free of cycles, which a script or a link made here since can bring about."""

from collections import Counter, defaultdict
from collections.abc import Sequence

Pair = tuple[str, str]  # A parent and its child.


def closing_cycles(existing: Sequence[Pair], new: Sequence[Pair]) -> set[Pair]:
    """The new links that must be left out. Of those in one cycle it is the last."""
    downstream = _reached_by_a_cycle([*existing, *new])
    tangled = {(parent, child) for child, parent in _reached_by_a_cycle([pair[::-1] for pair in downstream])}
    children = defaultdict(list)
    for parent, child in tangled.intersection(existing):
        children[parent].append(child)
    closing = set()
    for parent, child in (pair for pair in new if pair in tangled):
        reached, frontier = {child}, [child]
        while frontier and parent not in reached:
            further = set(children[frontier.pop()]) - reached
            reached |= further
            frontier += further
        if parent in reached:
            closing.add((parent, child))
        else:
            children[parent].append(child)
    return closing


def _reached_by_a_cycle(pairs: Sequence[Pair]) -> list[Pair]:
    """What is left once cards that wait for nothing are taken away, over and over."""
    children, waits = defaultdict(list), Counter(child for _, child in pairs)
    for parent, child in pairs:
        children[parent].append(child)
    free = [card for card in children if not waits[card]]
    while free:
        for child in children.pop(free.pop(), ()):
            waits[child] -= 1
            if not waits[child]:
                free.append(child)
    return [pair for pair in pairs if pair[0] in children]
