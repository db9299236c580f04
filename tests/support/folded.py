"""Folded stacks, as `plugprof export -f folded` writes them."""

from collections import Counter
from fnmatch import fnmatchcase


def _matches(frame, pattern):
    # Brackets stand for themselves, since markers such as "[truncated]" have them.
    return fnmatchcase(frame, pattern.replace("[", "[[]"))


def _has_in_order(stack, patterns):
    frames = iter(stack)
    return all(any(_matches(frame, pattern) for frame in frames) for pattern in patterns)


def _has_chain(stack, patterns):
    return any(all(map(_matches, stack[start:], patterns))
               for start in range(len(stack) - len(patterns) + 1))


class Folded:
    """`stacks` maps a tuple of frames, root first, to its value. Patterns may hold * and ?."""

    def __init__(self, stacks):
        self.stacks = Counter(stacks)

    @classmethod
    def parse(cls, text):
        stacks = Counter()
        for line in text.splitlines():
            frames, value = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(value)
        return cls(stacks)

    @property
    def total(self):
        return sum(self.stacks.values())

    @property
    def frames(self):
        return {frame for stack in self.stacks for frame in stack}

    def where(self, keep):
        return Folded({stack: value for stack, value in self.stacks.items() if keep(stack)})

    def through(self, *patterns):
        """The stacks that have these frames in this order, perhaps with others between."""
        return self.where(lambda stack: _has_in_order(stack, patterns))

    def chain(self, *patterns):
        """The stacks in which each of these frames directly calls the next."""
        return self.where(lambda stack: _has_chain(stack, patterns))

    def leaf(self, pattern):
        return self.where(lambda stack: _matches(stack[-1], pattern))

    def without(self, pattern):
        return self.where(lambda stack: not _has_in_order(stack, [pattern]))

    def __repr__(self):
        return "".join(f"\n{';'.join(stack)} {value}"
                       for stack, value in self.stacks.most_common(15)) or "(no stacks)"
