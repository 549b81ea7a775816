//! The programs and libraries of a process, and the walk through their frames.
//!
//! Few libraries keep frame pointers, so it goes by the tables that C++ exceptions use.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::rc::Rc;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, Unwinder};
use libc::{Elf64_Phdr, PT_GNU_EH_FRAME, PT_LOAD};

use crate::raw;

/// The innermost native frames that are kept.
const MAX_FRAMES: usize = 256;

/// A part of a module's unwinding tables.
pub(crate) type Bytes = Rc<dyn Deref<Target = [u8]>>;

#[derive(Clone)]
struct Table(Bytes);

impl Deref for Table {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Whose code a module is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Program,
    Probe,
    Vendor,
}

pub(crate) struct Module {
    /// Where it is in the process.
    pub(crate) range: Range<u64>,
    /// What is added to the file's own addresses.
    pub(crate) bias: u64,
    pub(crate) role: Role,
    /// From [`raw::file_line`].
    pub(crate) file_line: OnceCell<String>,
}

/// The instruction, stack and frame pointers.
pub(crate) type Registers = [u64; 3];

#[derive(Clone, Default)]
pub(crate) struct Modules {
    unwinder: UnwinderX86_64<Table>,
    by_start: BTreeMap<u64, Rc<Module>>,
}

impl Modules {
    /// Adds `module` in the place of any that it overlaps. `read` gives the part of a loaded segment
    /// at a range of the file's own addresses.
    pub(crate) fn add(
        &mut self,
        module: Module,
        segments: &[Elf64_Phdr],
        read: impl Fn(&Elf64_Phdr, Range<u64>) -> Option<Bytes>,
    ) {
        let Module { ref range, bias, .. } = module;
        while let Some(start) = self.last_before(range.end, range.start).map(|it| it.range.start) {
            self.by_start.remove(&start);
            self.unwinder.remove_module(start);
        }
        let tables = tables(segments, read).unwrap_or_default();
        self.unwinder.add_module(framehop::Module::new(String::new(), range.clone(), bias, tables));
        self.by_start.insert(range.start, Rc::new(module));
    }

    /// The last module that starts before `end`, if it ends after `start`.
    fn last_before(&self, end: u64, start: u64) -> Option<&Module> {
        let (_, module) = self.by_start.range(..end).next_back()?;
        (module.range.end > start).then_some(module)
    }

    pub(crate) fn at(&self, address: u64) -> Option<&Module> {
        self.last_before(address.saturating_add(1), address)
    }

    /// Adds the address of each frame to `frames`, the innermost first, up to one in `stop`. `read`
    /// gives a word of the stack. Gives whether the walk came to its end.
    pub(crate) fn walk(
        &self,
        [ip, sp, bp]: Registers,
        cache: &mut CacheX86_64,
        read: impl Fn(u64) -> Option<u64>,
        stop: &Range<u64>,
        frames: &mut Vec<u64>,
    ) -> bool {
        let mut read = |address| read(address).ok_or(());
        let registers = UnwindRegsX86_64::new(ip, sp, bp);
        let mut walk = self.unwinder.iter_frames(ip, registers, cache, &mut read);
        for _ in 0..MAX_FRAMES {
            match walk.next().map(|frame| frame.map(|frame| frame.address_for_lookup())) {
                Ok(Some(address)) if !stop.contains(&address) => frames.push(address),
                Ok(_) => return true,
                Err(_) => break,
            }
        }
        false
    }

    /// Appends `frames`, which are from [`walk`](Self::walk), to a raw stack.
    pub(crate) fn write(&self, frames: &[u64], path: fn(&Module) -> String, stack: &mut Vec<u8>) {
        let mut chosen = None;
        for &address in frames.iter().rev() {
            let Some(module) = self.at(address) else {
                stack.extend_from_slice(b"?\n");
                continue;
            };
            if chosen.replace(module.range.start) != Some(module.range.start) {
                let line = module.file_line.get_or_init(|| raw::file_line(&path(module)));
                stack.extend_from_slice(line.as_bytes());
            }
            raw::append_address(stack, address.wrapping_sub(module.bias));
        }
    }
}

/// Section headers are not loaded, so `.eh_frame` is found through its index, and is taken to
/// reach to the end of its segment.
fn tables(
    segments: &[Elf64_Phdr],
    read: impl Fn(&Elf64_Phdr, Range<u64>) -> Option<Bytes>,
) -> Option<ExplicitModuleSectionInfo<Table>> {
    /// Version 1, and a distance of four bytes to the tables. Every linker writes this.
    const INDEX_BEGINS: [u8; 2] = [1, 0x1b];
    let to_end = |start: u64| {
        segments.iter().filter(|it| it.p_type == PT_LOAD).find_map(|segment| {
            let end = segment.p_vaddr.checked_add(segment.p_filesz)?;
            (segment.p_vaddr..end).contains(&start).then_some(())?;
            Some((start..end, Table(read(segment, start..end)?)))
        })
    };
    let start = segments.iter().find(|segment| segment.p_type == PT_GNU_EH_FRAME)?.p_vaddr;
    let (index_range, index) = to_end(start)?;
    let distance = index.strip_prefix(&INDEX_BEGINS)?.get(2..)?.first_chunk()?;
    let (range, frames) =
        to_end(start.wrapping_add_signed(4 + i64::from(i32::from_le_bytes(*distance))))?;
    Some(ExplicitModuleSectionInfo {
        eh_frame_hdr_svma: Some(index_range),
        eh_frame_hdr: Some(index),
        eh_frame_svma: Some(range),
        eh_frame: Some(frames),
        ..Default::default()
    })
}

impl Default for Table {
    fn default() -> Self {
        Self(Rc::new(Vec::new()))
    }
}
