"""Random C programs of loops over arrays. Each function's effect is printed on a line of its own."""

from random import Random

ELEMENTS = ["long", "int", "short", "unsigned char", "unsigned"]
COUNTERS = ["int", "long", "unsigned", "unsigned long"]
HEAD = """int printf(const char *, ...);
static union { long align; unsigned char bytes[4096]; } arrays[3];
static void fill(unsigned long seed) {
    for (int n = 0; n < 3 * 4096; n++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        arrays[n % 3].bytes[n / 3] = seed >> 60 < 6 ? 0 : seed >> 40;
    }
}
static unsigned long digest(unsigned long all) {
    for (int n = 0; n < 3 * 4096; n++) all = all * 1000003 + arrays[n % 3].bytes[n / 3];
    return all;
}
"""
# The programs wrap on overflow, and read one array as several types.
FLAGS = ["-fwrapv", "-fno-strict-aliasing"]


def value(rng: Random, counters: str) -> str:
    counter, factor = rng.choice(counters), rng.choice([2, 3, 4, 7, 8, 10, 24, 100, 1000, "x"])
    return rng.choice(
        [
            f"{counter} * {factor} + x",
            f"{counter} * {factor}",
            f"({counter} << {rng.randint(1, 5)}) - x",
            f"({counter} + {rng.randint(1, 9)}) * {factor}",
            f"{element(rng, counters)} {rng.choice('+-*^&')} {element(rng, counters)}",
            f"{element(rng, counters)} + r",
            f"(short)r >> {rng.randint(1, 9)}",
        ]
    )


def element(rng: Random, counters: str) -> str:
    counter = rng.choice(counters)
    index = rng.choice([counter] * 3 + [f"{counter} * 3", f"{counter} + 1", f"n - {counter}"])
    return f"{rng.choice('abc')}[{index}]"


def statement(rng: Random, counters: str, element_type: str) -> str:
    shared, place = value(rng, counters), element(rng, counters)
    forms = [
        f"{place} = {shared};",
        f"r {rng.choice('+^-')}= {shared};",
        f"r = r * 3 + {shared};",
        f"r ^= {shared}; {place} = {shared};",
        f"if ({element(rng, counters)} > x) {place} = {shared};",
        f"if ({place} == x) {rng.choice(['break', 'continue', 'return r'])};",
        f"r += mix({shared});",
        f"switch ({place} & 7) {{ case 0: r++; case 1: r *= 5; break; case 2: r -= x; break; "
        + f"case 3: r ^= 9; break; case 5: r = ({element_type})r; break; case 6: r += n; }}",
    ]
    if len(counters) == 1 and rng.random() < 0.15:
        return loop(rng, "ij", element_type)
    return rng.choices(forms, [4, 4, 2, 4, 2, 2, 1, 1])[0]


def loop(rng: Random, counters: str, element_type: str) -> str:
    name, step = counters[-1], rng.choice([1, 1, 1, 2, 3])
    head = rng.choice(
        [
            f"{rng.choice(COUNTERS)} {name} = 0; {name} < n; {name} += {step}",
            f"{rng.choice(COUNTERS[:2])} {name} = n; {name} > 0; {name} -= {step}",
        ]
    )
    body = " ".join(statement(rng, counters, element_type) for _ in range(rng.randint(1, 3)))
    return f"for ({head}) {{ {body} }}"


def program(rng: Random, count: int) -> str:
    """One with `count` functions."""
    functions, calls = [], []
    for number in range(count):
        kind = rng.choice(ELEMENTS)
        parameters = f"{kind} *a, {kind} *b, {kind} *c, {rng.choice(COUNTERS[:2])} n, long x"
        body = f"long r = 0; {loop(rng, 'i', kind)} return r;"
        functions.append(f"__attribute__((noinline)) long f{number}({parameters}) {{ {body} }}")
        calls.append(f"(long (*)())f{number}")
    return f"""{HEAD}
__attribute__((noinline)) static long mix(long x) {{ return x ^ x >> 3; }}
{chr(10).join(functions)}
long (*all[])() = {{ {", ".join(calls)} }};
int main(void) {{
    static const long counts[] = {{0, 1, 7, 30}}, values[] = {{5, 0, -3, 1L << 33}};
    for (int f = 0; f < {count}; f++) {{
        unsigned long r = 0;
        fill(f);
        for (int n = 0; n < 4; n++)
            r = r * 31 + all[f](arrays, arrays + 1, arrays + 1 + n % 2, counts[n], values[(n + f) % 4]);
        printf("f%d %lx\\n", f, digest(r));
    }}
}}
"""
