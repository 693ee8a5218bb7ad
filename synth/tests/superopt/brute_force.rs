//! On small machines, the search finds the costs that trying every program on every state finds,
//! with each of its prunings and without.

use fastrand::Rng;
use synth_check::{dataflow, within};
use synth_isa::description::Description;
use synth_isa::execute::{Start, Unknown};
use synth_isa::term::{Valuation, mask};
use synth_isa::{
    Claim, Cost, Instruction, Live, Machine, Metric, Operand, OperandType, Reg, Source,
};
use synth_search::superopt::{Options, Pruning, Superoptimizer};

const THREE_ADDRESS: &str = r#"
name = "three"
state.r = { kind = "registers", count = 3, width = 4 }
operands.imm = { min = -1, max = 1 }
operands.count = { max = 3 }
instruction = [
    { syntax = "add {rd}, {ra}, {rb}", effect = "rd = ra + rb" },
    { syntax = "andn {rd}, {ra}, {rb}", effect = "rd = ra & ~rb" },
    { syntax = "xor {rd}, {ra}, {rb}", effect = "rd = ra ^ rb" },
    { syntax = "less {rd}, {ra}, {rb}", effect = "rd = zext(ra < rb)" },
    { syntax = "rol {rd}, {ra}, {rb}", effect = "rd = rotl(ra, rb)" },
    { syntax = "mul {rd}, {ra}, {rb}", effect = "rd = ra * rb", time = 2 },
    { syntax = "addi {rd}, {ra}, {imm}", effect = "rd = ra + imm" },
    { syntax = "sar {rd}, {ra}, {count}", effect = "rd = signed(ra) >> count" },
]"#;

const TWO_ADDRESS: &str = r#"
name = "two"
state.r = { kind = "registers", count = 3, width = 3 }
state.C = { kind = "register", width = 1 }
instruction = [
    { syntax = "mov {rd}, {rs}", effect = "rd = rs" },
    { syntax = "xor {rd}, {rs}", effect = "rd = rd ^ rs" },
    { syntax = "and {rd}, {rs}", effect = "rd = rd & rs" },
    { syntax = "sub {rd}, {rs}", effect = "C = rd < rs; rd = rd - rs" },
    { syntax = "adc {rd}, {rs}", effect = "rd = rd + rs + zext(C)" },
    { syntax = "not {rd}", effect = "rd = ~rd" },
]"#;

const WITH_MEMORY: &str = r#"
name = "memory"
state.r = { kind = "registers", count = 2, width = 2 }
state.mem = { kind = "memory", address = 2, cell = 2 }
instruction = [
    { syntax = "sub {rd}, {ra}, {rb}", effect = "rd = ra - rb" },
    { syntax = "addi {rd}, {ra}, {imm}", effect = "rd = ra + imm" },
    { syntax = "ld {rd}, [{ra}+{imm}]", effect = "rd = mem[ra + imm]" },
    { syntax = "st {rs}, [{ra}+{imm}]", effect = "mem[ra + imm] = rs" },
]"#;

/// A state as a number: the registers, and above them the cells of the memory.
type State = u16;

/// An instruction, and from each state the next one and a bit for each address touched.
struct Table {
    instruction: Instruction,
    cost: Cost,
    next: Vec<(State, u8)>,
}

fn offset(machine: &Machine, register: Option<Reg>) -> u32 {
    machine.registers().take_while(|&reg| Some(reg) != register).map(|reg| machine[reg].width).sum()
}

fn tabulate(machine: &Machine, instruction: Instruction) -> Table {
    let mut start = Start::new(machine);
    let run = start.run(std::slice::from_ref(&instruction)).unwrap();
    let registers: Vec<_> = machine
        .registers()
        .map(|register| (register, run.register(&mut start, register)))
        .collect();
    let memory = machine.memories().next().map(|id| (id, run.memory(&mut start, id)));
    let cells = memory
        .iter()
        .flat_map(|&(id, _)| (0..1 << machine[id].address).map(move |address| (id, address)));
    let cells: Vec<_> = cells
        .map(|(id, address)| {
            (id, address, offset(machine, None) + address as u32 * machine[id].cell)
        })
        .collect();
    let bits = cells.last().map_or(offset(machine, None), |&(id, _, low)| low + machine[id].cell);
    let step = |state: u64| {
        let word = |unknown: &Unknown| {
            let Unknown::Register(register) = *unknown else { unreachable!() };
            state >> offset(machine, Some(register))
        };
        let inputs = Valuation {
            vars: start.unknowns().map(word).collect(),
            cells: cells.iter().map(|&(id, address, low)| ((id, address), state >> low)).collect(),
        };
        let values = start.terms.evaluate(&inputs);
        let words = registers
            .iter()
            .map(|&(register, term)| values.word(term) << offset(machine, Some(register)));
        let stored =
            cells.iter().map(|&(_, address, low)| values.cell(memory.unwrap().1, address) << low);
        let touched = memory
            .iter()
            .flat_map(|&(id, _)| run.accesses(id))
            .flat_map(|access| values.addresses(access));
        (
            words.chain(stored).sum::<u64>() as State,
            touched.fold(0, |bits, address| bits | 1 << address),
        )
    };
    Table {
        cost: machine[instruction.opcode].cost,
        next: (0..1 << bits).map(step).collect(),
        instruction,
    }
}

fn every_instruction(machine: &Machine) -> Vec<Table> {
    let mut tables = Vec::new();
    for opcode in machine.opcodes() {
        let mut instructions = vec![Instruction { opcode, operands: Default::default() }];
        for &kind in machine[opcode].operands() {
            let operands: Vec<Operand> = match kind {
                OperandType::Register(file) => {
                    machine[file].registers.iter().copied().map(Operand::Register).collect()
                }
                OperandType::Immediate(kind) => (0..=mask(kind.width))
                    .filter(|&word| kind.accepts(word))
                    .map(Operand::Constant)
                    .collect(),
            };
            let extended = instructions
                .iter()
                .flat_map(|inst| operands.iter().map(move |operand| (inst.clone(), operand)));
            instructions = extended
                .map(|(mut inst, operand)| {
                    inst.operands.push(operand.clone());
                    inst
                })
                .collect();
        }
        tables.extend(instructions.into_iter().map(|instruction| tabulate(machine, instruction)));
    }
    tables
}

fn run(program: &[&Table], state: usize) -> (State, u8) {
    program.iter().fold((state as State, 0), |(state, touched), table| {
        let (next, more) = table.next[usize::from(state)];
        (next, touched | more)
    })
}

struct BruteForce<'a> {
    allowed: Vec<&'a Table>,
    expected: Vec<(State, u8)>,
    observed: State,
    metric: Metric,
    cheapest: Cost,
}

impl<'a> BruteForce<'a> {
    fn accepts(&self, program: &[&Table]) -> bool {
        // An odd stride leaves the dull states near 0 at once, and still meets every state.
        (1..=self.expected.len()).map(|n| n * 1237 % self.expected.len()).all(|state| {
            let ((result, touched), (expected, footprint)) =
                (run(program, state), self.expected[state]);
            (result ^ expected) & self.observed == 0 && touched & !footprint == 0
        })
    }

    /// Whether `program` can be extended into one that is right and costs less than `bound`.
    fn beats(&self, program: &mut Vec<&'a Table>, spent: Cost, bound: Cost) -> bool {
        let can_grow = self.metric.prefers(spent + self.cheapest, bound);
        self.metric.prefers(spent, bound)
            && (self.accepts(program)
                || (can_grow
                    && self.allowed.iter().any(|&table| {
                        program.push(table);
                        self.beats(program, spent + table.cost, bound) || program.pop().is_none()
                    })))
    }
}

/// Searches for `count` random fragments that cost at most `limit`. Gives how many got cheaper.
fn compare(description: &str, metric: Metric, limit: u32, count: usize) -> usize {
    let machine = Description::from_source(Source::new("small.toml", description))
        .unwrap()
        .build(&[])
        .unwrap();
    let (tables, dataflow, mut rng) =
        (every_instruction(&machine), dataflow(&machine), Rng::with_seed(5));
    let superoptimizer =
        Superoptimizer::new(&dataflow, &machine.opcodes().collect::<Vec<_>>(), metric);
    let cheapest =
        tables.iter().map(|table| table.cost).min_by_key(|&cost| metric.rank(cost)).unwrap();
    let mut improved = 0;
    for _ in 0..count {
        let mut original: Vec<&Table> = Vec::new();
        while let next = rng.choice(&tables).unwrap()
            && metric.of(original.iter().map(|table| table.cost).sum::<Cost>() + next.cost) <= limit
        {
            original.push(next);
        }
        let before: Vec<Instruction> =
            original.iter().map(|table| table.instruction.clone()).collect();
        let (mut live, mut observed, written) =
            (Live::all(&machine), State::MAX, machine.written(&before));
        for register in
            machine.registers().filter(|&register| Some(&register) != written.last() && rng.bool())
        {
            live.set(register, 0);
            observed &=
                !((mask(machine[register].width) as State) << offset(&machine, Some(register)));
        }
        let may_write = |register: &Reg| written.contains(register) || !live.contains(*register);
        let allowed = tables.iter().filter(|table| {
            machine.written(std::slice::from_ref(&table.instruction)).iter().all(may_write)
        });
        let expected = (0..tables[0].next.len()).map(|state| run(&original, state)).collect();
        let brute_force =
            BruteForce { allowed: allowed.collect(), expected, observed, metric, cheapest };

        let case = format!(
            "{} with {} live",
            machine.print_all(&before),
            live.print(&machine, machine.registers())
        );
        let claim =
            Claim { after: before.clone(), before, live: live.clone(), assumptions: Vec::new() };
        let all = Pruning::default();
        let prunings = [
            all,
            Pruning { merge: false, ..all },
            Pruning { meet: false, ..all },
            Pruning { unread: false, ..all },
        ];
        let costs = prunings.map(|pruning| {
            let options =
                Options { budget: within(20_000_000).budget, pruning, ..Options::default() };
            let outcome = superoptimizer.search(&claim, &options, &|_| {}).unwrap();
            let table = |inst: &Instruction| {
                *brute_force.allowed.iter().find(|table| table.instruction == *inst).expect(&case)
            };
            assert!(
                brute_force.accepts(&outcome.code.iter().map(table).collect::<Vec<_>>()),
                "{case}"
            );
            assert!(outcome.searched.optimal, "{case} under {pruning:?}");
            machine.cost(&outcome.code)
        });
        assert_eq!(costs, [costs[0]; 4], "{case}");
        let mut cheaper = Vec::new();
        let is_beaten = brute_force.beats(&mut cheaper, Cost::default(), costs[0]);
        let cheaper: Vec<_> = cheaper.iter().map(|table| table.instruction.clone()).collect();
        assert!(!is_beaten, "{case}: missed {}", machine.print_all(&cheaper));
        improved += usize::from(metric.prefers(costs[0], machine.cost(&claim.before)));
    }
    improved
}

#[test]
fn three_address_code_by_time() {
    assert!((10..60).contains(&compare(THREE_ADDRESS, Metric::Time, 4, 60)));
}

#[test]
fn three_address_code_by_size() {
    let uneven = THREE_ADDRESS.replace("time = 2", "time = 2, size = 3");
    assert!((5..25).contains(&compare(&uneven, Metric::Size, 12, 25)));
}

#[test]
fn two_address_code_with_a_carry() {
    assert!((20..100).contains(&compare(TWO_ADDRESS, Metric::Time, 4, 100)));
}

#[test]
fn loads_and_stores() {
    assert!((10..50).contains(&compare(WITH_MEMORY, Metric::Time, 4, 50)));
}
