//! The `ioctl` requests that any file takes, and the questions that the C library asks of a terminal.

use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use rustix::termios::{self, SpecialCodeIndex as Code, Termios};

use super::{Answer, Call, done, unsupported};

const TCGETS: u32 = 0x5401;
const TIOCSPGRP: u32 = 0x5410;
const TIOCGWINSZ: u32 = 0x5413;
const TIOCSWINSZ: u32 = 0x5414;
const FIONREAD: u32 = 0x541b;
const FIONBIO: u32 = 0x5421;
const FIONCLEX: u32 = 0x5450;
const FIOCLEX: u32 = 0x5451;
const TCGETS2: u32 = 0x802c_542a;

/// In the program's order.
#[rustfmt::skip]
const CONTROL_CHARACTERS: [Code; 17] = [
    Code::VINTR, Code::VQUIT, Code::VERASE, Code::VKILL, Code::VEOF, Code::VTIME, Code::VMIN,
    Code::VSWTC, Code::VSTART, Code::VSTOP, Code::VSUSP, Code::VEOL, Code::VREPRINT,
    Code::VDISCARD, Code::VWERASE, Code::VLNEXT, Code::VEOL2,
];

impl Call<'_, '_> {
    pub fn ioctl(&mut self, number: u64, request: u64, argument: u64) -> Answer {
        let file = self.file(number)?;
        match request as u32 {
            FIONREAD => self.put(argument, &(ioctl_fionread(file)? as u32).to_le_bytes()),
            FIONBIO => {
                let is_set = self.memory.load(argument, 4).ok_or(Errno::FAULT)? != 0;
                done(ioctl_fionbio(file, is_set))
            }
            FIONCLEX => self.set_close_on_exec(number, false),
            FIOCLEX => self.set_close_on_exec(number, true),
            TCGETS => self.put(argument, &termios_bytes(&termios::tcgetattr(file)?)),
            TIOCGWINSZ => {
                let size = termios::tcgetwinsize(file)?;
                let fields = [size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel];
                self.put(argument, fields.map(u16::to_le_bytes).as_flattened())
            }
            other => {
                // What only a terminal takes fails on any other file as this question does.
                if matches!(other, TCGETS..=TIOCSPGRP | TIOCSWINSZ | TCGETS2) {
                    termios::tcgetattr(file)?;
                }
                unsupported(format!("`ioctl` with request {other:#x}"))
            }
        }
    }
}

fn termios_bytes(terminal: &Termios) -> Vec<u8> {
    let modes = [
        terminal.input_modes.bits(),
        terminal.output_modes.bits(),
        terminal.control_modes.bits(),
        terminal.local_modes.bits(),
    ];
    let characters = CONTROL_CHARACTERS.map(|code| terminal.special_codes[code]);
    [modes.map(u32::to_le_bytes).as_flattened(), &[terminal.line_discipline], &characters, &[0; 2]]
        .concat()
}
