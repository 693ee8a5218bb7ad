//! Signals that the program sends itself. It may set handlers, but none is ever run.

use rustix::io::Errno;

use super::{Answer, Call, Failure, unsupported};
use crate::emulate::ending::Cause;

const SIGNALS: usize = 64;
const UNCATCHABLE: [u64; 2] = [9, 19];
const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;
/// SIGCHLD, SIGCONT, SIGURG and SIGWINCH.
const IGNORED_BY_DEFAULT: [u64; 4] = [17, 18, 23, 28];

pub struct Signals {
    /// The handler, flags and mask of each, from signal 1.
    actions: [[u64; 3]; SIGNALS],
    blocked: u64,
    pending: u64,
}

impl Default for Signals {
    fn default() -> Self {
        Signals { actions: [[DEFAULT, 0, 0]; SIGNALS], blocked: 0, pending: 0 }
    }
}

fn position(signal: u64) -> Answer<usize> {
    Ok((signal as usize).checked_sub(1).filter(|&at| at < SIGNALS).ok_or(Errno::INVAL)?)
}

impl Call<'_, '_> {
    pub fn sigaction(&mut self, signal: u64, new: u64, old: u64) -> Answer {
        let before = self.kernel.signals.actions[position(signal)?];
        if new != 0 && UNCATCHABLE.contains(&signal) {
            return Err(Errno::INVAL.into());
        } else if new != 0 {
            self.kernel.signals.actions[position(signal)?] = self.words(new)?;
        }
        self.put_words(old, &before)
    }

    pub fn sigprocmask(&mut self, how: u64, new: u64, old: u64) -> Answer {
        let before = self.kernel.signals.blocked;
        if new != 0 {
            let [set] = self.words(new)?;
            self.kernel.signals.blocked = match how {
                0 => before | set,
                1 => before & !set,
                2 => set,
                _ => return Err(Errno::INVAL.into()),
            };
            self.deliver()?;
        }
        self.put_words(old, &[before])
    }

    pub fn kill(&mut self, process: u64, signal: u64) -> Answer {
        match signal {
            _ if process as u32 != std::process::id() => unsupported("signalling another process"),
            0 => Ok(0),
            _ => self.raise(signal).map(|()| 0),
        }
    }

    pub fn raise(&mut self, signal: u64) -> Answer<()> {
        self.kernel.signals.pending |= 1 << position(signal)?;
        self.deliver()
    }

    fn deliver(&mut self) -> Answer<()> {
        let Signals { actions, blocked, pending } = &mut self.kernel.signals;
        while let due @ 1.. = *pending & !*blocked {
            let signal = u64::from(due.trailing_zeros()) + 1;
            *pending &= !(1 << (signal - 1));
            match actions[position(signal)?][0] {
                IGNORE => {}
                DEFAULT if IGNORED_BY_DEFAULT.contains(&signal) => {}
                DEFAULT => return Err(Failure::End(Cause::Signal(signal as u8))),
                _ => return unsupported(format!("running a handler of signal {signal}")),
            }
        }
        Ok(())
    }
}
