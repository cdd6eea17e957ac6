//! Loads one relocatable ELF object for x86-64 into this process, without LLVM.
//!
//! It knows what LLVM emits for position-independent code in the small model, and refuses all else. An object becomes
//! one mapping, whose pages are never writable and executable at once:
//!
//! ```text
//! code and constants | a gate for each symbol | (from the next page) variables
//! ```
//!
//! A *gate* holds a symbol's address and a jump through it, for what may be more than 2 GB away.

mod pages;

use std::collections::HashMap;
use std::ffi::CString;

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation, RelocationFlags,
    RelocationTarget, SectionIndex, SymbolKind, SymbolSection, elf,
};
use pages::{PAGE, Pages};

/// Loaded code, which is unmapped when this is dropped.
pub struct Library {
    functions: Vec<Function>,
    _pages: Pages,
}

pub struct Function {
    pub name: String,
    pub address: usize,
    pub size: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("the symbol {0} is unknown")]
    UnknownSymbol(String),
    #[error("the object is malformed")]
    Malformed,
    #[error("there is no memory for code: {0}")]
    Memory(#[from] std::io::Error),
}

impl From<object::Error> for Error {
    fn from(_: object::Error) -> Error {
        Error::Malformed
    }
}

type File<'a> = ElfFile64<'a, LittleEndian>;

const GATE_SIZE: usize = 16;
/// The second half of a gate: `jmp [rip - 14]`, and two traps.
const JUMP: [u8; 8] = [0xff, 0x25, 0xf2, 0xff, 0xff, 0xff, 0xcc, 0xcc];
/// Within this, every part of a mapping can reach every other.
const LARGEST_SIZE: usize = 1 << 30;

impl Library {
    /// A symbol for which `given` has no address comes from the process.
    pub fn load(object_code: &[u8], given: &dyn Fn(&str) -> Option<usize>) -> Result<Library, Error> {
        let file = File::parse(object_code).map_err(|_| Error::Unsupported("a format other than ELF".into()))?;
        if !cfg!(target_arch = "x86_64") || file.architecture() != Architecture::X86_64 {
            return Err(Error::Unsupported("a machine other than x86-64".into()));
        }
        if file.kind() != ObjectKind::Relocatable {
            return Err(Error::Malformed);
        }
        let layout = Layout::of(&file)?;
        let mut addresses = HashMap::new();
        let mut functions = Vec::new();
        let pages = Pages::filled(layout.size, layout.code_size, |memory| {
            let base = memory.as_ptr().addr();
            for symbol in file.symbols() {
                let Some(address) = layout.address_of(&symbol, base, given)? else { continue };
                let gate = layout.gates + GATE_SIZE * symbol.index().0;
                memory[gate..][..GATE_SIZE].copy_from_slice(&[address.to_le_bytes(), JUMP].concat());
                addresses.insert(symbol.index(), Target { address, gate: (base + gate) as u64 });
                if symbol.kind() == SymbolKind::Text && !symbol.is_undefined() {
                    let (name, size) = (symbol.name()?.into(), symbol.size() as usize);
                    functions.push(Function { name, address: address as usize, size });
                }
            }
            for section in file.sections() {
                let Some(&start) = layout.sections.get(&section.index()) else { continue };
                let (data, contents) = (section.data()?, &mut memory[start..][..section.size() as usize]);
                contents[..data.len()].copy_from_slice(data);
                for (offset, relocation) in section.relocations() {
                    let RelocationTarget::Symbol(symbol) = relocation.target() else { return Err(Error::Malformed) };
                    let place = contents.get_mut(offset as usize..).ok_or(Error::Malformed)?;
                    relocate(place, &relocation, addresses.get(&symbol).ok_or(Error::Malformed)?)?;
                }
            }
            Ok(())
        })?;
        Ok(Library { functions, _pages: pages })
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn address_of(&self, name: &str) -> Result<usize, Error> {
        let function = self.functions.iter().find(|function| function.name == name);
        function.map(|function| function.address).ok_or_else(|| Error::UnknownSymbol(name.into()))
    }
}

/// Offsets in the mapping.
#[derive(Default)]
struct Layout {
    sections: HashMap<SectionIndex, usize>,
    gates: usize,
    code_size: usize,
    size: usize,
}

impl Layout {
    fn of(file: &File) -> Result<Layout, Error> {
        let mut layout = Layout::default();
        layout.place_sections(file, false)?;
        layout.gates = layout.reserve(GATE_SIZE * file.elf_symbol_table().len(), GATE_SIZE)?;
        layout.code_size = layout.reserve(0, PAGE)?;
        layout.place_sections(file, true)?;
        Ok(layout)
    }

    fn place_sections(&mut self, file: &File, are_writable: bool) -> Result<(), Error> {
        for section in file.sections() {
            let header = section.elf_section_header();
            let has = |flag: u32| header.sh_flags.get(LittleEndian) & u64::from(flag) != 0;
            // Nothing unwinds through this code.
            if !has(elf::SHF_ALLOC) || has(elf::SHF_WRITE) != are_writable || section.name()? == ".eh_frame" {
                continue;
            }
            // Other sections ask more of a loader, such as running constructors.
            let name = section.name()?;
            if ![".text", ".rodata", ".data", ".bss"].iter().any(|plain| name.starts_with(plain)) {
                return Err(Error::Unsupported(format!("the section {name}")));
            }
            let start = self.reserve(section.size() as usize, section.align().max(1) as usize)?;
            self.sections.insert(section.index(), start);
        }
        Ok(())
    }

    fn reserve(&mut self, size: usize, alignment: usize) -> Result<usize, Error> {
        if !PAGE.is_multiple_of(alignment) || size > LARGEST_SIZE.saturating_sub(self.size) {
            return Err(Error::Unsupported("a section of this size or alignment".into()));
        }
        let start = self.size.next_multiple_of(alignment);
        self.size = start + size;
        Ok(start)
    }

    /// None for a symbol that code cannot refer to, such as the name of a file.
    fn address_of(
        &self,
        symbol: &ElfSymbol64<LittleEndian>,
        base: usize,
        given: &dyn Fn(&str) -> Option<usize>,
    ) -> Result<Option<u64>, Error> {
        let name = symbol.name()?;
        if symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC {
            return Err(Error::Unsupported(format!("the indirect function {name}")));
        }
        Ok(match symbol.section() {
            SymbolSection::Section(index) => {
                self.sections.get(&index).map(|start| ((base + start) as u64).wrapping_add(symbol.address()))
            }
            SymbolSection::Undefined => {
                let address = given(name).or_else(|| in_process(name));
                Some(address.ok_or_else(|| Error::UnknownSymbol(name.into()))? as u64)
            }
            _ => None,
        })
    }
}

fn in_process(name: &str) -> Option<usize> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name ends in a zero.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.addr()).filter(|&address| address != 0)
}

struct Target {
    address: u64,
    gate: u64,
}

/// `place` starts at the field to fill.
fn relocate(place: &mut [u8], relocation: &Relocation, target: &Target) -> Result<(), Error> {
    let RelocationFlags::Elf { r_type } = relocation.flags() else { return Err(Error::Malformed) };
    let (here, addend) = (place.as_ptr().addr() as u64, relocation.addend());
    let distance = |to: u64| i32::try_from(to.wrapping_add_signed(addend).wrapping_sub(here) as i64).ok();
    let mut write =
        |bytes: &[u8]| place.get_mut(..bytes.len()).map(|field| field.copy_from_slice(bytes)).ok_or(Error::Malformed);
    let distance = match r_type {
        elf::R_X86_64_64 => return write(&target.address.wrapping_add_signed(addend).to_le_bytes()),
        elf::R_X86_64_PC32 => distance(target.address),
        elf::R_X86_64_PLT32 => distance(target.address).or_else(|| distance(target.gate + 8)),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => distance(target.gate),
        _ => return Err(Error::Unsupported(format!("the relocation {r_type}"))),
    };
    write(&distance.ok_or_else(|| Error::Unsupported("a direct reference to something far".into()))?.to_le_bytes())
}
