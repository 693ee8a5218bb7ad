"""Holds the llvm machine to lli, to InstCombine, to an independent model and to LLVM's verifier."""

import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))

from llvm_functions import Function, draw
from llvm_programs import runs_alike
from llvm_reference import refines
from llvm_validation import check, instcombine, validate

HOLDS = ("equivalent", "refines")
MUTATIONS = [
    (r" (nsw|nuw|exact|disjoint|nneg)", ""),
    (r"= (add|sub|mul|shl|trunc) i", r"= \1 nsw i"),
    (r"= (add|sub|mul|shl|trunc) i", r"= \1 nuw i"),
    (r"= (lshr|ashr|udiv|sdiv) i", r"= \1 exact i"),
    (r"= freeze (i\d+ \S+)", r"= or \1, 0"),
    (r"= \w+ (i\d+ [%\w]+), \S+\n", r"= freeze \1\n"),
    (r"= \w+ (i\d+) (%\w+), \S+\n", r"= and \1 \2, \2\n"),
    (r"(i\d+) (%\w+), (%\w+)\n", r"\1 \3, \2\n"),
    (r", -?\d+\n", ", undef\n"),
    (r"undef\n", "1\n"),
]


def verdicts(pairs: list[tuple[str, str]]) -> list[str]:
    return [own.verdict for own in check([f"p{n}" for n in range(len(pairs))], pairs, 10)]


def agrees_with_lli(count: int) -> bool:
    """What lli computes must be a result that synth allows, and mostly the only one."""

    def closed(function: Function, lines: list[str]) -> str:
        return f"define i{function.width} @f() {{\n" + "\n".join(lines) + "\n}\n"

    calls = []
    for function in map(draw, range(count)):
        words = [(name, width, function.constant(width)) for name, width, _ in function.parameters]
        bound = [f"{name} = add i{width} {word}, 0" for name, width, word in words]
        text = closed(function, bound + function.text.split("\n")[1:-2])
        calls.append((function, ", ".join(f"i{width} {word}" for _, width, word in words), text))
    undefined = verdicts([(text, closed(function, ["unreachable"])) for function, _, text in calls])
    calls = [call for call, verdict in zip(calls, undefined, strict=True) if verdict not in HOLDS]
    module = ['@format = constant [5 x i8] c"%lu\\0A\\00"', "declare i32 @printf(ptr, ...)"]
    module += [function.text for function, _, _ in calls] + ["define i32 @main() {"]
    for n, (function, arguments, _) in enumerate(calls):
        cast, kind = "zext" if function.width < 64 else "bitcast", f"i{function.width}"
        module += [
            f"%r{n} = call {kind} @{function.name}({arguments})",
            f"%w{n} = {cast} {kind} %r{n} to i64",
            f"call i32 (ptr, ...) @printf(ptr @format, i64 %w{n})",
        ]
    text = "\n".join([*module, "ret i32 0", "}"])
    done = subprocess.run(["lli-19", "-O0"], input=text, capture_output=True, text=True, check=True)
    pairs = [
        (text, closed(function, [f"ret i{function.width} {int(word) % (1 << function.width)}"]))
        for (function, _, text), word in zip(calls, done.stdout.split(), strict=True)
    ]
    counts = Counter(verdicts(pairs))
    print(f"lli: {len(pairs)} runs, {dict(counts)}")
    return set(counts) <= set(HOLDS) and counts["equivalent"] > len(pairs) / 2


def agrees_with_the_model(count: int) -> bool:
    """On a few bits: functions, their mutants and what InstCombine makes of them, both ways."""
    rng, originals = random.Random(1), [draw(seed, (2, 3)).text for seed in range(count)]
    pairs = []
    for original, combined in zip(originals, instcombine(originals), strict=True):
        mutant = rng.choice([original, combined])
        for old, new in rng.sample(MUTATIONS, 3):
            mutant = re.sub(old, new, mutant, count=1)
        pairs += [(original, mutant), (mutant, original), (combined, original)]
    modelled = r"@llvm\.(fsh|.add|.sub|bitreverse|assume)|store "
    pairs = [pair for pair in pairs if not re.search(modelled, "".join(pair))]
    answers = verdicts(pairs)
    wrong = [
        (*pair, answer)
        for pair, answer in zip(pairs, answers, strict=True)
        if answer not in (HOLDS if refines(*pair) else ["different"])
        # The one gap that docs/llvm.md states: a frozen word must serve every read of undef.
        and not (answer == "unknown" and "freeze" in pair[0])
    ]
    for case in wrong[:5]:
        print(*case)
    print(f"model: {dict(Counter(answers))}, {len(wrong)} wrong")
    return not wrong and answers.count("unknown") <= len(answers) / 200


def without_undef(function: str) -> str:
    header, body = function.split("\n", 1)
    return re.sub(r"(i\d+) %", r"\1 noundef %", header) + "\n" + body


def validates_instcombine(count: int) -> bool:
    """InstCombine overlooks that an input may be partly undef, so its faults must go with those."""
    results = validate(range(count), timeout=1)
    refuted = [(own.before, own.after) for own in results if own.verdict == "different"]
    strict = [(without_undef(before), without_undef(after)) for before, after in refuted]
    counts = Counter([own.verdict for own in results if own.verdict != "different"])
    counts.update(verdicts(strict))
    print(f"instcombine: {dict(counts)}; {len(refuted)} of them only if no input is undef")
    return set(counts) <= {*HOLDS, "unknown"} and counts["unknown"] < count / 20


if __name__ == "__main__":
    scale = int(sys.argv[1]) if sys.argv[1:] else 1
    results = [
        agrees_with_lli(500 * scale),
        agrees_with_the_model(100 * scale),
        validates_instcombine(200),
        runs_alike("bzip2", ["-O0"], []),
    ]
    sys.exit(not all(results))
