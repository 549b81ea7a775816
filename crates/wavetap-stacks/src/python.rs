//! The calling thread's Python frames.
//!
//! Frameworks let go of the interpreter's lock while they launch, and taking it there can deadlock
//! with their own locks. But a thread's frames change only while it runs Python, so they are read
//! without it: by the offsets of each release, and through functions that only read.

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::sync::OnceLock;

use foldhash::HashMap;
use libloading::os::unix::Library;

use crate::raw;

/// The innermost frames that are kept, and the last characters of a name or path.
const MAX_FRAMES: usize = 128;
const MAX_CHARACTERS: isize = 200;
/// A thread that has met more places than this forgets their lines.
const MAX_KNOWN: usize = 1 << 14;

/// In every object and every type of a build with the lock.
const TYPE_AT: usize = 8;
const BASIC_SIZE_AT: usize = 32;
const MEMBERS_AT: usize = 240;

/// Offsets in one release of CPython.
struct Layout {
    /// Leads from the thread's state to its innermost frame.
    innermost: &'static [usize],
    previous: usize,
    code: usize,
    /// `None` where frames are objects, which know their line.
    instruction: Option<usize>,
}

fn layout(minor: u32) -> Option<Layout> {
    let (innermost, previous, code): (&[usize], _, _) = match minor {
        9 | 10 => (&[24], 24, 32),
        11 => (&[56, 8], 48, 32),
        12 => (&[56, 0], 8, 0),
        13 | 14 => (&[72], 8, 0),
        _ => return None,
    };
    Some(Layout { innermost, previous, code, instruction: (minor >= 11).then_some(56) })
}

/// Objects and frames are held as their addresses.
struct Python {
    layout: Layout,
    code_type: usize,
    /// Offsets in a code object.
    name: usize,
    file: usize,
    instructions: usize,
    is_initialized: unsafe extern "C" fn() -> c_int,
    thread_state: unsafe extern "C" fn() -> usize,
    line_of_frame: unsafe extern "C" fn(usize) -> c_int,
    line_of_offset: unsafe extern "C" fn(usize, c_int) -> c_int,
    length: unsafe extern "C" fn(usize) -> isize,
    character: unsafe extern "C" fn(usize, isize) -> u32,
}

static PYTHON: OnceLock<Python> = OnceLock::new();

pub(crate) fn find() {
    let program = Library::this();
    // SAFETY: the function gives a static string, and may be called at any time.
    let version = unsafe {
        let Ok(version) = program.get::<unsafe extern "C" fn() -> *const c_char>("Py_GetVersion")
        else {
            return;
        };
        CStr::from_ptr(version()).to_string_lossy()
    };
    // A build without the lock, or for debugging, has other offsets.
    let is_plain = ["_Py_MergeZeroLocalRefcount", "_Py_NegativeRefcount"]
        // SAFETY: nothing is called.
        .map(|name| unsafe { program.get::<*const ()>(name) }.is_err());
    let minor = version.strip_prefix("3.").and_then(|rest| rest.split('.').next()?.parse().ok());
    let layout = minor.filter(|_| is_plain == [true; 2]).and_then(layout);
    // SAFETY: the layout is that of this release.
    match layout.and_then(|layout| unsafe { bind(&program, layout) }) {
        Some(python) => _ = PYTHON.set(python),
        None => {
            let release = version.split(' ').next().unwrap_or_default();
            let note = format!(
                "wavetap: --stacks shows only native frames for this Python {release}: it reads \
                 the usual builds of CPython 3.9 to 3.14\n"
            );
            let _ = std::io::stderr().write_all(note.as_bytes());
        }
    }
}

/// # Safety
/// `layout` must be that of the interpreter in `program`.
unsafe fn bind(program: &Library, layout: Layout) -> Option<Python> {
    /// A `PyMemberDef`.
    #[repr(C)]
    struct Member(*const c_char, c_int, usize, c_int, *const c_char);
    // SAFETY: the types are those of Python's headers, and a null name ends the members.
    unsafe {
        let code_type = *program.get::<usize>("PyCode_Type").ok()?;
        let members = (0..).map(|at| &*(word(code_type + MEMBERS_AT) as *const Member).add(at));
        let members = members.take_while(|member| !member.0.is_null());
        let offset = |name| Some(members.clone().find(|it| CStr::from_ptr(it.0) == name)?.2);
        Some(Python {
            layout,
            code_type,
            name: offset(c"co_qualname").or(offset(c"co_name"))?,
            file: offset(c"co_filename")?,
            instructions: word(code_type + BASIC_SIZE_AT),
            is_initialized: *program.get("Py_IsInitialized").ok()?,
            thread_state: *program.get("PyGILState_GetThisThreadState").ok()?,
            line_of_frame: *program.get("PyFrame_GetLineNumber").ok()?,
            line_of_offset: *program.get("PyCode_Addr2Line").ok()?,
            length: *program.get("PyUnicode_GetLength").ok()?,
            character: *program.get("PyUnicode_ReadChar").ok()?,
        })
    }
}

/// An address inside the interpreter.
pub(crate) fn address() -> Option<u64> {
    Some(PYTHON.get()?.code_type as u64)
}

/// # Safety
/// A pointer must lie at `address`.
unsafe fn word(address: usize) -> usize {
    // SAFETY: as for this function.
    unsafe { *(address as *const usize) }
}

/// Where a frame is. A freed code object's address may be used again, but hardly with both of its
/// strings' too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    code: usize,
    name: usize,
    file: usize,
    /// The offset of the instruction, or the line itself where frames know it.
    position: c_int,
}

/// What a thread remembers of the places that it has been.
#[derive(Default)]
pub(crate) struct Lines {
    known: HashMap<Place, String>,
    places: Vec<Place>,
}

impl Lines {
    /// Appends the thread's frames, the outermost first. Gives whether there are any.
    pub(crate) fn append(&mut self, stack: &mut Vec<u8>) -> bool {
        let Some(python) = PYTHON.get() else { return false };
        self.places.clear();
        self.places.extend(python.places().take(MAX_FRAMES + 1));
        if self.places.len() > MAX_FRAMES {
            self.places.pop();
            stack.extend_from_slice(raw::CUT);
        }
        if self.known.len() >= MAX_KNOWN {
            self.known.clear();
        }
        for &place in self.places.iter().rev() {
            // SAFETY: the place is that of a frame of this thread, which keeps its code alive.
            let line = self.known.entry(place).or_insert_with(|| unsafe { python.line(place) });
            stack.extend_from_slice(line.as_bytes());
        }
        !self.places.is_empty()
    }
}

impl Python {
    /// Of the calling thread's frames, the innermost first.
    fn places(&self) -> impl Iterator<Item = Place> {
        let Layout { innermost, previous, code, instruction } = self.layout;
        let present = |address: usize| (address != 0).then_some(address);
        // SAFETY: the offsets are this release's, and the frames stay as they are until this thread
        // returns to the interpreter.
        unsafe {
            let state =
                ((self.is_initialized)() != 0).then(|| (self.thread_state)()).and_then(present);
            let first = innermost.iter().fold(state, |from, offset| present(word(from? + offset)));
            let frames = std::iter::successors(first, move |frame| present(word(frame + previous)));
            frames.filter_map(move |frame| {
                // The low bits may be flags. Where C calls Python there is a frame without code.
                let code = present(word(frame + code) & !3)?;
                (word(code + TYPE_AT) == self.code_type).then_some(())?;
                let position = match instruction {
                    Some(at) => word(frame + at).wrapping_sub(code + self.instructions) as c_int,
                    None => (self.line_of_frame)(frame),
                };
                let (name, file) = (word(code + self.name), word(code + self.file));
                Some(Place { code, name, file, position })
            })
        }
    }

    /// # Safety
    /// The place's code must be alive.
    unsafe fn line(&self, place: Place) -> String {
        // SAFETY: as for this function. Code holds its two strings.
        unsafe {
            let text = |string| {
                let length = (self.length)(string);
                let kept = (length - MAX_CHARACTERS).max(0)..length;
                let characters = kept.map(|at| char::from_u32((self.character)(string, at)));
                characters
                    .map(|it| it.filter(|it| !it.is_control()).unwrap_or('?'))
                    .collect::<String>()
            };
            let (name, file) = (text(place.name), text(place.file));
            let line = match self.layout.instruction {
                Some(_) => (self.line_of_offset)(place.code, place.position),
                None => place.position,
            };
            // These are the interpreter's own: of a call from C in 3.12, and after `__init__` since.
            let is_shim = file == name && matches!(&*name, "<interpreter trampoline>" | "__init__");
            if is_shim || file == "<shim>" {
                String::new()
            } else {
                format!("{name} ({file}:{line})\n")
            }
        }
    }
}
