//! Gives names to the native frames of raw stacks, from the files that they lie in.

use std::cell::RefCell;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Sym, Symbolizer};
use cpp_demangle::{DemangleOptions, Symbol};
use foldhash::HashMap;
use wavetap_stacks::raw::{self, File, Frame};

/// Past either, all is forgotten and read again, so that memory stays flat.
const MAX_FRAMES: usize = 1 << 18;
const MAX_FILES: usize = 512;

struct Symbols {
    symbolizer: Symbolizer,
    /// The lines for each address that was met, by file.
    files: HashMap<(PathBuf, Option<i64>), HashMap<u64, String>>,
    frames: usize,
}

impl Default for Symbols {
    fn default() -> Self {
        let symbolizer = Symbolizer::builder().enable_demangling(false).build();
        Self { symbolizer, files: HashMap::default(), frames: 0 }
    }
}

/// The column `stack` for a raw one. Empty if it has no frames.
pub(super) fn symbolise(stack: &str) -> String {
    thread_local! {
        // Not a part of the collector, which could then not move between threads.
        static SYMBOLS: RefCell<Symbols> = RefCell::default();
    }
    SYMBOLS.with_borrow_mut(|symbols| {
        if symbols.frames > MAX_FRAMES || symbols.files.len() > MAX_FILES {
            *symbols = Symbols::default();
        }
        let mut text = String::new();
        for frame in raw::frames(stack) {
            match frame {
                Frame::Named(line) => text.extend([line, "\n"]),
                Frame::Native(file, address) => text += symbols.lines(file, address),
            }
        }
        text.pop();
        text
    })
}

impl Symbols {
    fn lines(&mut self, file: File<'_>, address: u64) -> &str {
        let known = self.files.entry((file.path.into(), file.changed_ns)).or_default();
        known.entry(address).or_insert_with(|| {
            self.frames += 1;
            let module = file.path.file_name().unwrap_or_default().to_string_lossy();
            let find = |debug_syms| {
                let source = Source::Elf(Elf { debug_syms, ..Elf::new(file.path) });
                let found = self.symbolizer.symbolize_single(&source, Input::VirtOffset(address));
                found.ok()?.into_sym()
            };
            // Debugging information may be in a form that cannot be read.
            match file.is_unchanged().then(|| find(true).or_else(|| find(false))).flatten() {
                Some(symbol) => lines_of(&symbol, &module),
                None => format!("{address:#x} ({module})\n"),
            }
        })
    }
}

/// A line for the function, and one for each that was inlined into it at that address.
fn lines_of(symbol: &Sym<'_>, module: &str) -> String {
    let inlined =
        symbol.inlined.iter().map(|function| (&function.name, function.code_info.as_ref()));
    let mut lines = String::new();
    for (name, source) in [(&symbol.name, symbol.code_info.as_deref())].into_iter().chain(inlined) {
        let place = match source {
            Some(CodeInfo { file, line: Some(line), .. }) => {
                format!("{}:{line}", Path::new(file).file_name().unwrap_or(file).display())
            }
            _ => module.into(),
        };
        let _ = writeln!(lines, "{}", format!("{} ({place})", short_name(name)).replace('\n', " "));
    }
    lines
}

/// Without parameters and templates' arguments, which in PyTorch run to kilobytes for a frame.
fn short_name(name: &str) -> String {
    if let Ok(rust) =
        rustc_demangle::try_demangle(name).map(|it| (format!("{it:#}"), it.to_string()))
        && rust.0 != rust.1
    {
        return rust.0;
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name.as_bytes()).ok()).flatten();
    let Some(plain) = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()) else {
        return name.into();
    };
    let (mut short, mut depth) = (String::new(), 0);
    for character in plain.chars() {
        let is_operator =
            depth == 0 && short.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match character {
            '<' if !is_operator => {
                short += if depth == 0 { "<…>" } else { "" };
                depth += 1;
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(character),
            _ => {}
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_short_and_still_tell_the_function() {
        for (mangled, short) in [
            ("main", "main"),
            ("_ZN2at6native6addmm_ERNS_6TensorE", "at::native::addmm_"),
            ("_ZNSt6vectorISt4pairIiiESaIS1_EE5clearEv", "std::vector<…>::clear"),
            ("_ZN1AlsEi", "A::operator<<"),
            ("_ZN1AIiEptEv", "A<…>::operator->"),
            ("_ZN4demo3run17h0123456789abcdefE", "demo::run"),
            ("_Z", "_Z"),
        ] {
            assert_eq!(short_name(mangled), short);
        }
    }
}
