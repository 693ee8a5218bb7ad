//! Makes a freestanding program from the description's own encodings.
//!
//! Statements are separated by `;`. `name:` is a label, `@name` the distance to it, `.word` any
//! bits, and `exit` ends the program with `a0`. Code and data share one writable segment.

use std::collections::HashMap;

use synth_isa::Machine;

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
        for instruction in machine.parse_statement(&statement).expect(&statement).code {
            text.extend(machine.encode(&instruction).unwrap());
        }
    }
    text
}

/// The headers, `.text` and the names of sections. `word` is the size of an address.
fn elf(word: usize, text: &[u8]) -> Vec<u8> {
    const NAMES: &[u8] = b"\0.text\0";
    let [header, segment, section] = if word == 8 { [64, 56, 64] } else { [52, 32, 40] };
    let (code, size) = (header + segment + 3 * section, text.len() as u64);
    let mut fields = vec![(2, 2), (243, 2), (1, 4)];
    fields.extend([(START, word), (header, word), (header + segment, word), (0, 4)]);
    fields.extend([header, segment, 1, section, 3, 2].map(|field| (field, 2)));
    let mut load = vec![(1, 4)];
    load.extend([code, START, START, size, END - START, 1].map(|field| (field, word)));
    load.insert(if word == 8 { 1 } else { 6 }, (7, 4));
    fields.extend(load);
    let names = [0, 3, 0, 0, code + size, NAMES.len() as u64];
    for section in [[0; 6], [1, 1, 6, START, code, size], names] {
        let sizes = [4, 4, word, word, word, word, 8, word, word];
        fields.extend(section.into_iter().chain([0; 3]).zip(sizes));
    }
    let mut file = b"\x7fELF\0\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file[4] = word as u8 / 4;
    fields.into_iter().for_each(|(field, size)| file.extend(&u64::to_le_bytes(field)[..size]));
    [&file, text, NAMES].concat()
}
