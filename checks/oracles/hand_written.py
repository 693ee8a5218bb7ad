"""Random RV64 assembly in the style that people write, with no regard for the calling convention.

A driver in another file calls each function from several states, and prints a digest of the
registers and of memory. `s0` points to that memory, and only `ra` ever keeps an address of code.
"""

from collections.abc import Sequence
from random import Random

# What the functions may change. `t6` holds addresses of code for a moment.
TEMPORARIES = ["a0", "a1", "a2", "a3", "a4", "a5", "a7", "t0", "t2", "t3"]
SAVED = ["s1", "s11"]
MACROS = """.macro bump reg, by
    addi \\reg, \\reg, \\by
.endm
.macro goto_case n
    j .Lcase\\n
.endm
.set STEP, 3
"""


class Writer:
    """Writes the functions of one file."""

    def __init__(self, rng: Random, registers: Sequence[str]) -> None:
        self.rng, self.registers = rng, registers
        self.labels = 0
        self.helpers: list[str] = []

    def label(self) -> str:
        self.labels += 1
        return f"{self.rng.choice(['.L', '.L', 'spot'])}{self.labels}"

    def idiom(self, free: Sequence[str]) -> str:
        rng = self.rng
        d, t = rng.choice(free), rng.choice(free)
        a, b = rng.choice([d, *self.registers]), rng.choice(self.registers)
        small, slot = rng.choice([0, 1, -1, 8, 31, 255, -16]), 8 * rng.randrange(8)
        shift = rng.choice([32, 48, 56])
        return rng.choice(
            [
                f"{rng.choice(['add', 'sub', 'and', 'or', 'xor', 'mul', 'addw', 'sltu'])} {d}, {a}, {b}",
                f"{rng.choice(['addi', 'addiw', 'andi', 'xori'])} {d}, {a}, {small}",
                f"li {t}, {small}; {rng.choice(['add', 'and', 'mul', 'subw'])} {d}, {a}, {t}",
                f"mv {t}, {a}\n\tadd {d}, {t}, {b}",
                f"slli {d}, {a}, {shift}\n\t{rng.choice(['srli', 'srai'])} {d}, {d}, {shift}",
                f"addi {d}, {a}, 5\n\taddi {d}, {d}, {small}",
                f"sext.w {d}, {a}",
                f"li {d}, 0  # wipe it",
                f"LI {d}, {small} // was: li {t}, 1; li {d}, 2",
                f"{rng.choice(['ld', 'lw', 'lbu'])} {d}, {slot}(s0)",
                f"{rng.choice(['sd', 'sw', 'sh'])} {a}, {slot}(s0) /* keep it */",
                f"addi {t}, s0, {slot}; sd {a}, 0({t}); ld {d}, {slot}(s0); li {t}, 1",
                f"bump {d}, {small}" if rng.random() < 0.2 else f"not {d}, {a}; not {d}, {d}",
                f"addi {d}, {a}, STEP" if rng.random() < 0.2 else f"xor {d}, {a}, {a}",
            ]
        )

    def straight(self, free: Sequence[str], most: int = 4) -> str:
        return "\n\t".join(self.idiom(free) for _ in range(self.rng.randint(1, most)))

    def loop(self, free: Sequence[str]) -> str:
        """A multiple of the counter, whose temporary may be read again."""
        rng = self.rng
        counter, limit, temporary, multiple, total, *rest = rng.sample(list(free), len(free))
        top, back = rng.choice([("1", "1b"), (self.label(),) * 2])
        product = rng.choice(
            [
                f"slli {temporary}, {counter}, 3; add {multiple}, {temporary}, {limit}",
                f"li {temporary}, 11; mul {multiple}, {counter}, {temporary}",
                f"mul {multiple}, {counter}, {rest[0]}",
            ]
        )
        again = rng.choice(
            ["", "", f"xor {total}, {total}, {temporary}", self.straight(rest[1:], 2)]
        )
        ending = rng.choice(["", f"li {temporary}, 0", f"li {temporary}, 0; li {multiple}, 0"])
        return f"""li {counter}, 0; li {limit}, {rng.randint(1, 6)}
{top}:\t{product}
\tadd {total}, {total}, {multiple}
\t{again}
\taddi {counter}, {counter}, 1
\tbne {counter}, {limit}, {back}
\t{ending}"""

    def part(self, is_wild: bool) -> str:
        rng, free = self.rng, self.registers
        a, b, one, two, end = rng.choice(free), rng.choice(free), *(self.label() for _ in "123")
        steps = f".option push; .option norelax\n{one}:\taddi {a}, {a}, 100; addi {a}, {a}, 200\n\taddi {a}, {a}, 300; addi {a}, {a}, 400\n\t.option pop"
        if is_wild:
            self.helpers.append(f"{two}:\taddi ra, ra, 4; ret" if rng.random() < 0.2 else "")
            return rng.choice(
                [
                    f"andi t6, {b}, 12; la t5, {one}; add t6, t6, t5; jr t6\n{steps}\n\tli t5, 0; li t6, 0",
                    f"goto_case {self.labels}\n\tli {a}, 7\n.Lcase{self.labels}:",
                    f"call {two}\n{steps}" if self.helpers[-1] else f"j 4+{one}\n{steps}",
                ]
            )
        kind = rng.choices(range(8), [20, 10, 10, 10, 3, 1, 1, 1])[0]
        if kind == 2:
            self.helpers.append(f"{one}:\t{self.straight(free)}\n\tret")
        table = f".section .rodata; .balign 8\n{end}_table: .dword {one}, {two}\n\t.text"
        return [
            self.straight(free),
            self.loop(free),
            f"{rng.choice(['jal', 'call'])} {one}\n\tadd a0, a0, {a}",
            f"{rng.choice(['beq', 'bltu', 'bge'])} {a}, {b}, 2f\n\t{self.straight(free)}\n2:",
            f"andi t6, {a}, 8; lla t5, {end}_table; add t6, t6, t5; ld t6, 0(t6); jr t6\n\t{table}\n"
            + f"{one}:\t{self.straight(free)}\n{two}:\tli t5, 0; li t6, 0",
            f"j {one}+4\n{steps}",
            f"\n#  if{rng.choice(['', 'n'])}def __riscv\n\tli {a}, 1\n#  else\n\tli {a}, 2\n#  endif",
            f"# synth: off\n\t{self.straight(free)}\n\t# synth: on",
        ][kind]

    def function(self, name: str, is_wild: bool) -> str:
        parts = [self.part(False) for _ in range(self.rng.randint(2, 5))]
        parts.insert(self.rng.randrange(len(parts)), self.part(True) if is_wild else "")
        body = "\n\t".join(parts)
        if self.helpers:
            body = f"addi sp, sp, -16; sd ra, 8(sp)\n\t{body}\n\tld ra, 8(sp); addi sp, sp, 16"
        helpers, self.helpers = "\n".join(self.helpers), []
        declared = f"\t.type {name}, @function\n" * (self.rng.random() < 0.7)
        return f"\t.globl {name}\n{declared}{name}:\n\t{body}\n\tret\n{helpers}\n"


def program(rng: Random, count: int, keeps_convention: bool) -> tuple[str, str]:
    """A file of `count` functions, and its driver.

    Functions that keep the convention change no saved register, and only their results are printed.
    Their helpers still take and give values anywhere. In one file of ten, some function computes
    an address of code.
    """
    writer = Writer(rng, TEMPORARIES if keeps_convention else TEMPORARIES + SAVED)
    wild = rng.randrange(10 * count)
    functions = "".join(writer.function(f"f{n}", n == wild) for n in range(count))
    every = [*TEMPORARIES, *SAVED, "a6", "t1", "t4", "t5", "t6"]
    seen = ["a0", "a1", *SAVED] if keeps_convention else every
    loads = "\n".join(f"ld {name}, {64 + 8 * at}(s0)" for at, name in enumerate(every))
    stores = "\n".join(f"sd {name}, {64 + 8 * every.index(name)}(s0)" for name in seen)
    driver = f"""
void run(void (*)(void), unsigned long *);
int printf(const char *, ...);
void {", ".join(f"f{n}(void)" for n in range(count))};
void (*all[])(void) = {{ {", ".join(f"f{n}" for n in range(count))} }};
__asm__(R"(
.pushsection .text
run: addi sp, sp, -48; sd ra, 0(sp); sd s0, 8(sp); sd s1, 16(sp); sd s11, 24(sp)
mv ra, a0; mv s0, a1
{loads}
jalr ra
{stores}
ld ra, 0(sp); ld s0, 8(sp); ld s1, 16(sp); ld s11, 24(sp); addi sp, sp, 48; ret
.popsection
)");
int main(void) {{
    /* Above the program, whose size will change. */
    unsigned long *state = (unsigned long *)0x40000000, seed = 1;
    extern void *mmap(void *, long, int, int, int, long);
    mmap(state, 4096, 3, 0x32, -1, 0);
    for (int f = 0; f < {count}; f++) {{
        unsigned long digest = 0;
        for (int trial = 0; trial < 8; trial++) {{
            for (int n = 0; n < 32; n++) {{
                seed = seed * 6364136223846793005 + 1442695040888963407;
                state[n] = seed >> 62 ? (long)(seed * seed) >> (seed >> 40 & 56) : 0;
            }}
            run(all[f], state);
            for (int n = 0; n < 32; n++) digest = (digest ^ digest >> 29) * 1000003 + state[n];
        }}
        printf("f%d %lx\\n", f, digest);
    }}
}}
"""
    return f"{MACROS}\t.text\n{functions}", driver
