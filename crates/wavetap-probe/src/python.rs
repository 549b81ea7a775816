//! The functions behind the Python package's `range`, `mark`, `external_id`, `pause` and `resume`.
//!
//! They are Python's own kind of built-in function, since a call through `ctypes` costs ten times
//! as much. A package may be of another release than the probe, so their names and meanings stay.

use std::ffi::CStr;

use wavetap_engine::{RangeId, Runtime, contain, table};
use wavetap_markers::python::{self, Function, Object};

use crate::switching;

/// Sets each function as an attribute of `module`.
///
/// # Safety
/// The interpreter's lock is held.
#[unsafe(no_mangle)]
unsafe extern "C" fn wavetap_add_python_functions(module: Object) {
    let functions: [(&CStr, Function); _] = [
        (c"push", push),
        (c"pop", pop),
        (c"mark", mark),
        (c"start", start),
        (c"stop", stop),
        (c"push_external", push_external),
        (c"pop_external", pop_external),
        (c"switch", switch),
    ];
    // SAFETY: as for this function.
    unsafe { python::add_functions(module, &functions) }
}

/// # Safety
/// As for [`python::with_text`].
#[inline(always)]
unsafe fn named(name: Object, body: impl FnOnce(&'static Runtime, &[u8]) -> Option<u64>) -> Object {
    // SAFETY: as for this function.
    unsafe { python::with_text(name, |name| body(python::runtime()?, name)) }
}

unsafe extern "C" fn push(_: Object, name: Object) -> Object {
    // SAFETY: the package passes a `str`.
    unsafe { named(name, |python, name| python.push_range(b"", name).and(None)) }
}

unsafe extern "C" fn pop(_: Object, _: Object) -> Object {
    contain(|| python::runtime()?.pop_range(b""));
    // SAFETY: the interpreter calls with its lock held.
    unsafe { python::number(0) }
}

unsafe extern "C" fn mark(_: Object, name: Object) -> Object {
    // SAFETY: the package passes a `str`.
    unsafe {
        named(name, |python, name| {
            python.mark(b"", name);
            None
        })
    }
}

unsafe extern "C" fn start(_: Object, name: Object) -> Object {
    // SAFETY: the package passes a `str`.
    unsafe { named(name, |python, name| Some(python.start_detached_range(b"", name)?.0)) }
}

unsafe extern "C" fn stop(_: Object, id: Object) -> Object {
    let stop = |id| python::runtime().into_iter().for_each(|it| it.end_range(RangeId(id as u64)));
    // SAFETY: the package passes an `int`.
    unsafe { python::with_number(id, stop) }
}

unsafe extern "C" fn push_external(_: Object, id: Object) -> Object {
    // SAFETY: the package passes an `int`.
    unsafe {
        python::with_number(id, |id| _ = table::recorder().map(|it| it.push_external(id as u64)))
    }
}

unsafe extern "C" fn pop_external(_: Object, _: Object) -> Object {
    contain(|| table::recorder().map(|it| it.pop_external()));
    // SAFETY: the interpreter calls with its lock held.
    unsafe { python::number(0) }
}

unsafe extern "C" fn switch(_: Object, on: Object) -> Object {
    let switch = |on| {
        // A process has recording spans from its first runtime on.
        python::runtime();
        if crate::writers::process().is_some() {
            switching::set(on != 0);
        }
    };
    // SAFETY: the package passes a `bool`.
    unsafe { python::with_number(on, switch) }
}
