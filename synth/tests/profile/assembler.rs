//! Makes a freestanding program from the description's own encodings.
//!
//! Statements are separated by `;`. `name:` is a label, `@name` the distance to it, `.word` any
//! bits, and `exit` ends the program with `a0`. Code and data share one writable segment.

use std::collections::HashMap;

use synth::isa::Machine;

pub const START: u64 = 0x1_0000;
/// Zeroed memory follows the code, up to here.
const END: u64 = 0x2_0000;

pub fn program(machine: &Machine, code: &str) -> Vec<u8> {
    let code = code.replace("exit", "li a7, 93; ecall").replace("ecall", ".word 0x73");
    let mut labels = HashMap::new();
    // Distances decide sizes, and sizes distances.
    loop {
        let before = labels.clone();
        let text = assemble(machine, &code, &mut labels);
        if labels == before {
            return elf(machine.word() as usize / 8, &text);
        }
    }
}

fn assemble<'a>(machine: &Machine, code: &'a str, labels: &mut HashMap<&'a str, i64>) -> Vec<u8> {
    let (known, mut text) = (labels.clone(), Vec::new());
    for mut statement in code.split([';', '\n']) {
        let here = text.len() as i64;
        while let Some((label, rest)) = statement.split_once(':') {
            labels.insert(label.trim(), here);
            statement = rest;
        }
        if let Some(bits) = statement.trim().strip_prefix(".word 0x") {
            text.extend(u32::from_str_radix(bits, 16).unwrap().to_le_bytes());
            continue;
        }
        if statement.trim().is_empty() {
            continue;
        }
        let statement = match statement.split_once('@') {
            Some((head, label)) => {
                format!("{head}{}", known.get(label.trim()).map_or(0, |to| to - here))
            }
            None => statement.into(),
        };
        for instruction in machine.parse_statement(&statement).expect(&statement) {
            text.extend(machine.encode(&instruction).unwrap());
        }
    }
    text
}

/// `word` is the size of an address.
fn elf(word: usize, text: &[u8]) -> Vec<u8> {
    let (header, segment) = if word == 8 { (64, 56) } else { (52, 32) };
    let mut fields =
        vec![(2, 2), (243, 2), (1, 4), (START, word), (header, word), (0, word), (0, 4)];
    fields.extend([header, segment, 1, 0, 0, 0].map(|field| (field, 2)));
    let mut load = vec![(1, 4)];
    load.extend(
        [header + segment, START, START, text.len() as u64, END - START, 1].map(|f| (f, word)),
    );
    load.insert(if word == 8 { 1 } else { 6 }, (7, 4));
    let mut file = b"\x7fELF\0\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file[4] = word as u8 / 4;
    for (field, size) in fields.into_iter().chain(load) {
        file.extend(&u64::to_le_bytes(field)[..size]);
    }
    [&file, text].concat()
}
