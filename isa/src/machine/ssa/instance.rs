//! From a template to an opcode: fixes its widths, its flags and which operands are constants.

use super::template::{Piece, Size, Template, VARIABLES};
use crate::config::CONFIG;
use crate::machine::effect;
use crate::machine::syntax::Syntax;
use crate::term::{Width, to_signed};
use crate::{
    Diagnostic, Immediate, Instruction, Machine, Opcode, OpcodeId, Operand, OperandType, Port,
};

/// The bits of [`Instance::constants`] for the two arguments that follow a result.
const FIRST: u8 = 0b010;
const SECOND: u8 = 0b100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Instance {
    pub template: usize,
    /// The value of each width variable; 1 if the template lacks it.
    pub widths: [Width; 2],
    /// A bit for each flag that is set.
    pub flags: u8,
    /// A bit for each operand that is a constant.
    pub constants: u8,
    /// Whether its count is a constant below the width.
    pub is_bounded: bool,
}

impl Instance {
    pub(super) fn width(self, size: Size) -> Width {
        if let Size::Variable(variable) = size { self.widths[variable] } else { 1 }
    }
}

impl Machine {
    /// The same opcode with fewer flags. Each may stand for it.
    pub fn relaxations(&self, opcode: OpcodeId) -> impl Iterator<Item = OpcodeId> {
        self.reflagged(opcode, |flags, other| flags & other == other)
    }

    /// The same opcode with more flags, those with the most first.
    pub fn tightenings(&self, opcode: OpcodeId) -> impl Iterator<Item = OpcodeId> {
        self.reflagged(opcode, |flags, other| flags & other == flags)
    }

    fn reflagged(
        &self,
        opcode: OpcodeId,
        suits: fn(u8, u8) -> bool,
    ) -> impl Iterator<Item = OpcodeId> {
        self.values.iter().flat_map(move |values| {
            let instance = values.instances[opcode.index()];
            let all = (0..1u8 << values.templates[instance.template].flags.len()).rev();
            let others =
                all.filter(move |&flags| flags != instance.flags && suits(instance.flags, flags));
            others.filter_map(move |flags| {
                values.opcodes.get(&Instance { flags, ..instance }).copied()
            })
        })
    }

    /// For `op C, %x`: the opcodes of `op %x, C` and of `op %x, %y`. The latter tells whether the
    /// operands commute.
    pub fn exchanged(&self, opcode: OpcodeId) -> Option<(OpcodeId, OpcodeId)> {
        let values = self.values.as_ref()?;
        let instance = values.instances[opcode.index()];
        if instance.constants != FIRST || self[opcode].operands().len() != 3 {
            return None;
        }
        let opcode = |constants| values.opcodes.get(&Instance { constants, ..instance }).copied();
        Some((opcode(SECOND)?, opcode(0)?))
    }

    /// Makes the opcodes that a search over values of these widths may propose. With `either`,
    /// either of two arguments may be a constant. Gives the faults of each template that has some.
    pub(crate) fn offer(
        &mut self,
        widths: &[Width],
        either: bool,
    ) -> Vec<(usize, Vec<Diagnostic>)> {
        let (templates, mut faults) = (self.ssa().templates.clone(), Vec::new());
        for (number, template) in templates.iter().enumerate().filter(|pair| pair.1.reach > 0) {
            let choices = |variable| if template.has_width(variable) { widths } else { &[1] };
            let pairs = choices(0).iter().flat_map(|&t| choices(1).iter().map(move |&u| [t, u]));
            for widths in pairs.filter(|&pair| pair != [1, 1] || template.boolean) {
                let flags = if widths == [1, 1] { 1 } else { 1 << template.flags.len() };
                let is_binary = either && template.has_result && template.operands.len() == 3;
                let listed = template.constants.iter().copied();
                let shapes = [0].into_iter().chain(listed);
                let shapes = shapes.chain([FIRST, SECOND].into_iter().filter(|_| is_binary));
                for (flags, constants) in
                    (0..flags).flat_map(|f| shapes.clone().map(move |c| (f, c)))
                {
                    let is_bounded = template.count.is_some_and(|at| constants >> at & 1 == 1);
                    let instance =
                        Instance { template: number, widths, flags, constants, is_bounded };
                    match self.instantiate(instance) {
                        Ok(Some(id)) => self.opcodes[id.index()].searched = true,
                        Ok(None) => {}
                        Err(found) => faults.push((number, found)),
                    }
                    if self.library.fuel.is_spent() {
                        return faults;
                    }
                }
            }
        }
        faults
    }

    /// The faults of a template's effect with all of its flags, at the word's width.
    pub(crate) fn try_template(&mut self, template: usize) -> Vec<Diagnostic> {
        let flags = (1 << self.ssa().templates[template].flags.len()) - 1;
        let trials = [[self.word(), 1], [1, self.word()]];
        let trials =
            trials.map(|widths| Instance { template, widths, flags, ..Instance::default() });
        trials
            .into_iter()
            .find_map(|trial| self.opcode_of(trial).transpose())
            .and_then(Result::err)
            .unwrap_or_default()
    }

    /// The opcode of `instance`, which is made if it is new. `None` if its `when` rules it out.
    pub(super) fn instantiate(
        &mut self,
        instance: Instance,
    ) -> Result<Option<OpcodeId>, Vec<Diagnostic>> {
        if let Some(&known) = self.ssa().opcodes.get(&instance) {
            return Ok(Some(known));
        }
        let Some(opcode) = self.opcode_of(instance)? else { return Ok(None) };
        let id = OpcodeId(self.straight);
        let too_many = || vec![Diagnostic::limit(0..0, "there are too many kinds of instruction")];
        self.straight = self.straight.checked_add(1).ok_or_else(too_many)?;
        self.opcodes.push(opcode);
        self.ssa_mut().instances.push(instance);
        self.ssa_mut().opcodes.insert(instance, id);
        Ok(Some(id))
    }

    /// Lowers with the template's widths as parameters, and the first as the word.
    fn opcode_of(&mut self, instance: Instance) -> Result<Option<Opcode>, Vec<Diagnostic>> {
        let (params, word) = (self.library.params.len(), self.library.word);
        let widths = VARIABLES.into_iter().zip(instance.widths);
        self.library.params.extend(widths.map(|(name, width)| (name.into(), width.into())));
        self.library.word = instance.widths[0];
        let opcode =
            self.lower_instance(&self.ssa().templates.clone()[instance.template], instance);
        self.library.params.truncate(params);
        self.library.word = word;
        opcode
    }

    fn lower_instance(
        &mut self,
        template: &Template,
        instance: Instance,
    ) -> Result<Option<Opcode>, Vec<Diagnostic>> {
        let when = template.when.as_ref().map(|when| self.library.number(when));
        if when.transpose().map_err(|fault| vec![fault])? == Some(0) {
            return Ok(None);
        }
        let mut kinds = Vec::new();
        for (position, &(_, size)) in template.operands.iter().enumerate() {
            let (width, any) = (instance.width(size), Immediate::any_word(instance.width(size)));
            kinds.push(match instance.constants >> position & 1 {
                0 => OperandType::Register(self.file_of(width)),
                _ if instance.is_bounded && template.count == Some(position) => {
                    OperandType::Immediate(Immediate { min: 0, max: (width - 1).into(), ..any })
                }
                _ => OperandType::Immediate(any),
            });
        }
        let operand = |position: usize| match kinds[position] {
            OperandType::Register(_) => format!("%{}", template.operands[position].0),
            OperandType::Immediate(_) => template.operands[position].0.to_uppercase(),
        };
        let pattern = spell(template, instance, operand);
        let names = template.operands.iter().map(|(name, _)| name.clone()).collect();
        let syntax = Syntax::named_values(pattern, template.name.clone(), names, kinds);
        let set =
            template.flags.iter().enumerate().filter(|flag| instance.flags >> flag.0 & 1 == 1);
        let text = set.fold(template.effect.clone(), |text, (_, (_, condition))| {
            format!("{text}\npoison if {condition}")
        });
        let steps =
            CONFIG.steps_per_instance + (syntax.pattern.len() + text.len()) / CONFIG.bytes_per_step;
        self.library.fuel.spend(steps, 0..template.effect.len()).map_err(|fault| vec![fault])?;
        let effect = effect::lower(self, &syntax, &text)?;
        let result = template.has_result.then_some(Port::Operand(0));
        let reads_result = effect.reads.iter().any(|read| Some(read.0) == result);
        if !effect.writes.iter().map(|write| write.0).eq(result)
            || reads_result
            || effect.control.is_some()
        {
            let message = "an effect assigns the operand before `=`, and does nothing else";
            return Err(vec![Diagnostic::new(0..template.effect.len(), message)]);
        }
        let reach = if instance.flags == 0 {
            template.reach
        } else {
            CONFIG.flagged_reach.min(template.reach)
        };
        Ok(Some(Opcode {
            syntax,
            effect,
            cost: template.cost,
            searched: false,
            reach,
            enabled_by: Vec::new(),
        }))
    }

    pub(crate) fn print_value(&self, instruction: &Instruction) -> String {
        let instance = self.ssa().instances[instruction.opcode.index()];
        let template = &self.ssa().templates[instance.template];
        spell(template, instance, |position| self.print_operand(instruction, position))
    }

    /// One operand of an instruction over named values.
    pub fn print_operand(&self, instruction: &Instruction, position: usize) -> String {
        match (&instruction.operands[position], self[instruction.opcode].operands()[position]) {
            (&Operand::Register(register), _) => self[register].name.clone(),
            (&Operand::Constant(word), OperandType::Immediate(kind)) if kind.width > 1 => {
                to_signed(word, kind.width).to_string()
            }
            (&Operand::Constant(word), _) => (word == 1).to_string(),
            (Operand::Symbolic(expr), _) => expr.to_string(),
        }
    }
}

fn spell(template: &Template, instance: Instance, operand: impl Fn(usize) -> String) -> String {
    template.spell(|piece| match *piece {
        Piece::Width(variable) => instance.widths[variable].to_string(),
        Piece::Operand(position) => operand(position),
        Piece::Flags | Piece::Text(_) => {
            let set =
                template.flags.iter().enumerate().filter(|flag| instance.flags >> flag.0 & 1 == 1);
            set.map(|(_, (name, _))| name.as_str()).collect::<Vec<_>>().join(" ")
        }
    })
}
