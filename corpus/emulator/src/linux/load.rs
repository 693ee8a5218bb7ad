//! Starts a process as Linux does: the program's segments, its interpreter's, and the stack.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{FileKind, LittleEndian, Object as _, ObjectSection, elf};
use rustix::process::{getegid, geteuid, getgid, getuid};
use synth_isa::description::versioned_extensions;
use synth_isa::term::Width;
use synth_isa::{Error, ErrorKind, Machine};

use super::paths::in_sysroot;
use super::system::TICKS_PER_SECOND;
use crate::memory::{EXECUTE, Memory, PAGE, Permissions, READ, WRITE};
use crate::objects::{Object, Objects};
use crate::riscv::Integers;
use crate::slots::Slots;
use crate::{Launch, Process};

pub const STACK_SIZE: u64 = 8 << 20;
/// Unmapped room below the stack, so that overflowing it faults.
const STACK_GUARD: u64 = 1 << 20;
/// Where a position-independent program goes.
const PROGRAM_BASE: u64 = 0x1000_0000;

/// Where a process begins.
pub struct Start {
    pub entry: u64,
    /// The first address after the program.
    pub heap: u64,
    /// The pages that were filled from a file, with their permissions.
    pub loaded: Loaded,
}

pub type Loaded = Vec<(Range<u64>, Permissions)>;

/// What the loader needs of an ELF file.
pub struct Image<'a> {
    pub width: Width,
    is_movable: bool,
    entry: u64,
    pub segments: Vec<Segment<'a>>,
    /// The offset of the program headers, the size of one, and their number.
    headers: [u64; 3],
    interpreter: Option<&'a Path>,
    stack: Permissions,
}

pub struct Segment<'a> {
    pub address: u64,
    pub offset: u64,
    size: u64,
    pub contents: &'a [u8],
    pub permissions: Permissions,
}

pub(crate) fn start<'m>(
    machine: &'m Machine,
    objects: Vec<Object>,
    launch: &Launch,
) -> Result<(Process<'m>, Start), Error> {
    let program = &objects[0].clone();
    let image = Image::parse(program)?;
    let memory = Memory::new(image.width).map_err(|error| {
        Error::limit(format!("cannot reserve addresses for the program: {error}; see `ulimit -v`"))
    })?;
    let mut process = Process {
        machine,
        integers: Integers::of(machine, image.width)?,
        slots: Slots::new(machine),
        memory,
        objects: Objects::new(objects),
    };
    let bias = if image.is_movable { PROGRAM_BASE } else { 0 };
    let mut loaded = process.load(program, &image, bias)?;
    let room = process.memory.find_free(STACK_GUARD + STACK_SIZE);
    let room = room.ok_or_else(|| refusal(program, "it leaves no room for a stack"))?;
    process.memory.map(&room, 0);
    process.memory.map(&(room.start + STACK_GUARD..room.end), image.stack);

    let program_entry = image.entry.wrapping_add(bias);
    let (entry, base) = match image.interpreter {
        Some(path) => process.load_interpreter(path, launch, &mut loaded)?,
        None => (program_entry, 0),
    };
    let [headers_offset, header_size, header_count] = image.headers;
    let first = &image.segments[0];
    let headers =
        bias.wrapping_add(first.address).wrapping_sub(first.offset).wrapping_add(headers_offset);
    let extensions = "imafdc".bytes().fold(0, |bits, letter| bits | 1 << (letter - b'a'));
    let auxiliary = [
        (auxiliary::PHDR, headers),
        (auxiliary::PHENT, header_size),
        (auxiliary::PHNUM, header_count),
        (auxiliary::PAGESZ, PAGE),
        (auxiliary::BASE, base),
        (auxiliary::ENTRY, program_entry),
        (auxiliary::UID, getuid().as_raw().into()),
        (auxiliary::EUID, geteuid().as_raw().into()),
        (auxiliary::GID, getgid().as_raw().into()),
        (auxiliary::EGID, getegid().as_raw().into()),
        (auxiliary::HWCAP, extensions),
        (auxiliary::CLKTCK, TICKS_PER_SECOND),
        (auxiliary::SECURE, 0),
    ];
    process
        .fill_stack(room.end, launch, &auxiliary)
        .ok_or_else(|| refusal(program, "its arguments and environment do not fit its stack"))?;
    Ok((process, Start { entry, heap: (bias + image.end()).next_multiple_of(PAGE), loaded }))
}

/// Keys of the auxiliary vector.
mod auxiliary {
    pub const PHDR: u64 = 3;
    pub const PHENT: u64 = 4;
    pub const PHNUM: u64 = 5;
    pub const PAGESZ: u64 = 6;
    pub const BASE: u64 = 7;
    pub const ENTRY: u64 = 9;
    pub const UID: u64 = 11;
    pub const EUID: u64 = 12;
    pub const GID: u64 = 13;
    pub const EGID: u64 = 14;
    pub const HWCAP: u64 = 16;
    pub const CLKTCK: u64 = 17;
    pub const SECURE: u64 = 23;
    pub const RANDOM: u64 = 25;
    pub const EXECFN: u64 = 31;
}

fn refusal(object: &Object, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot run {}: {cause}", object.path.display()))
}

impl Object {
    /// The name of the bundled machine that it was built for. One that does not say gets every
    /// extension.
    pub fn machine(&self) -> Result<String, Error> {
        let (width, stated) = (Image::parse(self)?.width, self.architecture());
        let listed =
            stated.as_ref().and_then(|name| versioned_extensions(name.get(4..)?, "zsx").ok());
        let has = |extension: &&str| {
            let gives = |name: &str| name == *extension || (name, *extension) == ("zca", "c");
            listed.as_ref().is_none_or(|listed| listed.iter().any(|&(name, _)| gives(name)))
        };
        let letters: String = ["i", "m", "a", "f", "d", "c"].into_iter().filter(has).collect();
        let base = format!("rv{width}{}", letters.replace("imafd", "g"));
        let named = ["zba", "zbb", "zbs", "zicond"].into_iter().filter(has);
        Ok(named.fold(base, |name, extension| format!("{name}_{extension}")))
    }

    fn architecture(&self) -> Option<String> {
        const TAG: char = '\x05';
        let file = object::File::parse(&*self.bytes).ok()?;
        let attributes =
            String::from_utf8_lossy(file.section_by_name(".riscv.attributes")?.data().ok()?);
        let mut values = attributes.split('\0').filter_map(|text| Some(text.rsplit_once(TAG)?.1));
        values.find(|value| value.starts_with("rv")).map(String::from)
    }
}

impl<'a> Image<'a> {
    pub fn parse(object: &'a Object) -> Result<Self, Error> {
        let image = match FileKind::parse(&*object.bytes) {
            Ok(FileKind::Elf32) => Self::read::<elf::FileHeader32<LittleEndian>>(&object.bytes, 32),
            _ => Self::read::<elf::FileHeader64<LittleEndian>>(&object.bytes, 64),
        };
        image.map_err(|cause| refusal(object, cause))
    }

    fn read<Header>(bytes: &'a [u8], width: Width) -> Result<Self, &'static str>
    where
        Header: FileHeader<Endian = LittleEndian>,
    {
        const DAMAGED: &str = "the file is damaged or cut short";
        let order = LittleEndian;
        let header = Header::parse(bytes).map_err(|_| DAMAGED)?;
        if header.e_machine(order) != elf::EM_RISCV {
            return Err("it is not for RISC-V");
        } else if ![elf::ET_EXEC, elf::ET_DYN].contains(&header.e_type(order)) {
            return Err("it is not a linked program");
        }
        let headers = header.program_headers(order, bytes).map_err(|_| DAMAGED)?;
        let mut image = Image {
            width,
            is_movable: header.e_type(order) == elf::ET_DYN,
            entry: header.e_entry(order).into(),
            segments: Vec::new(),
            headers: [
                header.e_phoff(order).into(),
                header.e_phentsize(order).into(),
                headers.len() as u64,
            ],
            interpreter: None,
            stack: READ | WRITE,
        };
        for segment in headers {
            let flags = [(elf::PF_R, READ), (elf::PF_W, WRITE), (elf::PF_X, EXECUTE)].into_iter();
            let permissions = flags
                .filter(|&(flag, _)| segment.p_flags(order).contains(flag))
                .map(|(_, bit)| bit)
                .sum();
            let (address, size): (u64, u64) =
                (segment.p_vaddr(order).into(), segment.p_memsz(order).into());
            if segment.p_type(order) == elf::PT_LOAD && size > 0 {
                let contents = segment.data(order, bytes).map_err(|()| DAMAGED)?;
                if contents.len() as u64 > size || address.checked_add(size).is_none() {
                    return Err(DAMAGED);
                }
                let offset = segment.p_offset(order).into();
                image.segments.push(Segment { address, offset, size, contents, permissions });
            } else if segment.p_type(order) == elf::PT_GNU_STACK {
                image.stack |= permissions;
            } else if let Some(path) = segment.interpreter(order, bytes).map_err(|_| DAMAGED)? {
                image.interpreter = Some(OsStr::from_bytes(path).as_ref());
            }
        }
        if image.segments.is_empty() { Err("it has nothing to load") } else { Ok(image) }
    }

    fn end(&self) -> u64 {
        self.segments.iter().map(|segment| segment.address + segment.size).max().unwrap_or(0)
    }
}

impl Process<'_> {
    fn load(&mut self, object: &Object, image: &Image<'_>, bias: u64) -> Result<Loaded, Error> {
        let mut loaded = Loaded::new();
        for segment in &image.segments {
            let address = segment.address.saturating_add(bias);
            let span = self.memory.span(address, segment.size).ok_or_else(|| {
                refusal(
                    object,
                    format_args!("its segment at {address:#x} is outside the address space"),
                )
            })?;
            // Two segments may share a page.
            let shared = self.memory.permissions(span.start).unwrap_or(0);
            self.memory.map(&span, segment.permissions);
            self.memory.map(&(span.start..span.start + PAGE), segment.permissions | shared);
            let contents = self.memory.bytes_mut(address, segment.contents.len() as u64, 0);
            contents.expect("just mapped").copy_from_slice(segment.contents);
            let filled = self.memory.span(address, segment.contents.len() as u64);
            loaded.extend(filled.map(|pages| (pages, segment.permissions)));
            self.objects.map(
                address..address + segment.size,
                object,
                segment.address,
                segment.offset,
            );
        }
        Ok(loaded)
    }

    /// Gives its entry and its base.
    fn load_interpreter(
        &mut self,
        path: &Path,
        launch: &Launch,
        loaded: &mut Loaded,
    ) -> Result<(u64, u64), Error> {
        let found = in_sysroot(launch.sysroot.as_deref(), path);
        if !found.exists() {
            let mend = match &launch.sysroot {
                Some(sysroot) => format!(", which is not under {}", sysroot.display()),
                None => "; name a sysroot that has its libraries".into(),
            };
            let cause = format_args!("it is dynamically linked and needs {}{mend}", path.display());
            let kind = if launch.sysroot.is_some() { ErrorKind::Io } else { ErrorKind::NoSysroot };
            return Err(Error::of(kind, refusal(&self.objects.list()[0], cause).brief()));
        }
        let interpreter = Object::read(&found)?;
        let image = Image::parse(&interpreter)?;
        let room = self.memory.find_free(image.end());
        let room = room.filter(|_| image.is_movable && image.width == self.integers.width);
        let base = room.ok_or_else(|| refusal(&interpreter, "it does not suit the program"))?.start;
        loaded.extend(self.load(&interpreter, &image, base)?);
        Ok((image.entry.wrapping_add(base), base))
    }

    fn fill_stack(&mut self, top: u64, launch: &Launch, auxiliary: &[(u64, u64)]) -> Option<()> {
        let name = self.objects.list()[0].path.as_os_str();
        let arguments = || [name].into_iter().chain(launch.arguments.iter().map(AsRef::as_ref));
        let environment = || launch.environment.iter().map(AsRef::as_ref);
        // The seed of stack canaries is fixed, so that runs repeat.
        let mut strings = b"synth profile 01".to_vec();
        let mut offsets = Vec::new();
        for string in arguments().chain(environment()) {
            offsets.push(strings.len() as u64);
            strings.extend(OsStr::as_bytes(string).iter().chain(&[0]));
        }
        let base = top.checked_sub(strings.len() as u64)?;
        self.memory.write(base, &strings)?;

        let pointers: Vec<u64> = offsets.iter().map(|offset| base + offset).collect();
        let (arguments, environment) = pointers.split_at(arguments().count());
        let mut words = [&[arguments.len() as u64], arguments, &[0], environment, &[0]].concat();
        let last = [(auxiliary::RANDOM, base), (auxiliary::EXECFN, arguments[0]), (0, 0)];
        words.extend(auxiliary.iter().chain(&last).flat_map(|&(key, value)| [key, value]));
        let size = self.integers.width as usize / 8;
        let table: Vec<u8> =
            words.iter().flat_map(|w| w.to_le_bytes().into_iter().take(size)).collect();
        let stack_pointer = base.checked_sub(table.len() as u64)? / 16 * 16;
        self.slots[self.integers.stack_pointer()] = stack_pointer;
        self.memory.write(stack_pointer, &table)
    }
}
