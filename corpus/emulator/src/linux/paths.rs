//! Calls that name a file.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Access, AtFlags, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::mappings::SHARED_CHANGE;
use super::{Answer, Call, done, unsupported};
use crate::memory::{EXECUTE, Permissions, READ, WRITE};

const CURRENT_FOLDER: i32 = -100;
const MAX_PATH: u64 = 4096;
pub const CLOSE_ON_EXEC: u64 = 0o2000000;
const SIGNAL_DRIVEN: u64 = 0o20000;

/// The program's value of each flag. Some hosts have others.
const OPEN_FLAGS: [(u64, OFlags); 16] = [
    (0o1, OFlags::WRONLY),
    (0o2, OFlags::RDWR),
    (0o100, OFlags::CREATE),
    (0o200, OFlags::EXCL),
    (0o400, OFlags::NOCTTY),
    (0o1000, OFlags::TRUNC),
    (0o2000, OFlags::APPEND),
    (0o4000, OFlags::NONBLOCK),
    // rustix's `DSYNC` has the value of `SYNC`.
    (0o10000, OFlags::from_bits_retain(0o10000)),
    (0o40000, OFlags::DIRECT),
    (0o200000, OFlags::DIRECTORY),
    (0o400000, OFlags::NOFOLLOW),
    (0o1000000, OFlags::NOATIME),
    (0o4010000, OFlags::SYNC),
    (0o10000000, OFlags::PATH),
    (0o20200000, OFlags::TMPFILE),
];

/// As on Linux, a bit that is no flag is ignored.
pub fn to_host_flags(flags: u64) -> Answer<OFlags> {
    if flags & SIGNAL_DRIVEN != 0 {
        return unsupported("`O_ASYNC`");
    }
    let set = OPEN_FLAGS.into_iter().filter(|&(bits, _)| flags & bits == bits);
    Ok(set.map(|(_, host)| host).collect())
}

pub fn from_host_flags(flags: OFlags) -> u64 {
    let set = OPEN_FLAGS.into_iter().filter(|(_, host)| flags.contains(*host));
    set.fold(0, |all, (flag, _)| all | flag)
}

pub fn at_flags(flags: u64) -> AtFlags {
    AtFlags::from_bits_retain(flags as u32)
}

/// An absolute `path` under the `sysroot` if it is there, and else `path` itself.
pub fn in_sysroot(sysroot: Option<&Path>, path: &Path) -> PathBuf {
    let relative = path.strip_prefix("/").ok().filter(|rest| !rest.as_os_str().is_empty());
    let moved = sysroot.zip(relative).map(|(sysroot, rest)| sysroot.join(rest));
    moved.filter(|moved| moved.exists()).unwrap_or_else(|| path.into())
}

pub fn open_folder(from: impl AsFd, path: &Path) -> Result<OwnedFd, Errno> {
    fs::openat(from, path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
}

/// The host's link to an open file.
fn link_to(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

/// The path by which the host knows an open file.
pub fn path_of(file: impl AsFd) -> Result<PathBuf, Errno> {
    let link = fs::readlink(link_to(file), Vec::new())?;
    Ok(OsString::from_vec(link.into_bytes()).into())
}

/// Whether a file shows a process's memory, by whatever links it was reached. The program's own
/// process is the profiler's.
fn shows_memory(file: &OwnedFd) -> Result<bool, Errno> {
    if fs::fstatfs(file)?.f_type != fs::PROC_SUPER_MAGIC {
        return Ok(false);
    }
    let path = path_of(file)?;
    let names = ["mem", "kcore", "maps", "smaps", "pagemap", "auxv", "environ", "cmdline"];
    Ok(path != Path::new("/proc/cmdline") && names.iter().any(|name| path.ends_with(name)))
}

impl Call<'_, '_> {
    /// Calls `act` with the folder and the path that two arguments stand for.
    pub fn at<T>(
        &self,
        folder: u64,
        path: u64,
        act: impl FnOnce(BorrowedFd<'_>, &Path) -> Answer<T>,
    ) -> Answer<T> {
        let path = self.resolve(self.path(path)?)?;
        match folder as i32 == CURRENT_FOLDER || path.is_absolute() {
            true => act(self.kernel.folder.as_fd(), &path),
            false => act(self.file(folder)?, &path),
        }
    }

    /// As [`Call::at`], but looks in the sysroot first. This is for the calls in which QEMU does,
    /// so no name is ever made, moved or removed there.
    fn at_sysroot<T>(
        &self,
        folder: u64,
        path: u64,
        act: impl FnOnce(BorrowedFd<'_>, &Path) -> Answer<T>,
    ) -> Answer<T> {
        let sysroot = self.kernel.sysroot.as_deref();
        self.at(folder, path, |folder, path| act(folder, &in_sysroot(sysroot, path)))
    }

    pub fn openat(&mut self, folder: u64, path: u64, flags: u64, mode: Mode) -> Answer {
        let close_on_exec = flags & CLOSE_ON_EXEC != 0;
        let flags = to_host_flags(flags)? | OFlags::CLOEXEC;
        let mut file = self.at_sysroot(folder, path, |folder, path| {
            let status = || fs::statat(folder, path, AtFlags::empty()).ok();
            match flags.contains(OFlags::TRUNC) && self.kernel.copies.is_shared(status) {
                true => unsupported(SHARED_CHANGE),
                false => Ok(fs::openat(folder, path, flags, mode)?),
            }
        })?;
        let process = PathBuf::from(format!("/proc/{}", std::process::id()));
        if path_of(&file).is_ok_and(|path| path.starts_with(&process) && path.ends_with("fd")) {
            return unsupported("listing descriptors through /proc");
        } else if shows_memory(&file)? {
            if path_of(&file)? != process.join("maps") {
                return Err(Errno::ACCESS.into());
            }
            file = self.guest_maps()?;
        }
        self.kernel.opened.extend(path_of(&file));
        self.kernel.descriptors.add(file, 0, close_on_exec)
    }

    /// The program's address space in the manner of `/proc`, where the C library finds its stack.
    fn guest_maps(&self) -> Answer<OwnedFd> {
        let line = |(span, permissions): (Range<u64>, Permissions)| {
            let letters = [(READ, 'r'), (WRITE, 'w'), (EXECUTE, 'x')];
            let [r, w, x] =
                letters.map(|(bit, letter)| if permissions & bit == 0 { '-' } else { letter });
            format!("{:08x}-{:08x} {r}{w}{x}p 00000000 00:00 0\n", span.start, span.end)
        };
        let text: String = self.memory.mappings().map(line).collect();
        let file = fs::memfd_create("maps", fs::MemfdFlags::CLOEXEC)?;
        rustix::io::pwrite(&file, text.as_bytes(), 0)?;
        Ok(file)
    }

    pub fn fstatat(&mut self, folder: u64, path: u64, status: u64, flags: u64) -> Answer {
        let found =
            self.at_sysroot(folder, path, |at, path| Ok(fs::statat(at, path, at_flags(flags))?))?;
        self.put_status(status, &found)
    }

    pub fn faccessat(&mut self, folder: u64, path: u64, access: u64) -> Answer {
        let access = Access::from_bits_retain(access as _);
        self.at(folder, path, |at, path| done(fs::accessat(at, path, access, AtFlags::empty())))
    }

    pub fn readlinkat(&mut self, folder: u64, path: u64, buffer: u64, length: u64) -> Answer {
        if length as i32 <= 0 {
            return Err(Errno::INVAL.into());
        }
        let target = self.at_sysroot(folder, path, |at, path| Ok(fs::readlinkat(at, path, [])?))?;
        let mut target = target.into_bytes();
        target.truncate(length as usize);
        self.put(buffer, &target).map(|_| target.len() as u64)
    }

    pub fn symlinkat(&mut self, target: u64, folder: u64, path: u64) -> Answer {
        let target = self.path(target)?;
        self.at(folder, path, |folder, path| done(fs::symlinkat(target, folder, path)))
    }

    pub fn linkat(&mut self, old: [u64; 2], new: [u64; 2], flags: u64) -> Answer {
        self.at(old[0], old[1], |from, old| {
            self.at(new[0], new[1], |to, new| done(fs::linkat(from, old, to, new, at_flags(flags))))
        })
    }

    pub fn renameat2(&mut self, old: [u64; 2], new: [u64; 2], flags: u64) -> Answer {
        let flags = RenameFlags::from_bits_retain(flags as u32);
        self.at(old[0], old[1], |from, old| {
            self.at(new[0], new[1], |to, new| done(fs::renameat_with(from, old, to, new, flags)))
        })
    }

    pub fn utimensat(&mut self, folder: u64, path: u64, times: u64, flags: u64) -> Answer {
        let now = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
        let time =
            |offset| if times == 0 { Ok(now) } else { self.time(times.wrapping_add(offset)) };
        let times = Timestamps { last_access: time(0)?, last_modification: time(16)? };
        match path {
            0 => done(fs::futimens(self.file(folder)?, &times)),
            _ => self.at_sysroot(folder, path, |at, path| {
                done(fs::utimensat(at, path, &times, at_flags(flags)))
            }),
        }
    }

    pub fn chdir(&mut self, path: u64) -> Answer {
        self.kernel.folder = open_folder(&self.kernel.folder, &self.resolve(self.path(path)?)?)?;
        Ok(0)
    }

    pub fn fchdir(&mut self, number: u64) -> Answer {
        self.kernel.folder = open_folder(self.file(number)?, ".".as_ref())?;
        Ok(0)
    }

    pub fn getcwd(&mut self, buffer: u64, length: u64) -> Answer {
        let path = [path_of(&self.kernel.folder)?.as_os_str().as_bytes(), &[0]].concat();
        if path.len() as u64 > length {
            return Err(Errno::RANGE.into());
        }
        self.put(buffer, &path).map(|_| path.len() as u64)
    }

    pub fn umask(&mut self, mask: Mode) -> Answer {
        let old = rustix::process::umask(mask);
        self.kernel.host_umask.get_or_insert(old);
        Ok(old.as_raw_mode().into())
    }

    fn path(&self, address: u64) -> Answer<PathBuf> {
        let mut bytes = Vec::new();
        for offset in 0..MAX_PATH {
            match self.memory.load(address.wrapping_add(offset), 1).ok_or(Errno::FAULT)? {
                0 => return Ok(OsString::from_vec(bytes).into()),
                byte => bytes.push(byte as u8),
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// The host's path for one of the program's. They differ where it leads through a link to one
    /// of the program's descriptors, its current folder or its own file.
    fn resolve(&self, path: PathBuf) -> Answer<PathBuf> {
        let process = format!("/proc/{}", std::process::id());
        let roots = ["/proc/self", "/proc/thread-self", &process, "/dev"];
        let Some(rest) = roots.iter().find_map(|root| path.strip_prefix(root).ok()) else {
            return Ok(path);
        };
        let mut names = rest.iter();
        let descriptor = |number| self.file(number).map_err(|_| Errno::NOENT);
        let file = match (path.starts_with("/dev"), names.next().and_then(OsStr::to_str)) {
            (true, Some("stdin")) => descriptor(0)?,
            (true, Some("stdout")) => descriptor(1)?,
            (true, Some("stderr")) => descriptor(2)?,
            (false, Some("cwd")) => self.kernel.folder.as_fd(),
            (false, Some("exe")) => self.kernel.program.as_fd(),
            (_, Some("fd")) => match names.next().and_then(|name| name.to_str()?.parse().ok()) {
                Some(number) => descriptor(number)?,
                None => return Ok(path),
            },
            _ => return Ok(path),
        };
        Ok(link_to(file).iter().chain(names).collect())
    }
}
