//! Calls on open files. The program's descriptors are its own, so it cannot close ours.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{self, FileType, FlockOperation, OFlags, RawDir, SeekFrom, Stat};
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Gid, Uid};
use rustix::time::Timespec;

use super::paths::{CLOSE_ON_EXEC, from_host_flags, path_of, to_host_flags};
use super::signals::SIGPIPE;
use super::system::PATIENCE;
use super::{Answer, Call, done, unsupported};
use crate::host;
use crate::memory::{READ, WRITE};

pub const MAX_DESCRIPTORS: usize = 1024;
const MAX_BUFFERS: u64 = 1024;

/// The program's open files, by descriptor.
pub struct Descriptors(Vec<Option<Descriptor>>);

pub struct Descriptor {
    file: OwnedFd,
    /// Only kept to be asked for, since the program can run no other.
    pub close_on_exec: bool,
}

impl Descriptors {
    /// The descriptors that this process was started with, under the same numbers.
    pub fn inherited() -> io::Result<Self> {
        let mut files = Vec::from_iter((0..MAX_DESCRIPTORS).map(|_| None));
        let listed = std::fs::read_dir("/proc/self/fd")?.flatten();
        let numbers: Vec<u32> =
            listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        for number in numbers {
            if let Some(file) = host::inherited(number)? {
                files.resize_with(files.len().max(number as usize + 1), || None);
                files[number as usize] = Some(Descriptor { file, close_on_exec: false });
            }
        }
        Ok(Descriptors(files))
    }

    /// The real path of each.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().flatten().filter_map(|descriptor| path_of(&descriptor.file).ok())
    }

    /// Gives `file` the first free number from `least` on.
    pub fn add(&mut self, file: OwnedFd, least: u64, close_on_exec: bool) -> Answer {
        let mut numbered = (0..).zip(&mut self.0);
        let (number, free) = numbered
            .find(|(number, held)| *number >= least && held.is_none())
            .ok_or(Errno::MFILE)?;
        *free = Some(Descriptor { file, close_on_exec });
        Ok(number)
    }

    pub fn get(&self, number: u64) -> Answer<BorrowedFd<'_>> {
        let descriptor = self.0.get(number as u32 as usize).and_then(Option::as_ref);
        Ok(descriptor.ok_or(Errno::BADF)?.file.as_fd())
    }

    pub fn get_mut(&mut self, number: u64) -> Answer<&mut Descriptor> {
        Ok(self.entry(number)?.as_mut().ok_or(Errno::BADF)?)
    }

    fn entry(&mut self, number: u64) -> Answer<&mut Option<Descriptor>> {
        Ok(self.0.get_mut(number as u32 as usize).ok_or(Errno::BADF)?)
    }
}

impl Call<'_, '_> {
    pub fn file(&self, number: u64) -> Answer<BorrowedFd<'_>> {
        self.kernel.descriptors.get(number)
    }

    pub fn close(&mut self, number: u64) -> Answer {
        done(self.kernel.descriptors.entry(number)?.take().ok_or(Errno::BADF))
    }

    pub fn duplicate(&mut self, number: u64, least: u64, close_on_exec: bool) -> Answer {
        let copy = fcntl_dupfd_cloexec(self.file(number)?, 0)?;
        if least >= MAX_DESCRIPTORS as u64 {
            return Err(Errno::INVAL.into());
        }
        self.kernel.descriptors.add(copy, least, close_on_exec)
    }

    pub fn dup3(&mut self, old: u64, new: u64, flags: u64) -> Answer {
        if old == new || flags & !CLOSE_ON_EXEC != 0 {
            return Err(Errno::INVAL.into());
        }
        let file = fcntl_dupfd_cloexec(self.file(old)?, 0)?;
        *self.kernel.descriptors.entry(new)? = Some(Descriptor { file, close_on_exec: flags != 0 });
        Ok(new)
    }

    pub fn pipe2(&mut self, numbers: u64, flags: u64) -> Answer {
        let status = to_host_flags(flags)?;
        if !(OFlags::NONBLOCK | OFlags::DIRECT).contains(status) {
            return Err(Errno::INVAL.into());
        }
        self.memory.bytes(numbers, 8, WRITE).ok_or(Errno::FAULT)?;
        let (reader, writer) = io::pipe().map_err(|_| Errno::MFILE)?;
        fs::fcntl_setfl(&reader, status - OFlags::DIRECT)?;
        fs::fcntl_setfl(&writer, status)?;
        let mut both = Vec::new();
        for end in [OwnedFd::from(reader), writer.into()] {
            let number = self.kernel.descriptors.add(end, 0, flags & CLOSE_ON_EXEC != 0)?;
            both.extend((number as u32).to_le_bytes());
        }
        self.put(numbers, &both)
    }

    pub fn read(&mut self, number: u64, buffer: u64, length: u64, offset: Option<u64>) -> Answer {
        if length > 0 && offset.is_none() {
            self.wait(number, PollFlags::IN)?;
        }
        let file = self.kernel.descriptors.get(number)?;
        let buffer = self.memory.bytes_mut(buffer, length, WRITE).ok_or(Errno::FAULT)?;
        Ok(match offset {
            Some(offset) => rustix::io::pread(file, buffer, offset)?,
            None => rustix::io::read(file, buffer)?,
        } as u64)
    }

    pub fn readv(&mut self, number: u64, list: u64, count: u64) -> Answer {
        let mut total = 0;
        for (buffer, length) in self.buffers(list, count)? {
            if total > 0
                && events(self.file(number)?, PollFlags::IN, &Timespec::default()).is_empty()
            {
                break;
            }
            let read = self.read(number, buffer, length, None)?;
            total += read;
            if read < length {
                break;
            }
        }
        Ok(total)
    }

    pub fn write(&mut self, number: u64, buffers: &[(u64, u64)], offset: Option<u64>) -> Answer {
        self.wait(number, PollFlags::OUT)?;
        let slice =
            |&(at, length): &(u64, u64)| self.memory.bytes(at, length, READ).map(io::IoSlice::new);
        let slices: Vec<_> =
            buffers.iter().map(slice).collect::<Option<_>>().ok_or(Errno::FAULT)?;
        let written = match offset {
            Some(offset) => rustix::io::pwritev(self.file(number)?, &slices, offset),
            None => rustix::io::writev(self.file(number)?, &slices),
        };
        if written == Err(Errno::PIPE) {
            self.raise(SIGPIPE)?;
        }
        Ok(written? as u64)
    }

    /// The address and length of each `iovec` of a list.
    pub fn buffers(&self, list: u64, count: u64) -> Answer<Vec<(u64, u64)>> {
        if count > MAX_BUFFERS {
            return Err(Errno::INVAL.into());
        }
        let at = |position| list.wrapping_add(2 * position * u64::from(self.word));
        (0..count).map(|position| self.words(at(position)).map(<(u64, u64)>::from)).collect()
    }

    pub fn ppoll(&mut self, list: u64, count: u64, timeout: u64) -> Answer {
        let start = Instant::now();
        let timeout = if timeout == 0 { Duration::MAX } else { self.duration(timeout)? };
        if count > MAX_DESCRIPTORS as u64 {
            return Err(Errno::INVAL.into());
        }
        loop {
            let entries = self.memory.bytes_mut(list, 8 * count, WRITE).ok_or(Errno::FAULT)?;
            let mut ready = 0;
            for [number @ .., wanted, wanted_high, found, high] in entries.as_chunks_mut::<8>().0 {
                let wanted =
                    PollFlags::from_bits_retain(u16::from_le_bytes([*wanted, *wanted_high]));
                let events = match self.kernel.descriptors.get(u32::from_le_bytes(*number).into()) {
                    Ok(file) => events(file, wanted, &Timespec::default()),
                    Err(_) if i32::from_le_bytes(*number) < 0 => PollFlags::empty(),
                    Err(_) => PollFlags::NVAL,
                };
                [*found, *high] = events.bits().to_le_bytes();
                ready += u64::from(!events.is_empty());
            }
            if ready > 0 || start.elapsed() >= timeout {
                return Ok(ready);
            }
            self.kernel.check_interrupt()?;
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn lseek(&mut self, number: u64, offset: u64, whence: u64) -> Answer {
        let from = match whence as u32 {
            0 => SeekFrom::Start(offset),
            1 => SeekFrom::Current(offset as i64),
            2 => SeekFrom::End(offset as i64),
            3 => SeekFrom::Data(offset),
            4 => SeekFrom::Hole(offset),
            _ => return Err(Errno::INVAL.into()),
        };
        Ok(fs::seek(self.file(number)?, from)?)
    }

    pub fn fcntl(&mut self, number: u64, command: u64, argument: u64) -> Answer {
        let file = self.file(number)?;
        match command as u32 {
            0 => self.duplicate(number, argument, false),
            1030 => self.duplicate(number, argument, true),
            1 => Ok(self.kernel.descriptors.get_mut(number)?.close_on_exec.into()),
            2 => self.set_close_on_exec(number, argument & 1 != 0),
            3 => Ok(from_host_flags(fs::fcntl_getfl(file)?)),
            4 => done(fs::fcntl_setfl(file, to_host_flags(argument)?)),
            other => unsupported(format!("`fcntl` with command {other}")),
        }
    }

    pub fn flock(&mut self, number: u64, operation: u64) -> Answer {
        use FlockOperation::*;
        let operation = match operation as u32 {
            1 => LockShared,
            2 => LockExclusive,
            5 => NonBlockingLockShared,
            6 => NonBlockingLockExclusive,
            8 | 12 => Unlock,
            _ => return Err(Errno::INVAL.into()),
        };
        done(fs::flock(self.file(number)?, operation))
    }

    pub fn set_close_on_exec(&mut self, number: u64, is_set: bool) -> Answer {
        self.kernel.descriptors.get_mut(number)?.close_on_exec = is_set;
        Ok(0)
    }

    /// Every advice is a hint.
    pub fn fadvise(&self, number: u64, advice: u64) -> Answer {
        fs::fadvise(self.file(number)?, 0, None, fs::Advice::Normal)?;
        if advice > 5 { Err(Errno::INVAL.into()) } else { Ok(0) }
    }

    pub fn fchown(&mut self, number: u64, owner: u64, group: u64) -> Answer {
        let given = |id: u64| Some(id as u32).filter(|&id| id != u32::MAX);
        done(fs::fchown(
            self.file(number)?,
            given(owner).map(Uid::from_raw),
            given(group).map(Gid::from_raw),
        ))
    }

    pub fn getdents64(&mut self, number: u64, buffer: u64, length: u64) -> Answer {
        // The host's records are as long as the program's, so one batch of them fits.
        let mut room = vec![MaybeUninit::uninit(); length.min(1 << 16) as usize];
        let mut folder = RawDir::new(self.file(number)?, &mut room);
        let mut records = Vec::new();
        while let Some(entry) = folder.next().transpose()? {
            let name = entry.file_name().to_bytes_with_nul();
            let size = (19 + name.len()).next_multiple_of(8);
            let end = records.len() + size;
            let is_known = entry.file_type() != FileType::Unknown;
            records.extend([entry.ino(), entry.next_entry_cookie()].map(u64::to_le_bytes).concat());
            records.extend((size as u16).to_le_bytes());
            records.push(if is_known { (entry.file_type().as_raw_mode() >> 12) as u8 } else { 0 });
            records.extend(name);
            records.resize(end, 0);
            if folder.is_buffer_empty() {
                break;
            }
        }
        self.put(buffer, &records).map(|_| records.len() as u64)
    }

    #[allow(clippy::unnecessary_cast, reason = "the fields' types vary with the host")]
    pub fn put_status(&mut self, address: u64, file: &Stat) -> Answer {
        let pair = |low: u64, high: u64| low | high << 32;
        let words = [
            file.st_dev as u64,
            file.st_ino as u64,
            pair(file.st_mode as u64, file.st_nlink as u64),
            pair(file.st_uid as u64, file.st_gid as u64),
            file.st_rdev as u64,
            0,
            file.st_size as u64,
            file.st_blksize as u64,
            file.st_blocks as u64,
            file.st_atime as u64,
            file.st_atime_nsec as u64,
            file.st_mtime as u64,
            file.st_mtime_nsec as u64,
            file.st_ctime as u64,
            file.st_ctime_nsec as u64,
            0,
        ];
        self.put(address, words.map(u64::to_le_bytes).as_flattened())
    }

    /// Waits here, not in the call itself, where an interrupt would go unseen.
    fn wait(&self, number: u64, event: PollFlags) -> Answer<()> {
        let file = self.file(number)?;
        let mut patience = Timespec::default();
        while events(file, event, &patience).is_empty() {
            let flags = fs::fcntl_getfl(file)?;
            let wrong_way = if event == PollFlags::IN { OFlags::WRONLY } else { OFlags::RDONLY };
            if flags.contains(OFlags::NONBLOCK) || flags & OFlags::ACCMODE == wrong_way {
                break;
            }
            self.kernel.check_interrupt()?;
            patience = PATIENCE;
        }
        Ok(())
    }
}

/// The `wanted` events that `file` has, or gets within `patience`.
fn events(file: BorrowedFd<'_>, wanted: PollFlags, patience: &Timespec) -> PollFlags {
    let mut polled = [PollFd::new(&file, wanted)];
    match poll(&mut polled, Some(patience)) {
        Ok(_) | Err(Errno::INTR) => polled[0].revents(),
        Err(_) => PollFlags::ERR,
    }
}
