"""An independent model of LLVM's integer instructions, by enumeration, for a few bits.

A value is the set of what its uses may see: words, and None for poison. `freeze` forks the run.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

Value = frozenset[int | None]
POISON: Value = frozenset([None])


class UndefinedError(Exception):
    """The run has undefined behaviour."""


def signed(word: int, width: int) -> int:
    return word - (word >> width - 1 << width)


def divide(name: str, flags: Sequence[str], width: int, a: int | None, b: int | None) -> int | None:
    is_signed, least = name[0] == "s", 1 << width - 1
    if not b or (is_signed and signed(b, width) == -1 and a in (None, least)):
        raise UndefinedError
    if a is None:
        return None
    x, y = (signed(a, width), signed(b, width)) if is_signed else (a, b)
    quotient = abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
    if "exact" in flags and quotient * y != x:
        return None
    return quotient if name.endswith("div") else x - quotient * y


def binary(name: str, flags: Sequence[str], width: int, a: int, b: int) -> int | None:
    x, y = signed(a, width), signed(b, width)
    if name in ("shl", "lshr", "ashr") and b >= width:
        return None
    if name == "icmp":
        left, right = (x, y) if flags[0][0] == "s" else (a, b)
        order = "lt" if left < right else "gt" if left > right else "eq"
        holds = {"ne": "lt gt", "le": "lt eq", "ge": "gt eq"}.get(flags[0][-2:], flags[0][-2:])
        return int(order in holds)
    if name in ("add", "sub", "mul", "shl"):
        exact = {
            "add": (a + b, x + y),
            "sub": (a - b, x - y),
            "mul": (a * b, x * y),
            "shl": (a << b, x << b),
        }[name]
        word = exact[0] % (1 << width)
        wraps = {"nuw": word != exact[0], "nsw": signed(word, width) != exact[1]}
        return None if any(wraps[flag] for flag in flags) else word
    if ("exact" in flags and a % (1 << b)) or ("disjoint" in flags and a & b):
        return None
    if b and a == {"abs": 1 << width - 1, "ctlz": 0, "cttz": 0}.get(name):
        return None
    return {
        "and": a & b,
        "or": a | b,
        "xor": a ^ b,
        "lshr": a >> b,
        "ashr": x >> b,
        "umin": min(a, b),
        "umax": max(a, b),
        "smin": min(x, y),
        "smax": max(x, y),
        "abs": abs(x),
        "ctlz": width - a.bit_length(),
        "cttz": ((a & -a) or 1 << width).bit_length() - 1,
    }[name]


def unary(name: str, flags: Sequence[str], width: int, to: int, a: int) -> int | None:
    x = signed(a, width)
    lost = {"nneg": x < 0, "nuw": a >> to != 0, "nsw": signed(a % (1 << to), to) != x}
    if any(lost[flag] for flag in flags):
        return None
    return {"zext": a, "sext": x, "trunc": a, "ctpop": a.bit_count()}[name]


class Instruction:
    """One line of a function. It is a KeyError to run one that is not modelled."""

    def __init__(self, line: str) -> None:
        self.result, _, text = line.strip().rpartition(" = ")
        bounds = re.search(r"range\(i\d+ (\S+), (\S+)\) ", text)
        self.range = (int(bounds[1]), int(bounds[2])) if bounds else None
        text = re.sub(r"call .*@llvm\.([a-z.]+)\.i\d+\((.*)\)", r"\1 \2", text)
        text, _, to = text.partition(" to i")
        self.flags: list[str] = []
        self.operands: list[tuple[str, int]] = []
        self.name, *words = text.replace(",", "").split()
        width = 0
        for word in words:
            if re.fullmatch(r"i\d+", word):
                width = int(word[1:])
            elif width:
                self.operands.append((word, width))
            else:
                self.flags.append(word)
        self.width = self.operands[self.name == "select"][1]
        self.to = int(to) if to else 1 if self.name == "icmp" else self.width

    def compute(self, words: Sequence[int | None]) -> int | None:
        known = [word for word in words if word is not None]
        if self.name == "select":
            word = None if words[0] is None else words[2 - words[0]]
        elif self.name[1:] in ("div", "rem"):
            word = divide(self.name, self.flags, self.width, *words)
        elif len(known) < len(words):
            word = None
        elif len(known) == 1:
            word = unary(self.name, self.flags, self.width, self.to, *known)
        else:
            word = binary(self.name, self.flags, self.width, *known)
        if word is None:
            return None
        size = 1 << self.to
        if self.range and (word - self.range[0]) % size >= (self.range[1] - self.range[0]) % size:
            return None
        return word % size


def value(word: str, width: int, names: dict[str, Value]) -> Value:
    if word.startswith("%"):
        return names[word]
    if word in ("poison", "undef"):
        return POISON if word == "poison" else frozenset(range(1 << width))
    return frozenset([int({"true": "1", "false": "0"}.get(word, word)) % (1 << width)])


def outcomes(code: Sequence[Instruction], names: dict[str, Value]) -> Iterator[Value | None]:
    """What is returned, for each way to freeze; None if that is undefined."""
    for position, own in enumerate(code):
        operands = [value(word, width, names) for word, width in own.operands]
        if own.name == "ret":
            yield operands[0]
        elif own.name == "freeze":
            for word in range(1 << own.width) if None in operands[0] else operands[0]:
                yield from outcomes(code[position + 1 :], {**names, own.result: frozenset([word])})
            return
        else:
            try:
                names[own.result] = frozenset(map(own.compute, itertools.product(*operands)))
            except UndefinedError:
                yield None
                return


def start_states(header: str) -> Iterator[tuple[tuple[str, Value], ...]]:
    """Every word, poison and undef for each parameter; then any two words for one at a time."""
    whole, partly = [], []
    for width, strict, name in re.findall(r"i(\d+)( noundef)? (%\w+)", header):
        numbers = range(1 << int(width))
        words = [*map(str, numbers), *([] if strict else ["poison", "undef"])]
        whole.append([(name, value(word, int(width), {})) for word in words])
        pairs = [] if strict else itertools.combinations(numbers, 2)
        partly.append([(name, Value(pair)) for pair in pairs])
    yield from itertools.product(*whole)
    for at, own in enumerate(partly):
        yield from itertools.product(*whole[:at], own, *whole[at + 1 :])


def refines(before: str, after: str) -> bool:
    """Of two functions with the same parameters."""
    old, new = ([Instruction(line) for line in own.split("\n")[1:-2]] for own in (before, after))
    for inputs in start_states(before.split("\n")[0]):
        allowed = set(outcomes(old, dict(inputs)))
        for seen in [] if None in allowed else outcomes(new, dict(inputs)):
            if seen is None or not any(own and (None in own or seen <= own) for own in allowed):
                return False
    return True
