"""Random straight-line code of any length, for each bundled machine."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# A step, and a longer way to write it. {d} is the new value of {a}; {t} and {u} are temporaries.
Spellings = Sequence[tuple[str, str]]

RISC: Spellings = [
    ("add {d}, {a}, {b}", "and {t}, {a}, {b}; or {u}, {a}, {b}; add {d}, {t}, {u}"),
    ("sub {d}, {a}, {b}", "not {t}, {a}; add {u}, {t}, {b}; not {d}, {u}"),
    ("xor {d}, {a}, {b}", "or {t}, {a}, {b}; and {u}, {a}, {b}; sub {d}, {t}, {u}"),
    ("mul {t}, {a}, {b}; xor {d}, {a}, {t}", "mul {u}, {b}, {a}; xor {d}, {u}, {a}"),
    ("shr {t}, {b}, {n}; xor {d}, {a}, {t}", "li {u}, {n}; shr {t}, {b}, {u}; xor {d}, {t}, {a}"),
    ("shl {t}, {b}, 2; add {d}, {a}, {t}", "mul {t}, {b}, 4; add {d}, {a}, {t}"),
    ("add {d}, {a}, {n}", "li {t}, -{n}; sub {d}, {a}, {t}"),
    ("ld {d}, [{p}+{o}]", "add {t}, {p}, {o}; ld {d}, [{t}]"),
    ("st {a}, [{p}+{o}]", "push {a}; pop {t}; st {t}, [{p}+{o}]"),
]
RISCV: Spellings = [
    *RISC[:4],
    ("rori {d}, {a}, {n}", "srli {t}, {a}, {n}; slli {u}, {a}, {m}; or {d}, {t}, {u}"),
    ("sh2add {d}, {a}, {b}", "li {t}, 4; mul {t}, {t}, {a}; add {d}, {t}, {b}"),
    ("addi {d}, {a}, {n}", "li {t}, -{n}; sub {d}, {a}, {t}"),
    ("maxu {d}, {a}, {b}", "minu {t}, {a}, {b}; xor {t}, {t}, {a}; xor {d}, {t}, {b}"),
    (
        "sltu {t}, {a}, {b}; add {d}, {d}, {t}",
        "sub {t}, {a}, {b}; sltu {t}, {a}, {t}; add {d}, {d}, {t}",
    ),
    (
        "lw {d}, {o}({p})",
        "lhu {t}, {o}({p}); lh {u}, {h}({p}); slli {u}, {u}, 16; or {d}, {t}, {u}",
    ),
    ("sw {a}, {o}({p})", "srli {t}, {a}, 16; sh {t}, {h}({p}); sh {a}, {o}({p})"),
]
STACK: Spellings = [
    ("LOV {a}; LOV {b}; ADD; STV {d}", "LOV {b}; LOC 1; MUL; LOV {a}; ADD; STV {d}"),
    ("LOV {a}; LOV {b}; MUL; STV {d}", "LOV {b}; LOV {a}; MUL; LOC 0; ADD; STV {d}"),
    ("LOV {b}; LOC 1; SHL; LOV {a}; SUB; STV {d}", "LOV {b}; LOV {b}; ADD; LOV {a}; SUB; STV {d}"),
    ("LOV {b}; LOC 2; SHR; LOV {a}; ADD; STV {d}", "LOV {b}; LOC 4; DIV; LOV {a}; ADD; STV {d}"),
    ("LOV {a}; LOC {n}; ADD; STV {d}", "LOV {a}; LOC {m}; SUB; LOC 16; ADD; STV {d}"),
    ("INV {d}", "LOV {a}; LOC 1; ADD; STV {d}"),
]
LLVM: Spellings = [
    *RISC[:1],
    ("sub {d}, {a}, {b}", "xor {t}, {a}, -1; add {u}, {t}, {b}; xor {d}, {u}, -1"),
    *RISC[2:4],
    (
        "lshr {t}, {b}, {n}; xor {d}, {a}, {t}",
        "add {u}, {b}, 0; lshr {t}, {u}, {n}; xor {d}, {t}, {a}",
    ),
    ("shl {t}, {b}, 2; add {d}, {a}, {t}", "mul {t}, {b}, 4; add {d}, {a}, {t}"),
    ("add {d}, {a}, {n}", "sub {t}, {a}, {m}; add {d}, {t}, 32"),
]


@dataclass(frozen=True)
class Dialect:
    """How to write code for one machine."""

    isa: str
    width: int
    spellings: Spellings
    # One operation on {a}, for fragments that are short enough to search.
    operations: Sequence[str]
    variables: Sequence[str]
    temporaries: Sequence[str] = ("t0", "t1")
    pointers: Sequence[str] = ("s0", "s1")

    @property
    def is_ssa(self) -> bool:
        return self.isa == "llvm"

    @property
    def live_out(self) -> str:
        return "" if self.isa in ("stack", "llvm") else ",".join(self.variables)

    def operands(self, rng: random.Random) -> dict[str, object]:
        (a, b), (t, u) = rng.sample(self.variables, 2), self.temporaries
        n, o, p = rng.randrange(1, self.width), 4 * rng.randrange(16), rng.choice(self.pointers)
        names = {"d": a, "a": a, "b": b, "t": t, "u": u, "p": p}
        return {**names, "n": n, "m": self.width - n, "o": o, "h": o + 2}

    def pair(self, length: int, share: float, rng: random.Random) -> tuple[str, str]:
        """Code of `length` instructions, and a copy with `share` of its steps written longer."""
        steps: list[list[str]] = []
        while length > 0:
            operands = self.operands(rng)
            steps.append([form.format_map(operands) for form in rng.choice(self.spellings)])
            length -= steps[-1][0].count(";") + 1
        changed = set(rng.sample(range(len(steps)), max(1, round(share * len(steps)))))
        before = [plain for plain, _ in steps]
        after = [forms[n in changed] for n, forms in enumerate(steps)]
        return self.whole(before), self.whole(after)

    def fragment(self, rng: random.Random) -> tuple[str, str]:
        """A few operations on one value, and the place that is live after them."""
        target = self.variables[0]
        chosen = rng.choices(self.operations, k=2 if self.isa == "stack" else 3)
        others = ({**self.operands(rng), "b": rng.choice(self.variables[1:3])} for _ in chosen)
        steps = [own.format_map({**more, "a": target}) for own, more in zip(chosen, others)]
        if self.is_ssa:
            return "; ".join(self.in_ssa(steps, {})), ""
        return "; ".join(steps), self.live_out and target

    def whole(self, steps: list[str]) -> str:
        if not self.is_ssa:
            return "; ".join(steps)
        first, *rest = self.variables
        names: dict[str, str] = {}
        lines = list(self.in_ssa([*steps, *(f"xor {first}, {first}, {x}" for x in rest)], names))
        parameters = ", ".join(f"i32 noundef %{name}" for name in self.variables)
        body = "".join(f"  {line}\n" for line in [*lines, f"ret i32 {names[first]}"])
        return f"define i32 @f({parameters}) {{\n{body}}}\n"

    def in_ssa(self, steps: list[str], names: dict[str, str]) -> Iterator[str]:
        """Three-address code as LLVM IR. `names` gets the last value of each variable."""
        for number, line in enumerate("; ".join(steps).split("; ")):
            operator, result, *reads = re.split(r",? ", line)
            operands = [names.get(x, f"%{x}") if x[0].isalpha() else x for x in reads]
            names[result] = f"%v{number}"
            yield f"%v{number} = {operator} i32 {', '.join(operands)}"


def operations(registers: str, immediates: str) -> list[str]:
    forms = [f"{name} {{a}}, {{a}}, {{b}}" for name in registers.split()]
    return forms + [f"{name} {{a}}, {{a}}, {{n}}" for name in immediates.split()]


def riscv(isa: str) -> Dialect:
    alu = operations("add sub and or xor", "addi andi xori slli srli")
    return Dialect(isa, int(isa[2:4]), RISCV, alu, [f"a{n}" for n in range(8)])


DIALECTS = [
    Dialect(
        "risc",
        32,
        RISC,
        operations("add sub and or xor", "add and xor shl shr"),
        [f"r{n}" for n in range(8)],
        ("r8", "r9"),
        ("r10", "r11"),
    ),
    Dialect(
        "stack",
        16,
        STACK,
        ["DUP 2; ADD", *(f"LOC {{n}}; {name}" for name in ("ADD", "SUB", "SHL", "SHR"))],
        "abcdefgh",
    ),
    riscv("rv32im_zba_zbb"),
    riscv("rv64gc_zba_zbb_zbs_zicond"),
    Dialect("llvm", 32, LLVM, operations("add sub and or xor", "add and xor shl lshr"), "abcdefgh"),
]
