"""Random straight-line functions of LLVM IR, made to give InstCombine something to do."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

WIDTHS = (8, 8, 16, 32, 32, 32, 64, 64, 5, 24)
WRAPS = ["", "", "", "nsw", "nuw", "nuw nsw"]
EXACT = ["", "", "", "exact"]
# Each operator with its flags, and how often it is drawn.
BINARY = {
    "add": (WRAPS, 5),
    "sub": (WRAPS, 4),
    "mul": (WRAPS, 2),
    "and": ([""], 4),
    "or": (["", "", "", "disjoint"], 4),
    "xor": ([""], 4),
    "shl": (WRAPS, 3),
    "lshr": (EXACT, 2),
    "ashr": (EXACT, 2),
    "udiv": (EXACT, 0.6),
    "sdiv": (EXACT, 0.6),
    "urem": ([""], 0.6),
    "srem": ([""], 0.6),
}
PREDICATES = ["eq", "ne", "ult", "ugt", "ule", "uge", "slt", "sgt", "sle", "sge"]
INTRINSICS = ["umin", "umax", "smin", "smax", "abs", "ctlz", "cttz", "ctpop"]


@dataclass
class Function:
    """One function, as it is being drawn."""

    name: str
    rng: random.Random
    widths: Sequence[int]
    parameters: list[tuple[str, int, bool]] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    values: list[tuple[str, int]] = field(default_factory=list)
    unused: list[tuple[str, int]] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.values[-1][1]

    @property
    def text(self) -> str:
        head = ", ".join(f"i{w}{' noundef' * strict} {name}" for name, w, strict in self.parameters)
        body = "".join(f"  {line}\n" for line in self.lines)
        end = f"  ret i{self.width} {self.values[-1][0]}\n"
        return f"define i{self.width} @{self.name}({head}) {{\n{body}{end}}}\n"

    def constant(self, width: int) -> int:
        rng, bit = self.rng, self.rng.randrange(width)
        word = rng.choice(
            [rng.randint(-4, 9), rng.randint(1, 40), 1 << bit, (2 << bit) - 1, -(1 << bit), -1]
        )
        return (word + (1 << width - 1)) % (1 << width) - (1 << width - 1)

    def value(self, width: int) -> str:
        """Mostly one that nothing uses yet, so that little of the function is dead."""
        fresh = [value for value in self.unused if value[1] == width]
        if fresh and self.rng.random() < 0.8:
            self.unused.remove(fresh[-1])
            return fresh[-1][0]
        known = [name for name, own in self.values if own == width]
        return self.rng.choice(known) if known else str(self.constant(width))

    def operand(self, width: int) -> str:
        draw = self.rng.random()
        if draw < 0.01:
            return self.rng.choice(["undef", "poison"])
        return str(self.constant(width)) if draw < 0.45 else self.value(width)

    def define(self, width: int, text: str) -> None:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {' '.join(text.split())}")
        self.values.append((name, width))
        self.unused.append((name, width))

    def binary(self, width: int) -> None:
        rng = self.rng
        (name,) = rng.choices(list(BINARY), [weight for _, weight in BINARY.values()])
        a, b = self.value(width), self.operand(width)
        if name in ("shl", "lshr", "ashr") and rng.random() < 0.8:
            b = str(rng.randrange(width))
        elif rng.random() < 0.15:
            a, b = b, a
        self.define(width, f"{name} {rng.choice(BINARY[name][0])} i{width} {a}, {b}")

    def compare(self, width: int) -> None:
        a, b = self.value(width), self.operand(width)
        self.define(1, f"icmp {self.rng.choice(PREDICATES)} i{width} {a}, {b}")

    def select(self, width: int) -> None:
        if not any(own == 1 for _, own in self.unused):
            self.compare(width)
        test, a, b = self.value(1), self.operand(width), self.operand(width)
        self.define(width, f"select i1 {test}, i{width} {a}, i{width} {b}")

    def cast(self, width: int) -> None:
        to = self.rng.choice([own for own in self.widths if own != width])
        names = ["zext", "zext", "zext nneg", "sext", "sext"]
        if to < width:
            names = ["trunc", "trunc", "trunc", "trunc nuw", "trunc nsw"]
        self.define(to, f"{self.rng.choice(names)} i{width} {self.value(width)} to i{to}")

    def intrinsic(self, width: int) -> None:
        name, kind = self.rng.choice(INTRINSICS), f"i{width}"
        arguments = [f"{kind} {self.value(width)}"]
        if name[1:] in ("min", "max"):
            arguments.append(f"{kind} {self.operand(width)}")
        elif name != "ctpop":
            arguments.append(f"i1 {self.rng.choice(['true', 'false'])}")
        self.define(width, f"call {kind} @llvm.{name}.{kind}({', '.join(arguments)})")

    def freeze(self, width: int) -> None:
        self.define(width, f"freeze i{width} {self.value(width)}")


def draw(seed: int, widths: Sequence[int] = WIDTHS) -> Function:
    """Two to twelve instructions over one to three parameters, half of which may be undef."""
    rng = random.Random(seed)
    function, width = Function(f"f{seed}", rng, widths), rng.choice(widths)
    for number in range(rng.randint(1, 3)):
        function.parameters.append((f"%x{number}", width, rng.random() < 0.5))
        function.values.append((f"%x{number}", width))
    function.unused = function.values[:]
    kinds = {
        function.binary: 14,
        function.compare: 1.5,
        function.select: 1.5,
        function.cast: 1.5,
        function.intrinsic: 1.5,
        function.freeze: 0.6,
    }
    length = rng.randint(2, 11)
    while len(function.lines) < length:
        (kind,) = rng.choices(list(kinds), list(kinds.values()))
        kind(function.width if function.width > 1 or rng.random() < 0.3 else width)
    return function
