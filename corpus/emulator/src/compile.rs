//! Compiles a region of hot blocks into one function of the host's, with Cranelift.
//!
//! Blocks hand nothing to each other but slots and memory, so any of them can be the entry.
//! The function returns the next address when control leaves the region, when the fuel is
//! spent, and on a fault, which it records in two slots.

mod words;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, JumpTableData, MemFlagsData, Signature};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use rustc_hash::FxHashMap;

use self::words::{Word, Words};
use super::block::{Block, Exit, Fault, MicroOp, Op, Trap};
use super::memory::{BYTES, PAGE, PAGES, READ_LIMITS, SPACE, WRITE_LIMITS};
use super::slots::{Slot, Slots};

const TRAPS: u64 = Trap::ALL.len() as u64;

/// Cranelift, set up for this host.
pub struct Compiler {
    target: OwnedTargetIsa,
    context: Context,
}

/// A compiled region.
pub struct MachineCode {
    bytes: Vec<u8>,
    slots_needed: usize,
}

impl Compiler {
    /// `None` on a host that it cannot compile for.
    pub fn new() -> Option<Self> {
        let mut flags = settings::builder();
        let verify = if cfg!(test) { "true" } else { "false" };
        flags.set("enable_verifier", verify).expect("a known setting");
        flags.set("enable_probestack", "true").expect("a known setting");
        flags.set("probestack_strategy", "inline").expect("a known setting");
        let target = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        cfg!(target_endian = "little").then(|| Compiler { target, context: Context::new() })
    }

    /// None of the `blocks` may end in a request.
    pub fn compile(&mut self, blocks: &[Block]) -> MachineCode {
        self.context.clear();
        let convention = self.target.default_call_conv();
        self.context.func.signature = signature(&[I64, I64, I32], convention);
        let mut region = Region::enter(&mut self.context.func, blocks, convention);
        blocks.iter().for_each(|block| region.block(block));
        let slots_needed = region.leave();
        let compiled = self.context.compile(&*self.target, &mut ControlPlane::default());
        let compiled = compiled.expect("a region is small and valid");
        assert!(compiled.buffer.relocs().is_empty());
        MachineCode { bytes: compiled.code_buffer().to_vec(), slots_needed }
    }
}

impl MachineCode {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// One more than the highest slot that it touches.
    pub fn slots_needed(&self) -> usize {
        self.slots_needed
    }
}

/// The fault that compiled code recorded, if any.
#[inline]
pub fn recorded_fault(slots: &Slots) -> Option<Fault> {
    let code = slots[Slot::TRAP].checked_sub(1)?;
    let trap = Trap::ALL[(code % TRAPS) as usize];
    Some(Fault { trap, pc: code / TRAPS, address: slots[Slot::TRAP_ADDRESS] })
}

fn signature(parameters: &[ir::Type], convention: CallConv) -> Signature {
    let mut signature = Signature::new(convention);
    signature.params.extend(parameters.iter().copied().map(AbiParam::new));
    signature.returns.push(AbiParam::new(I64));
    signature
}

/// A function in the making.
struct Region<'f> {
    words: Words<'f>,
    memory: ir::Value,
    routine: ir::SigRef,
    labels: FxHashMap<u64, ir::Block>,
    /// Takes the next address, and returns it.
    exit: ir::Block,
    /// Code that is out of line, with the label of each piece.
    detours: Vec<(ir::Block, Detour)>,
}

enum Detour {
    Leave(u64),
    /// Burns fuel on the way back to a block of the region.
    Repeat(u64),
    Fault {
        trap: Trap,
        pc: u64,
        address: ir::Value,
    },
}

impl<'f> Region<'f> {
    fn enter(function: &'f mut ir::Function, blocks: &[Block], convention: CallConv) -> Self {
        let routine = function.import_signature(signature(&[I64; 5], convention));
        let graph = &mut function.dfg;
        let (start, exit) = (graph.make_block(), graph.make_block());
        let [slots, memory, entry] = [I64, I64, I32].map(|t| graph.append_block_param(start, t));
        graph.append_block_param(exit, I64);
        let labels: Vec<_> = blocks.iter().map(|_| graph.make_block()).collect();
        let entries: Vec<_> = labels.iter().map(|&label| graph.block_call(label, [])).collect();
        let table = graph.jump_tables.push(JumpTableData::new(entries[0], &entries));
        let mut cursor = FuncCursor::new(function);
        cursor.insert_block(start);
        cursor.ins().br_table(entry, table);
        let labels = blocks.iter().map(|block| block.start).zip(labels).collect();
        Region { words: Words::new(cursor, slots), memory, routine, labels, exit, detours: vec![] }
    }

    fn block(&mut self, block: &Block) {
        self.words.cursor.insert_block(self.labels[&block.start]);
        self.words.begin(block);
        for uop in &block.uops {
            self.uop(uop, block);
        }
        let exit = block.exit.map(|value| self.words.unsigned(value));
        self.words.write_slots(&block.writes);
        match exit {
            Exit::Jump(to) => {
                let to = self.edge(block.start, to);
                self.words.ins().jump(to, &[])
            }
            Exit::Branch { condition, taken, next } => {
                let [taken, next] = [taken, next].map(|to| self.edge(block.start, to));
                self.words.ins().brif(condition, taken, &[], next, &[])
            }
            Exit::Computed(target) => self.words.ins().jump(self.exit, &[target.into()]),
            Exit::Request(..) => unreachable!("requests are interpreted"),
        };
    }

    fn uop(&mut self, uop: &MicroOp, block: &Block) {
        let pc = block.start + u64::from(uop.offset);
        let ([a, b, _], width) = (uop.operands, uop.width.into());
        let (flags, bytes) = (MemFlagsData::new().with_notrap(), BYTES as i32);
        let word = match uop.op {
            Op::Load | Op::Peek => {
                let address = self.words.unsigned(a);
                let address = match uop.op {
                    Op::Peek => self.words.and(address, SPACE - 1),
                    _ => self.checked(address, uop, pc),
                };
                let at = self.words.ins().iadd(self.memory, address);
                let ins = self.words.ins();
                let value = match width {
                    8 => ins.uload8(I64, flags, at, bytes),
                    16 => ins.uload16(I64, flags, at, bytes),
                    32 => ins.uload32(flags, at, bytes),
                    64 => ins.load(I64, flags, at, bytes),
                    _ => unreachable!("other accesses are split"),
                };
                Word::Masked(value)
            }
            Op::Store => {
                let address = self.words.unsigned(a);
                let address = self.checked(address, uop, pc);
                let value = self.words.low_bits(b, width);
                let at = self.words.ins().iadd(self.memory, address);
                let ins = self.words.ins();
                match width {
                    8 => ins.istore8(flags, value, at, bytes),
                    16 => ins.istore16(flags, value, at, bytes),
                    32 => ins.istore32(flags, value, at, bytes),
                    64 => ins.store(flags, value, at, bytes),
                    _ => unreachable!("other accesses are split"),
                };
                return;
            }
            Op::Require(trap) => {
                let [bit, address] = [a, b].map(|value| self.words.unsigned(value));
                return self.unless(bit, Detour::Fault { trap, pc, address });
            }
            Op::Call { routine, rounding } => {
                let [a, b, c] = uop.operands.map(|value| self.words.unsigned(value));
                let rounding = self.words.constant(rounding.into());
                let status = self.words.slot_address(Slot::FLOAT_STATUS);
                let callee =
                    self.words.constant(block.routines[usize::from(routine)] as usize as u64);
                let arguments = [a, b, c, rounding, status];
                let call = self.words.ins().call_indirect(self.routine, callee, &arguments);
                Word::Masked(self.words.cursor.func.dfg.first_result(call))
            }
            _ => self.words.compute(uop),
        };
        self.words.define(uop.result, word);
    }

    /// `address`, after the test of [`super::memory::Memory::load`] or of `store`.
    fn checked(&mut self, address: ir::Value, access: &MicroOp, pc: u64) -> ir::Value {
        let (limits, trap) = match access.op {
            Op::Store => (WRITE_LIMITS, Trap::Write),
            _ => (READ_LIMITS, Trap::Read),
        };
        let words = &mut self.words;
        let shift = words.constant((PAGE / 8).ilog2().into());
        let entry = words.ins().ushr(address, shift);
        let entry = words.and(entry, 8 * (PAGES - 1));
        let entry = words.ins().iadd(self.memory, entry);
        let limit = words.ins().load(I64, MemFlagsData::trusted(), entry, limits as i32);
        let last = words.add(address, u64::from(access.width / 8 - 1));
        let allowed = words.ins().icmp(IntCC::UnsignedLessThan, last, limit);
        self.unless(allowed, Detour::Fault { trap, pc, address });
        address
    }

    /// Goes on if `bit` is set.
    fn unless(&mut self, bit: ir::Value, detour: Detour) {
        let (onward, otherwise) = (self.words.cursor.func.dfg.make_block(), self.detour(detour));
        self.words.ins().brif(bit, onward, &[], otherwise, &[]);
        self.words.cursor.insert_block(onward);
    }

    /// Every loop has an edge that leads to no higher address.
    fn edge(&mut self, from: u64, to: u64) -> ir::Block {
        match self.labels.get(&to) {
            Some(&label) if to > from => label,
            Some(_) => self.detour(Detour::Repeat(to)),
            None => self.detour(Detour::Leave(to)),
        }
    }

    fn detour(&mut self, detour: Detour) -> ir::Block {
        let label = self.words.cursor.func.dfg.make_block();
        self.detours.push((label, detour));
        label
    }

    /// Ends the function, and gives the number of slots that it needs.
    fn leave(mut self) -> usize {
        let words = &mut self.words;
        let graph = &mut words.cursor.func.dfg;
        let faulted = graph.make_block();
        let [code, address] = [I64; 2].map(|word| graph.append_block_param(faulted, word));
        for (label, detour) in self.detours {
            words.cursor.insert_block(label);
            let next = match detour {
                Detour::Leave(to) => to,
                Detour::Repeat(to) => {
                    let fuel = words.load_slot(Slot::FUEL);
                    let fuel = words.add(fuel, u64::MAX);
                    words.store_slot(Slot::FUEL, fuel);
                    let spent = words.cursor.func.dfg.make_block();
                    words.ins().brif(fuel, self.labels[&to], &[], spent, &[]);
                    words.cursor.insert_block(spent);
                    words.cursor.func.layout.set_cold(spent);
                    to
                }
                Detour::Fault { trap, pc, address } => {
                    words.cursor.func.layout.set_cold(label);
                    let code = words.constant(pc * TRAPS + trap as u64 + 1);
                    words.ins().jump(faulted, &[code.into(), address.into()]);
                    continue;
                }
            };
            let next = words.constant(next);
            words.ins().jump(self.exit, &[next.into()]);
        }
        words.cursor.insert_block(faulted);
        words.cursor.func.layout.set_cold(faulted);
        words.store_slot(Slot::TRAP, code);
        words.store_slot(Slot::TRAP_ADDRESS, address);
        words.ins().jump(self.exit, &[code.into()]);
        words.cursor.insert_block(self.exit);
        let next = words.cursor.func.dfg.block_params(self.exit)[0];
        words.ins().return_(&[next]);
        words.slots_needed
    }
}
