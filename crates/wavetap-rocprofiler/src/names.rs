//! The names of the interface's values, and the parameters of traced functions.
//!
//! They are plain text until a tool asks, so that other processes pay nothing for them.

use std::ffi::{CStr, CString, c_char};
use std::sync::{LazyLock, Mutex};

use foldhash::{HashMap, HashSet};
use wavetap_engine::{contain, lock};

/// One value of an enumeration. For a function, the name is the function's.
pub(crate) struct Value {
    pub(crate) number: i32,
    pub(crate) name: &'static CStr,
    pub(crate) parameters: Vec<Parameter>,
}

/// A parameter, as it lies in the union of its library's arguments.
pub(crate) struct Parameter {
    pub(crate) name: &'static CStr,
    pub(crate) declared: &'static CStr,
    pub(crate) offset: usize,
    pub(crate) size: usize,
}

impl Value {
    pub(crate) fn text(&self) -> &'static str {
        self.name.to_str().unwrap_or_default()
    }

    fn parse(line: &str) -> Option<Self> {
        let parameter = |text: &str| {
            let mut parts = text.split(':');
            let (name, declared) = (keep(parts.next()?), keep(parts.next()?));
            let (offset, size) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some(Parameter { name, declared, offset, size })
        };
        let mut parts = line.split(';');
        let (number, name) = (parts.next()?.parse().ok()?, keep(parts.next()?));
        Some(Self { number, name, parameters: parts.map(parameter).collect::<Option<_>>()? })
    }
}

/// The values of `rocprofiler_NAME_t`, but for negative ones and `LAST`.
pub(crate) fn values(name: &str) -> &'static [Value] {
    static ALL: LazyLock<HashMap<&str, Vec<Value>>> = LazyLock::new(|| {
        let enumerations = include_str!("generated/names.txt").split("\n=").skip(1);
        let parse = |text: &'static str| {
            let (name, lines) = text.split_once('\n')?;
            Some((name, lines.lines().filter_map(Value::parse).collect()))
        };
        enumerations.filter_map(parse).collect()
    });
    ALL.get(name).map_or(&[], Vec::as_slice)
}

pub(crate) fn value(enumeration: &str, number: i32) -> Option<&'static Value> {
    values(enumeration).iter().find(|value| value.number == number)
}

/// The name of a constant; null if there is none.
pub(crate) fn constant(enumeration: &str, number: i32) -> *const c_char {
    let found = contain(|| value(enumeration, number)).flatten();
    found.map_or(std::ptr::null(), |value| value.name.as_ptr())
}

/// `text` up to its first zero, for ever: tools keep such pointers. Each text is kept once.
pub(crate) fn keep(text: impl AsRef<[u8]>) -> &'static CStr {
    static KEPT: LazyLock<Mutex<HashSet<&'static CStr>>> = LazyLock::new(Mutex::default);
    let text = text.as_ref().split(|&byte| byte == 0).next().unwrap_or_default();
    let (text, mut kept) = (CString::new(text).unwrap_or_default(), lock(&KEPT));
    kept.get(text.as_c_str()).copied().unwrap_or_else(|| {
        let text = &*Box::leak(text.into_boxed_c_str());
        kept.insert(text);
        text
    })
}

/// As [`keep`], for a field of a record.
pub(crate) fn address_of(text: impl AsRef<[u8]>) -> usize {
    keep(text).as_ptr() as usize
}

/// Answers a question for a name. Either place may be null.
pub(crate) fn answer(text: &str, name: Option<&mut *const c_char>, length: Option<&mut u64>) {
    name.into_iter().for_each(|name| *name = keep(text).as_ptr());
    length.into_iter().for_each(|length| *length = text.len() as u64);
}
