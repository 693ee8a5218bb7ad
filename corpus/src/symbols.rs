//! From an address in an ELF file to its function, and to its source line where there is DWARF.

use std::borrow::Cow;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

/// The names in one file. A file that is stripped or damaged has none.
#[derive(Default)]
pub struct Symbols<'a> {
    /// By start.
    functions: Vec<Function<'a>>,
    /// The address and the contents of each.
    segments: Vec<(u64, &'a [u8])>,
    lines: Option<addr2line::Context<EndianSlice<'a, LittleEndian>>>,
}

struct Function<'a> {
    start: u64,
    end: u64,
    name: &'a str,
}

impl<'a> Symbols<'a> {
    /// Reads the symbol tables and the debugging sections.
    pub fn new(bytes: &'a [u8]) -> Self {
        let Ok(file) = object::File::parse(bytes) else { return Self::default() };
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let mut functions: Vec<_> = symbols.filter_map(|symbol| function(&file, &symbol)).collect();
        // Of several names for one address, the public one has the fewest underscores.
        functions.sort_by_key(|f| (f.start, f.name.find(|c| c != '_'), f.name.len(), f.name));
        functions.dedup_by_key(|function| function.start);
        // A label inside a function does not end it.
        let sized: Vec<_> = symbols_with_size(&file);
        functions.retain(|function| {
            let before = sized.partition_point(|span| span.start < function.start);
            before == 0 || sized[before - 1].end <= function.start
        });
        let section = |id: SectionId| {
            let data = file.section_by_name(id.name()).and_then(|found| found.data().ok());
            Ok::<_, ()>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
        };
        let lines =
            Dwarf::load(section).ok().and_then(|all| addr2line::Context::from_dwarf(all).ok());
        let segments =
            file.segments().filter_map(|s| Some((s.address(), s.data().ok()?))).collect();
        Symbols { functions, segments, lines }
    }

    /// The bytes from `address` to the end of its segment.
    pub fn code(&self, address: u64) -> Option<&'a [u8]> {
        let rest =
            |&(start, data): &(u64, &'a [u8])| data.get(address.checked_sub(start)? as usize..);
        self.segments.iter().filter_map(rest).find(|rest| !rest.is_empty())
    }

    /// The symbol of the function that holds `address`.
    pub fn function(&self, address: u64) -> Option<&'a str> {
        let after = self.functions.partition_point(|function| function.start <= address);
        let function = &self.functions[after.checked_sub(1)?];
        (address < function.end).then_some(function.name)
    }

    /// The same, as its language spells it.
    pub fn demangled(&self, address: u64) -> Option<Cow<'a, str>> {
        // A plain name may look like a mangled type: `f` is `float`.
        let name = self.function(address)?;
        let is_mangled = name.starts_with("_Z") || name.starts_with("_R");
        Some(if is_mangled { addr2line::demangle_auto(name.into(), None) } else { name.into() })
    }

    /// `file:line`.
    pub fn source(&self, address: u64) -> Option<String> {
        let location = self.lines.as_ref()?.find_location(address).ok()??;
        Some(format!("{}:{}", location.file?, location.line?))
    }
}

/// A function, or a label of hand-written code, which reaches to the end of its section.
fn function<'a>(file: &object::File<'a>, symbol: &object::Symbol<'a, '_>) -> Option<Function<'a>> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let name =
        symbol.name().ok().filter(|name| !name.is_empty() && !name.starts_with(['$', '.']))?;
    let end = match symbol.size() {
        0 => section.address().checked_add(section.size())?,
        size => symbol.address().checked_add(size)?,
    };
    let is_code = matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Unknown)
        && section.kind() == object::SectionKind::Text;
    is_code.then_some(Function { start: symbol.address(), end, name })
}

fn symbols_with_size(file: &object::File<'_>) -> Vec<std::ops::Range<u64>> {
    let sized =
        file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let mut spans: Vec<_> =
        sized.map(|s| s.address()..s.address().saturating_add(s.size())).collect();
    spans.sort_by_key(|span| (span.start, span.end));
    spans
}
