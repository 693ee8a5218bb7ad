//! The system calls of Linux on RISC-V, for one thread.
//!
//! The program has the user's files, through descriptors and a current folder of its own. Each
//! pointer that it passes is looked up in its memory, and never reaches the host as an address.
//! A flag or request is served as Linux serves it, or ends the run. Only hints may be ignored.

mod descriptors;
mod ioctl;
pub mod load;
mod mappings;
mod paths;
mod signals;
mod system;

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use descriptors::Descriptors;
use load::Start;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use signals::Signals;
use synth_isa::Error;
use synth_isa::term::mask;

use super::ending::Cause;
use super::memory::{Memory, READ};
use super::objects::Objects;
use super::{Launch, Process};

/// The calls whose arguments are the same for 32 bits as for 64, which freestanding programs use.
const FOR_ANY_WIDTH: [u64; 17] =
    [35, 56, 57, 63, 64, 65, 66, 93, 94, 96, 129, 172, 214, 215, 226, 259, 278];

/// What the system knows of the process.
pub struct Kernel<'a> {
    descriptors: Descriptors,
    folder: OwnedFd,
    program: OwnedFd,
    sysroot: Option<PathBuf>,
    heap: std::ops::Range<u64>,
    signals: Signals,
    copies: mappings::Copies,
    /// The host's umask, to restore if the program has changed it.
    host_umask: Option<Mode>,
    interrupt: &'a AtomicBool,
    pub opened: BTreeSet<PathBuf>,
}

/// One call in progress.
struct Call<'a, 'k> {
    kernel: &'a mut Kernel<'k>,
    memory: &'a mut Memory,
    objects: &'a mut Objects,
    /// The bytes in a pointer.
    word: u8,
}

/// How a call fails: with an error for the program, or with the end of the run.
enum Failure {
    Error(Errno),
    End(Cause),
}

type Answer<T = u64> = Result<T, Failure>;

impl From<Errno> for Failure {
    fn from(error: Errno) -> Self {
        Failure::Error(error)
    }
}

fn unsupported<T>(what: impl Into<String>) -> Answer<T> {
    Err(Failure::End(Cause::Unsupported(what.into())))
}

/// The answer of a call that gives nothing.
fn done<T>(result: Result<T, Errno>) -> Answer {
    Ok(result.map(|_| 0)?)
}

impl<'a> Kernel<'a> {
    pub fn new(
        program: &Path,
        launch: &Launch,
        start: &Start,
        interrupt: &'a AtomicBool,
    ) -> Result<Self, Error> {
        let fault =
            |what: &str, error: std::io::Error| Error::io(format!("cannot open {what}: {error}"));
        let absolute = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let descriptors =
            Descriptors::inherited().map_err(|error| fault("the inherited descriptors", error))?;
        Ok(Kernel {
            opened: descriptors.paths().collect(),
            descriptors,
            folder: paths::open_folder(rustix::fs::CWD, ".".as_ref())
                .map_err(|error| fault("the current folder", error.into()))?,
            program: rustix::fs::open(program, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
                .map_err(|error| fault("the program", error.into()))?,
            sysroot: launch.sysroot.as_deref().map(absolute),
            heap: start.heap..start.heap,
            signals: Signals::inherited(),
            copies: mappings::Copies::new(&start.loaded),
            host_umask: None,
            interrupt,
        })
    }

    /// Makes the call that the registers ask for.
    pub(super) fn serve(&mut self, process: &mut Process<'_>) -> Result<(), Cause> {
        let Process { integers, slots, memory, objects, .. } = process;
        let [arguments @ .., _, number]: [u64; 8] =
            std::array::from_fn(|position| slots[integers.argument(position)]);
        let mut call = Call { kernel: self, memory, objects, word: (integers.width / 8) as u8 };
        let result =
            match call.kernel.check_interrupt().and_then(|()| call.dispatch(number, arguments)) {
                Ok(result) => result,
                Err(Failure::Error(error)) => -i64::from(error.raw_os_error()) as u64,
                Err(Failure::End(cause)) => return Err(cause),
            };
        slots[integers.argument(0)] = result & mask(integers.width);
        Ok(())
    }

    /// A fault, as the system would report it.
    pub(super) fn explain(&self, cause: Cause) -> Cause {
        self.copies.explain(cause)
    }

    fn check_interrupt(&self) -> Answer<()> {
        match self.interrupt.load(Ordering::Relaxed) {
            true => Err(Failure::End(Cause::Interrupted)),
            false => Ok(()),
        }
    }
}

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        self.host_umask.map(rustix::process::umask);
    }
}

impl Call<'_, '_> {
    fn dispatch(&mut self, number: u64, [a, b, c, d, e, f]: [u64; 6]) -> Answer {
        use rustix::{fs, process};
        let mode = |bits: u64| Mode::from_raw_mode(bits as u32);
        match number {
            _ if self.word == 4 && !FOR_ANY_WIDTH.contains(&number) => {
                unsupported(format!("system call {number} from a 32-bit program"))
            }
            46 | 64 | 66 | 68 if self.is_mapped_shared(a) => unsupported(mappings::SHARED_CHANGE),
            17 => self.getcwd(a, b),
            23 => self.duplicate(a, 0, false),
            24 => self.dup3(a, b, c),
            25 => self.fcntl(a, b, c),
            29 => self.ioctl(a, b, c),
            32 => self.flock(a, b),
            34 => self.at(a, b, |folder, path| done(fs::mkdirat(folder, path, mode(c)))),
            35 => {
                self.at(a, b, |folder, path| done(fs::unlinkat(folder, path, paths::at_flags(c))))
            }
            36 => self.symlinkat(a, b, c),
            37 => self.linkat([a, b], [c, d], e),
            46 => done(fs::ftruncate(self.file(a)?, b)),
            48 => self.faccessat(a, b, c),
            49 => self.chdir(a),
            50 => self.fchdir(a),
            52 => done(fs::fchmod(self.file(a)?, mode(b))),
            53 => {
                self.at(a, b, |at, path| done(fs::chmodat(at, path, mode(c), paths::at_flags(0))))
            }
            55 => self.fchown(a, b, c),
            56 => self.openat(a, b, c, mode(d)),
            57 => self.close(a),
            59 => self.pipe2(a, b),
            61 => self.getdents64(a, b, c),
            62 => self.lseek(a, b, c),
            63 => self.read(a, b, c, None),
            64 => self.write(a, &[(b, c)], None),
            65 => self.readv(a, b, c),
            66 => self.write(a, &self.buffers(b, c)?, None),
            67 => self.read(a, b, c, Some(d)),
            68 => self.write(a, &[(b, c)], Some(d)),
            73 => self.with_signal_mask(d, |call| call.ppoll(a, b, c)),
            78 => self.readlinkat(a, b, c, d),
            79 => self.fstatat(a, b, c, d),
            80 => self.put_status(b, &fs::fstat(self.file(a)?)?),
            82 | 83 => done(fs::fsync(self.file(a)?)),
            88 => self.utimensat(a, b, c, d),
            93 | 94 => Err(Failure::End(Cause::Exit(a as u8))),
            96 | 172 | 178 => Ok(std::process::id().into()),
            98 => self.futex(a, b, c),
            101 => self.sleep(1, 0, a),
            113 => self.put_time(b, rustix::time::clock_gettime(system::clock(a)?)),
            114 => self.put_time(b, rustix::time::clock_getres(system::clock(a)?)),
            115 => self.sleep(a, b, c),
            123 => self.sched_getaffinity(b, c),
            129 | 130 => self.kill(a, b),
            131 => self.kill(b, c),
            132 => self.sigaltstack(a, b),
            134 => self.sigaction(a, b, c),
            135 => self.sigprocmask(a, b, c),
            153 => self.times(a),
            160 => self.uname(a),
            165 => self.getrusage(a, b),
            166 => self.umask(mode(a)),
            169 => self.gettimeofday(a, b),
            173 => Ok(std::os::unix::process::parent_id().into()),
            174 => Ok(process::getuid().as_raw().into()),
            175 => Ok(process::geteuid().as_raw().into()),
            176 => Ok(process::getgid().as_raw().into()),
            177 => Ok(process::getegid().as_raw().into()),
            179 => self.sysinfo(a),
            214 => self.brk(a),
            215 => self.munmap(a, b),
            216 => self.mremap(a, b, c, d),
            220 if a & system::CLONE_THREAD != 0 => unsupported("starting a second thread"),
            220 => unsupported("starting another process"),
            221 | 281 => unsupported("running another program"),
            222 => self.mmap(a, b, c, d, e, f),
            223 => self.fadvise(a, d),
            226 => self.mprotect(a, b, c),
            227 => self.msync(a, b, c),
            233 => self.madvise(a, b, c),
            259 => {
                self.memory.note_code_written();
                Ok(0)
            }
            261 => self.prlimit(a, b, c, d),
            276 => self.renameat2([a, b], [c, d], e),
            278 => self.getrandom(a, b, c),
            // sched_yield: there is no other thread.
            124 => Ok(0),
            // The C library does without these: set_robust_list, riscv_hwprobe, statx, rseq,
            // clone3 and faccessat2.
            99 | 258 | 291 | 293 | 435 | 439 => Err(Errno::NOSYS.into()),
            _ => unsupported(format!("system call {number}")),
        }
    }

    /// `N` words of the program's width.
    fn words<const N: usize>(&self, address: u64) -> Answer<[u64; N]> {
        let size = u64::from(self.word);
        self.memory.bytes(address, N as u64 * size, READ).ok_or(Errno::FAULT)?;
        Ok(std::array::from_fn(|at| self.memory.peek(address + at as u64 * size, self.word)))
    }

    /// Writes bytes, and answers 0.
    fn put(&mut self, address: u64, bytes: &[u8]) -> Answer {
        done(self.memory.write(address, bytes).ok_or(Errno::FAULT))
    }

    /// Writes 64-bit words unless `address` is null, and answers 0.
    fn put_words(&mut self, address: u64, words: &[u64]) -> Answer {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        if address == 0 { Ok(0) } else { self.put(address, &bytes) }
    }
}
