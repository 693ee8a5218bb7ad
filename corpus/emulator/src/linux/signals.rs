//! Signals that the program sends itself. It may set handlers, but none is ever run.

use rustix::io::Errno;

use super::{Answer, Call, Failure, unsupported};
use crate::ending::Cause;

const SIGNALS: usize = 64;
const UNCATCHABLE: [u64; 2] = [9, 19];
/// SIGSTOP, SIGTSTP, SIGTTIN and SIGTTOU.
const STOPPING: [u64; 4] = [19, 20, 21, 22];
const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;
pub const SIGPIPE: u64 = 13;
/// The address, flags and size of a handlers' stack that is turned off.
const NO_STACK: [u64; 3] = [0, 2, 0];
/// SIGCHLD, SIGCONT, SIGURG and SIGWINCH.
const IGNORED_BY_DEFAULT: [u64; 4] = [17, 18, 23, 28];

pub struct Signals {
    /// The handler, flags and mask of each, from signal 1.
    actions: [[u64; 3]; SIGNALS],
    blocked: u64,
    pending: u64,
    stack: [u64; 3],
}

impl Signals {
    /// What this process was started to ignore and to block. Rust always ignores SIGPIPE, so that
    /// one has its default action.
    pub fn inherited() -> Self {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let set = |name: &str| {
            let digits = status.lines().find_map(|line| line.strip_prefix(name));
            digits.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok()).unwrap_or(0)
        };
        let ignored = set("SigIgn:") & !bit(SIGPIPE);
        let actions =
            std::array::from_fn(|at| [if ignored >> at & 1 == 0 { DEFAULT } else { IGNORE }, 0, 0]);
        Signals { actions, blocked: set("SigBlk:"), pending: 0, stack: NO_STACK }
    }
}

fn bit(signal: u64) -> u64 {
    1 << (signal - 1)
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
            let action = self.words(new)?;
            self.kernel.signals.actions[position(signal)?] = action;
            if action[0] == IGNORE {
                self.kernel.signals.pending &= !bit(signal);
            }
        }
        self.put_words(old, &before)
    }

    pub fn sigprocmask(&mut self, how: u64, new: u64, old: u64) -> Answer {
        let before = self.kernel.signals.blocked;
        if new != 0 {
            let [set] = self.words(new)?;
            self.block(match how {
                0 => before | set,
                1 => before & !set,
                2 => set,
                _ => return Err(Errno::INVAL.into()),
            })?;
        }
        self.put_words(old, &[before])
    }

    /// Does `wait` with the signals at `set` blocked, unless that is null.
    pub fn with_signal_mask(&mut self, set: u64, wait: impl FnOnce(&mut Self) -> Answer) -> Answer {
        let before = self.kernel.signals.blocked;
        if set != 0 {
            let [set] = self.words(set)?;
            self.block(set)?;
        }
        let answer = wait(self);
        self.kernel.signals.blocked = before;
        answer
    }

    /// The stack is only kept to be asked for, since no handler runs.
    pub fn sigaltstack(&mut self, new: u64, old: u64) -> Answer {
        const LEAST_SIZE: u64 = 2048;
        let before = self.kernel.signals.stack;
        if new != 0 {
            let [address, flags, size] = self.words(new)?;
            self.kernel.signals.stack = match flags as u32 {
                0 | 1 if size < LEAST_SIZE => return Err(Errno::NOMEM.into()),
                0 | 1 => [address, 0, size],
                2 => NO_STACK,
                other => return unsupported(format!("`sigaltstack` with flags {other:#x}")),
            };
        }
        self.put_words(old, &before)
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

    fn block(&mut self, set: u64) -> Answer<()> {
        self.kernel.signals.blocked = set & !UNCATCHABLE.map(bit).iter().sum::<u64>();
        self.deliver()
    }

    fn deliver(&mut self) -> Answer<()> {
        let Signals { actions, blocked, pending, .. } = &mut self.kernel.signals;
        while let due @ 1.. = *pending & !*blocked {
            let signal = u64::from(due.trailing_zeros()) + 1;
            *pending &= !bit(signal);
            match actions[position(signal)?][0] {
                IGNORE => {}
                DEFAULT if IGNORED_BY_DEFAULT.contains(&signal) => {}
                DEFAULT if STOPPING.contains(&signal) => {
                    return unsupported("stopping the program");
                }
                DEFAULT => return Err(Failure::End(Cause::Signal(signal as u8))),
                _ => return unsupported(format!("running a handler of signal {signal}")),
            }
        }
        Ok(())
    }
}
