//! Walks a copy of another process's stack, with the tables of the files that it has mapped.

use std::fs::File;
use std::ops::{Deref, Range};
use std::os::unix::fs::OpenOptionsExt;
use std::rc::Rc;

use framehop::x86_64::CacheX86_64;
use libc::{Elf64_Ehdr, Elf64_Phdr, PF_X, PT_LOAD};
use memmap2::Mmap;

use crate::modules::{Bytes, Module, Modules, Role};
use crate::raw;

/// The code of a process. A forked child's is a clone.
#[derive(Clone, Default)]
pub struct AddressSpace(Modules);

/// What walks remember of the tables, for any number of processes.
#[derive(Default)]
pub struct Walker(CacheX86_64);

struct Part(Rc<Mmap>, Range<usize>);

impl Deref for Part {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.get(self.1.clone()).unwrap_or_default()
    }
}

impl AddressSpace {
    /// The process has mapped the file at `path` from `offset` on, to run it.
    pub fn map(&mut self, range: Range<u64>, path: &str, offset: u64) {
        let file = open(path).map(Rc::new);
        let segments = file.as_ref().and_then(|file| segments(file)).unwrap_or_default();
        let is_it = |segment: &&Elf64_Phdr| {
            let is_code = segment.p_type == PT_LOAD && segment.p_flags & PF_X != 0;
            is_code && offset < segment.p_offset.saturating_add(segment.p_filesz)
        };
        let shift =
            segments.iter().find(is_it).map_or(0, |it| it.p_vaddr.wrapping_sub(it.p_offset));
        let bias = range.start.wrapping_sub(offset).wrapping_sub(shift);
        let module =
            Module { range, bias, role: Role::Program, file_line: raw::file_line(path).into() };
        self.0.add(module, &segments, |segment, part| {
            let at =
                |address: u64| segment.p_offset.wrapping_add(address - segment.p_vaddr) as usize;
            Some(Rc::new(Part(file.clone()?, at(part.start)..at(part.end))) as Bytes)
        });
    }

    /// The raw stack of a thread with these instruction, stack and frame pointers. `memory` is what
    /// lay at its stack pointer.
    pub fn stack(&self, walker: &mut Walker, registers: [u64; 3], memory: &[u8]) -> Vec<u8> {
        let read = |address: u64| {
            let rest = memory.get(address.checked_sub(registers[1])? as usize..)?;
            rest.first_chunk().copied().map(u64::from_le_bytes)
        };
        let (mut frames, mut stack) = (Vec::new(), Vec::new());
        if !self.0.walk(registers, &mut walker.0, read, &(0..0), &mut frames) {
            stack.extend_from_slice(raw::CUT);
        }
        self.0.write(&frames, |_| String::new(), &mut stack);
        stack
    }
}

fn open(path: &str) -> Option<Mmap> {
    // Others are names such as `[vdso]`, or a driver's device.
    (path.starts_with('/') && std::fs::metadata(path).ok()?.is_file()).then_some(())?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    // SAFETY: a process is running this file, and could not bear a change to it either.
    unsafe { Mmap::map(&file) }.ok()
}

fn segments(file: &[u8]) -> Option<Vec<Elf64_Phdr>> {
    /// # Safety
    /// Any bytes must be a `T`.
    unsafe fn read<T>(file: &[u8], offset: usize) -> Option<T> {
        let bytes = file.get(offset..)?.get(..size_of::<T>())?;
        // SAFETY: as for this function, and there are enough of them.
        Some(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
    }
    file.starts_with(b"\x7fELF\x02").then_some(())?;
    // SAFETY: both structures hold only integers.
    unsafe {
        let Elf64_Ehdr { e_phoff, e_phnum, .. } = read(file, 0)?;
        let table = file.get(e_phoff as usize..)?;
        (0..e_phnum.into())
            .map(|index: usize| read(table, index * size_of::<Elf64_Phdr>()))
            .collect()
    }
}
