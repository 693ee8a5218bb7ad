//! Calls about time, limits and the machine.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, Timespec, clock_gettime};

use super::descriptors::MAX_DESCRIPTORS;
use super::load::STACK_SIZE;
use super::{Answer, Call, unsupported};
use crate::memory::WRITE;

pub const TICKS_PER_SECOND: u64 = 100;
pub const CLONE_THREAD: u64 = 0x1_0000;
/// The longest wait between two looks at the interrupt.
pub const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub fn clock(number: u64) -> Answer<ClockId> {
    Ok(match number as i32 {
        0 => ClockId::Realtime,
        1 => ClockId::Monotonic,
        2 => ClockId::ProcessCPUTime,
        3 => ClockId::ThreadCPUTime,
        4 => ClockId::MonotonicRaw,
        5 => ClockId::RealtimeCoarse,
        6 => ClockId::MonotonicCoarse,
        7 => ClockId::Boottime,
        other @ (..0 | 8 | 9 | 11) => return unsupported(format!("clock {other}")),
        _ => return Err(Errno::INVAL.into()),
    })
}

fn now(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

impl Call<'_, '_> {
    pub fn time(&self, address: u64) -> Answer<Timespec> {
        let [seconds, nanoseconds] = self.words(address)?;
        Ok(Timespec { tv_sec: seconds as _, tv_nsec: nanoseconds as _ })
    }

    pub fn duration(&self, address: u64) -> Answer<Duration> {
        Ok(self.time(address)?.try_into().map_err(|_| Errno::INVAL)?)
    }

    pub fn put_time(&mut self, address: u64, time: Timespec) -> Answer {
        self.put_words(address, &[time.tv_sec as u64, time.tv_nsec as u64])
    }

    pub fn gettimeofday(&mut self, address: u64, zone: u64) -> Answer {
        self.put_words(zone, &[0])?;
        let time = now(ClockId::Realtime);
        self.put_words(address, &[time.as_secs(), time.subsec_micros().into()])
    }

    pub fn times(&mut self, address: u64) -> Answer {
        let ticks = |clock| now(clock).as_millis() as u64 * TICKS_PER_SECOND / 1000;
        self.put_words(address, &[ticks(ClockId::ProcessCPUTime), 0, 0, 0])?;
        Ok(ticks(ClockId::Monotonic))
    }

    /// All time counts as the program's own, and nothing else is measured.
    pub fn getrusage(&mut self, who: u64, address: u64) -> Answer {
        let time = match who as i32 {
            // The process and its one thread; its children.
            0 | 1 => now(ClockId::ProcessCPUTime),
            -1 => Duration::ZERO,
            _ => return Err(Errno::INVAL.into()),
        };
        let mut usage = [0; 18];
        (usage[0], usage[1]) = (time.as_secs(), time.subsec_micros().into());
        self.put_words(address, &usage)
    }

    pub fn sleep(&mut self, number: u64, flags: u64, time: u64) -> Answer {
        const ABSOLUTE: u64 = 1;
        let (clock, time) = (clock(number)?, self.duration(time)?);
        if (2..=6).contains(&number) {
            return unsupported(format!("sleeping by clock {number}"));
        }
        let end = if flags & ABSOLUTE == 0 { now(clock).saturating_add(time) } else { time };
        while let Some(left) = end.checked_sub(now(clock)) {
            self.kernel.check_interrupt()?;
            std::thread::sleep(left.min(PATIENCE.try_into().expect("a positive time")));
        }
        Ok(0)
    }

    /// There is nobody to wake, and nobody to be woken by.
    pub fn futex(&mut self, address: u64, operation: u64, expected: u64) -> Answer {
        let held = self.memory.load(address, 4).ok_or(Errno::FAULT)? as u32;
        match operation & 0x7f {
            // `FUTEX_WAIT` and `FUTEX_WAKE`, each also with a bit set.
            0 | 9 if held != expected as u32 => Err(Errno::AGAIN.into()),
            0 | 9 => unsupported("waiting for another thread"),
            1 | 10 => Ok(0),
            other => unsupported(format!("`futex` with operation {other}")),
        }
    }

    /// One processor, so that programs which count them start no threads.
    pub fn sched_getaffinity(&mut self, length: u64, set: u64) -> Answer {
        if length < 8 { Err(Errno::INVAL.into()) } else { self.put_words(set, &[1]).map(|_| 8) }
    }

    pub fn uname(&mut self, address: u64) -> Answer {
        let host = rustix::system::uname();
        let fields = [c"Linux", host.nodename(), c"6.1.0", host.version(), c"riscv64", c"(none)"];
        let mut names = [[0; 65]; 6];
        for (name, field) in names.iter_mut().zip(fields) {
            name[..field.count_bytes()].copy_from_slice(field.to_bytes());
        }
        self.put(address, names.as_flattened())
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields' types vary with the host")]
    pub fn sysinfo(&mut self, address: u64) -> Answer {
        let host = rustix::system::sysinfo();
        let memory = [host.totalram, host.freeram, host.sharedram, host.bufferram];
        let mut words = vec![host.uptime as u64];
        words.extend(
            [&host.loads[..], &memory, &[host.totalswap, host.freeswap]]
                .concat()
                .into_iter()
                .map(|word| word as u64),
        );
        words.extend([host.procs.into(), 0, 0, host.mem_unit.into()]);
        self.put_words(address, &words)
    }

    /// New limits would be the profiler's too.
    pub fn prlimit(&mut self, process: u64, resource: u64, new: u64, old: u64) -> Answer {
        use Resource::*;
        #[rustfmt::skip]
        const BY_NUMBER: [Resource; 16] = [
            Cpu, Fsize, Data, Stack, Core, Rss, Nproc, Nofile, Memlock, As, Locks, Sigpending,
            Msgqueue, Nice, Rtprio, Rttime,
        ];
        if new != 0 {
            return unsupported("changing a resource limit");
        } else if ![0, std::process::id()].contains(&(process as u32)) {
            return unsupported("asking for the limits of another process");
        }
        let limits = match *BY_NUMBER.get(resource as usize).ok_or(Errno::INVAL)? {
            Stack => [STACK_SIZE; 2],
            Nofile => [MAX_DESCRIPTORS as u64; 2],
            other => {
                let host = getrlimit(other);
                [host.current, host.maximum].map(|limit| limit.unwrap_or(u64::MAX))
            }
        };
        self.put_words(old, &limits)
    }

    /// The three flags that exist choose among sources that are the same.
    pub fn getrandom(&mut self, buffer: u64, length: u64, flags: u64) -> Answer {
        if flags > 0b111 {
            return Err(Errno::INVAL.into());
        }
        let buffer = self.memory.bytes_mut(buffer, length, WRITE).ok_or(Errno::FAULT)?;
        let filled = File::open("/dev/urandom").and_then(|mut source| source.read_exact(buffer));
        Ok(filled.map(|()| length).map_err(|_| Errno::NOSYS)?)
    }
}
