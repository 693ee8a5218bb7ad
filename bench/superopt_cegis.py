"""The baseline of the superoptimizer's benchmark: counterexample-guided synthesis on Bitwuzla.

One query asks for a cheaper program of a given length that is right on the examples so far, with
every opcode, operand and immediate unknown. A second looks for an input on which it is wrong.
Lengths are tried from 1 up. Instructions mean what the reference model says.
"""

from __future__ import annotations

import random
import time
from dataclasses import dataclass
from typing import Any

import bitwuzla as bw
from reference import IMMEDIATE_FORMS, UNARY, RiscV, Script, bv, instructions

SHIFTS = {"sll", "srl", "sra", "ror", "bset", "bclr", "binv", "bext"}
WIDTH = 32
WORD = f"(_ BitVec {WIDTH})"
# The unknowns of one instruction, and their widths.
FIELDS = {"op": 8, "left": 8, "right": 8, "imm": 20}


@dataclass(frozen=True)
class Result:
    cost: int
    optimal: bool
    seconds: float


class OutOfTime(Exception):
    """The limit passed before the solver answered."""


def time_of(op: str) -> int:
    return 20 if op.startswith(("div", "rem")) else 4 if op.startswith("mul") else 1


class Solver:
    """An incremental Bitwuzla that takes SMT-LIB text and stops at a CPU-time deadline."""

    def __init__(self, deadline: float) -> None:
        # The parser does not keep these alive.
        self.terms, self.options = bw.TermManager(), bw.Options()
        self.options.set(bw.Option.PRODUCE_MODELS, True)
        self.parser: Any = bw.Parser(self.terms, self.options)
        self.add("(set-logic QF_BV)")
        self.solver = self.parser.bitwuzla()
        self.solver.configure_terminator(lambda: time.process_time() > deadline)

    def add(self, *lines: str) -> None:
        self.parser.parse("\n".join(lines), True, False)

    def is_satisfiable(self) -> bool:
        answer = str(self.solver.check_sat())
        if answer == "unknown":
            raise OutOfTime
        return answer == "sat"

    def value(self, name: str) -> int:
        return int(self.solver.get_value(self.parser.parse_term(name)).value(10))


class Problem:
    """RV32 register code with one result, and the instructions to replace it with."""

    def __init__(self, code: str, result: str, alphabet: list[str]) -> None:
        script = Script()
        self.machine = RiscV(script, WIDTH)
        for op, args in instructions(code):
            self.machine.step(op, args)
        term = self.machine.get(result)
        self.inputs = sorted(script.declared)
        for line in reversed([line for line in script.lines if line.startswith("(define")]):
            name, _, body = line.removeprefix("(define-fun ")[:-1].partition(f" () {WORD} ")
            term = f"(let (({name} {body})) {term})"
        self.goal = f"(define-fun goal ({' '.join(f'({name} {WORD})' for name in self.inputs)}) {WORD} {term})"
        self.alphabet = alphabet

    def apply(self, op: str, a: str, b: str, immediate: str) -> str:
        if op == "lui":
            return f"(concat {immediate} {bv(0, 12)})"
        if op in IMMEDIATE_FORMS:
            op = IMMEDIATE_FORMS[op]
            size, extend = (5, "zero") if op in SHIFTS else (12, "sign")
            b = f"((_ {extend}_extend {WIDTH - size}) ((_ extract {size - 1} 0) {immediate}))"
        return self.machine.compute(op, [a] if op in UNARY else [a, b])

    def run(
        self, tag: str, inputs: list[str], alphabet: list[str], length: int
    ) -> tuple[list[str], str]:
        """Definitions for the unknown program on `inputs`, and its result."""

        def choice(selector: str, options: list[str]) -> str:
            term = options[-1]
            for index, option in enumerate(options[:-1]):
                term = f"(ite (= {selector} {bv(index, 8)}) {option} {term})"
            return term

        lines, values = [], [bv(0, WIDTH), *inputs]
        for n in range(length):
            a, b, result = (f"{part}{n}_{tag}" for part in "abr")
            lines += [
                f"(define-fun {a} () {WORD} {choice(f'left{n}', values)})",
                f"(define-fun {b} () {WORD} {choice(f'right{n}', values)})",
                f"(define-fun {result} () {WORD} {choice(f'op{n}', [self.apply(op, a, b, f'imm{n}') for op in alphabet])})",
            ]
            values.append(result)
        return lines, values[-1]

    def synthesize(
        self, length: int, bound: int, examples: list[list[int]], deadline: float
    ) -> int | None:
        """The cost of a right program of `length` instructions that costs less than `bound`."""
        alphabet = [op for op in self.alphabet if time_of(op) + length - 1 < bound]
        fields = {f"{field}{n}": size for n in range(length) for field, size in FIELDS.items()}
        finder = Solver(deadline)
        finder.add(
            self.goal,
            *(f"(declare-const {name} (_ BitVec {size}))" for name, size in fields.items()),
        )
        times = [bv(0, 16)] * 2
        for n in range(length):
            finder.add(f"(assert (bvult op{n} {bv(len(alphabet), 8)}))")
            finder.add(
                *(
                    f"(assert (bvule {side}{n} {bv(len(self.inputs) + n, 8)}))"
                    for side in ("left", "right")
                )
            )
            times += [
                f"(ite (= op{n} {bv(i, 8)}) {bv(time_of(op), 16)} {bv(0, 16)})"
                for i, op in enumerate(alphabet)
            ]
        finder.add(
            f"(define-fun cost () (_ BitVec 16) (bvadd {' '.join(times)}))",
            f"(assert (bvult cost {bv(bound, 16)}))",
        )
        # The list grows while it is read.
        for number, example in enumerate(examples):
            words = [bv(word, WIDTH) for word in example]
            lines, result = self.run(str(number), words, alphabet, length)
            finder.add(*lines, f"(assert (= {result} (goal {' '.join(words)})))")
            if number + 1 < len(examples):
                continue
            if not finder.is_satisfiable():
                return None
            checker = Solver(deadline)
            checker.add(self.goal, *(f"(declare-const {name} {WORD})" for name in self.inputs))
            checker.add(
                *(
                    f"(define-fun {n} () (_ BitVec {size}) {bv(finder.value(n), size)})"
                    for n, size in fields.items()
                )
            )
            lines, result = self.run("any", self.inputs, alphabet, length)
            checker.add(*lines, f"(assert (distinct {result} (goal {' '.join(self.inputs)})))")
            if checker.is_satisfiable():
                examples.append([checker.value(name) for name in self.inputs])
        return finder.value("cost")


def search(code: str, result: str, cost: int, alphabet: list[str], limit: float) -> Result:
    """Looks for code that takes less time than `cost`, for at most `limit` seconds of CPU."""
    started = time.process_time()
    problem, rng, length = Problem(code, result, alphabet), random.Random(1), 1
    examples = [[rng.getrandbits(WIDTH) for _ in problem.inputs]]
    try:
        while length < cost:
            found = problem.synthesize(length, cost, examples, started + limit)
            cost, length = (cost, length + 1) if found is None else (found, length)
    except OutOfTime:
        return Result(cost, False, time.process_time() - started)
    return Result(cost, True, time.process_time() - started)
