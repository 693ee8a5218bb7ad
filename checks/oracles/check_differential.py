"""`synth check` agrees with `--sat-only` and with Bitwuzla on generated pairs.

A pair is random code against the same code with some steps written another way. Many are then
corrupted a little, or made to differ at one value of a register. Bitwuzla is given the question
by bench/reference.py, which shares nothing with the product.
"""

import argparse
import csv
import io
import random
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))

from fresh_pairs import near_miss
from peers import bitwuzla
from reference import difference
from verdicts import synth

SECONDS = 0.03
CHUNK = 2000

# Ways to write one step. It reads `a` and `b`, sets `d`, and may use `t` and `u`. `n` is a
# shift count and `m` is the width less `n`; `low` has the low `n` bits set; `c` is a constant.
EITHER_MACHINE = [
    "add d,a,b | and t,a,b; or u,a,b; add d,t,u | xor t,a,b; and u,a,b; add u,u,u; add d,t,u",
    "sub d,a,b | not t,a; add t,t,b; not d,t | neg t,b; add d,t,a",
    "xor d,a,b | or t,a,b; and u,a,b; sub d,t,u",
    "or d,a,b | not t,a; not u,b; and t,t,u; not d,t",
    "li t,c; add d,a,t | li t,c; neg t,t; sub d,a,t",
    "li t,low; and d,a,t | SLLI t,a,m; SRLI d,t,m | SRLI t,a,n; SLLI t,t,n; sub d,a,t",
    "SRAI d,a,n | SRAI t,a,top; xor u,a,t; SRLI u,u,n; xor d,u,t",
    "SLLI t,a,n; SRLI u,a,m; or d,t,u | SLLI t,a,n; SRLI u,a,m; add d,u,t",
    "SLLI t,a,n; SRAI d,t,n | not t,a; SLLI t,t,n; SRAI t,t,n; not d,t",
    "SLLI t,a,n; sub d,t,a | li t,low; mul d,a,t",
    "SRAI t,a,top; and d,t,b | SRLI t,a,top; mul d,t,b",
    "SLL d,a,b | neg t,a; SLL t,t,b; neg d,t",
    "SRL d,a,b | li t,-1; SRL t,t,b; SRA u,a,b; and d,t,u",
]
RISC = [
    "mul d,a,b | not t,a; mul t,t,b; add t,t,b; neg d,t",
    "ld d,[a+c] | li t,c; add t,t,a; ld d,[t]",
    "st b,[a+n] | st a,[a+n]; st b,[a+n]",
    "st b,[a]; mov d,b | st b,[a]; ld d,[a]",
    "mov d,a | push a; pop d",
]
RISCV = [
    "sltu d,a,b | sub t,a,b; sltu d,a,t | maxu t,a,b; xor t,t,a; snez d,t",
    "slt d,a,b | not t,a; not u,b; slt d,u,t",
    "xor t,a,b; seqz d,t | sub t,b,a; seqz d,t",
    "min d,a,b | slt t,a,b; czero.eqz u,a,t; czero.nez t,b,t; or d,t,u",
    "cpop d,a | not t,a; cpop t,t; li u,width; sub d,u,t",
    "ctz d,a | addi t,a,-1; andn t,t,a; cpop d,t",
    "lh d,n(a) | addi t,a,n; lbu u,0(t); lb t,1(t); slli t,t,8; or d,t,u",
    "sh b,n(a) | addi t,a,n; srli u,b,8; sb u,1(t); sb b,0(t)",
    "zext.b t,a; li u,7; divu d,t,u | zext.b t,a; li u,293; mul t,t,u; srli d,t,11",
    "zext.b t,a; li u,c; remu d,t,u | zext.b t,a; li u,c; divu d,t,u; mul d,d,u; sub d,t,d",
]
RV64 = [
    "addw d,a,b | add t,a,b; slli t,t,32; srai d,t,32",
    "add.uw d,a,b | slli t,a,32; srli t,t,32; add d,t,b",
    "srlw d,a,b | zext.w t,a; andi u,b,31; srl t,t,u; sext.w d,t",
]


@dataclass(frozen=True)
class Machine:
    isa: str
    width: int
    share: float

    def pair(self, rng: random.Random) -> tuple[str, str, str]:
        """BEFORE, AFTER and the live registers."""
        is_risc = self.isa == "risc"
        steps = EITHER_MACHINE + (RISC if is_risc else RISCV + RV64 * (self.width == 64))
        live = ["r0", "r1", "r2"] if is_risc else ["a0", "a1", "a2"]
        t, u, flag = ["r3", "r4", "r5"] if is_risc else ["t0", "t1", "t2"]
        shifts = (
            ["shl", "shr", "sar"] * 2 if is_risc else ["sll", "srl", "sra", "slli", "srli", "srai"]
        )
        names: dict[str, object] = dict(zip(["SLL", "SRL", "SRA", "SLLI", "SRLI", "SRAI"], shifts))
        names |= {"t": t, "u": u, "top": self.width - 1, "width": self.width}
        sides: list[list[str]] = [[], []]
        for _ in range(rng.randint(1, 3 if self.width <= 8 else 2)):
            n = rng.randrange(1, self.width)
            names |= {
                "n": n,
                "m": self.width - n,
                "low": (1 << n) - 1,
                "c": rng.getrandbits(min(8, self.width)),
            }
            names |= {"a": names.get("d", live[0]), "b": rng.choice(live), "d": rng.choice(live)}
            for side, form in zip(sides, rng.sample(rng.choice(steps).split(" | "), 2)):
                side += fill(form, names).split("; ")
        before, after = sides
        chance, result = rng.random(), names["d"]
        if chance < 0.4:
            after = near_miss(after, rng)
        elif chance < 0.55:
            value = rng.getrandbits(self.width - 1)
            probe = f"li {t}, {value}; xor {t}, {t}, {rng.choice(live)}; neg {u}, {t}; "
            probe += f"or {t}, {t}, {u}; not {t}, {t}; {names['SRLI']} {flag}, {t}, {names['top']}"
            after = [probe, *after, f"xor {result}, {result}, {flag}"]
        return "; ".join(before), "; ".join(after), rng.choice([str(result), " ".join(live)])


MACHINES = [
    Machine("risc", 4, 0.92),
    Machine("risc", 8, 0.05),
    Machine("risc", 32, 0.005),
    Machine("rv32im_zba_zbb_zicond", 32, 0.015),
    Machine("rv64im_zba_zbb_zicond", 64, 0.01),
]


def fill(form: str, names: dict[str, object]) -> str:
    return re.sub(r"[\w.]+", lambda word: str(names.get(word[0], word[0])), form).replace(",", ", ")


def compare(machine: Machine, count: int, stride: int, rng: random.Random) -> Counter[str]:
    """Counts the verdicts of each checker on new pairs, and prints the pairs on which they clash."""
    pairs = [machine.pair(rng) for _ in range(count)]
    table = io.StringIO()
    csv.writer(table).writerows([("before", "after", "live_out"), *pairs])
    # The reference model compares only the end states.
    command = ["check", "--ignore-accesses", "--batch", "-", "--jobs", "1", "--isa", machine.isa]
    command += [f"--set=W={machine.width}"] * (machine.isa == "risc")
    fast, plain = (
        csv.DictReader(io.StringIO(synth(*command, *options, text=table.getvalue())))
        for options in (["--timeout=2"], ["--sat-only", f"--timeout={SECONDS}"])
    )
    counts = Counter[str]()
    for number, (pair, ours, sat) in enumerate(zip(pairs, fast, plain, strict=True)):
        verdicts = {"synth": ours["verdict"], "--sat-only": sat["verdict"]}
        if number % stride == 0:
            script = difference(machine.isa, *pair, machine.width)
            verdicts["Bitwuzla"] = bitwuzla(script, SECONDS)[0]
        counts.update(f"{checker} {verdict}" for checker, verdict in verdicts.items())
        if set(verdicts.values()) - {"unknown"} not in [{"equivalent"}, {"different"}, set()]:
            counts["clashes"] += 1
            print(f"  {machine}: {pair}: {verdicts} {ours['note']}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stride", type=int, default=1, help="give Bitwuzla one pair in so many")
    args = parser.parse_args()
    rng, failed = random.Random(args.seed), False
    for machine in MACHINES:
        total, counts = max(400, round(args.pairs * machine.share)), Counter[str](clashes=0)
        for done in range(0, total, CHUNK):
            counts.update(compare(machine, min(CHUNK, total - done), args.stride, rng))
        print(f"{machine.isa} at {machine.width} bits, {total} pairs:", flush=True)
        print(" ", ", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
        failed |= (
            counts["clashes"] > 0 or counts["Bitwuzla equivalent"] < total // args.stride // 10
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
