//! Where in the program a launch came from: the open ranges, the operator and the stack.
//!
//! A thread makes an [`Origin`] at its first launch after one of these changed, and shares it among
//! the launches that follow. So a push or a pop does nothing for it, and most launches only count a
//! reference.

pub(crate) mod main_thread;
mod path;

use std::sync::{Arc, OnceLock};

use self::path::Path;
use crate::marker::{self, Aside, Markers};
use crate::thread::{Scopes, Thread};

static STACKS: OnceLock<fn(&mut Vec<u8>)> = OnceLock::new();

/// Has `append` add the calling thread's stack to the origin of each launch. Set it before any.
pub fn record_stacks(append: fn(&mut Vec<u8>)) {
    let _ = STACKS.set(append);
}

/// Whose ranges an [`Origin`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attribution {
    /// The launching thread's.
    #[default]
    Own,
    /// The main thread's, before any of the launching thread's.
    Inferred,
    /// Those of a graph's launch, and then those of its capture.
    Capture,
}

/// What an [`Origin`] holds. A text is empty where there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parts<'a> {
    /// Whose ranges they are.
    pub attribution: Attribution,
    /// The innermost range. It is never inferred.
    pub marker: &'a [u8],
    /// The framework's innermost operator.
    pub operator: &'a [u8],
    /// The ranges, one to a line, the outermost first.
    pub path: &'a [u8],
    /// What [`record_stacks`] gave.
    pub stack: &'a [u8],
}

/// [`Parts`] in one shared allocation: the attribution, three lengths of 16 bits, and the texts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin(Option<Arc<[u8]>>);

const HEAD_BYTES: usize = 7;

impl Origin {
    /// The calling thread's, whether or not anyone listens. It is empty inside a tool.
    pub fn here() -> Self {
        let Ok(mut scopes) = Thread::current().scopes.try_borrow_mut() else { return Self(None) };
        let Scopes { markers, asides, latest, .. } = &mut *scopes;
        latest.origin(markers, asides)
    }

    fn new(parts: &Parts<'_>, scratch: &mut Vec<u8>) -> Self {
        if *parts == Parts::default() {
            return Self(None);
        }
        let Parts { attribution, marker, operator, path, stack } = *parts;
        scratch.clear();
        scratch.push(attribution as u8);
        for text in [marker, operator, path] {
            scratch.extend_from_slice(&(text.len() as u16).to_le_bytes());
        }
        for text in [marker, operator, path, stack] {
            scratch.extend_from_slice(text);
        }
        Self(Some(scratch[..].into()))
    }

    /// What it holds.
    #[inline]
    pub(crate) fn parts(&self) -> Parts<'_> {
        let split = self.0.as_deref().and_then(<[u8]>::split_first_chunk::<HEAD_BYTES>);
        let Some((head, texts)) = split else { return Parts::default() };
        let len = |at: usize| usize::from(u16::from_le_bytes([head[at], head[at + 1]]));
        let (marker, texts) = texts.split_at(len(1));
        let (operator, texts) = texts.split_at(len(3));
        let (path, stack) = texts.split_at(len(5));
        let all = [Attribution::Own, Attribution::Inferred, Attribution::Capture];
        Parts { attribution: all[usize::from(head[0])], marker, operator, path, stack }
    }

    /// The memory that it keeps alive; zero if it says nothing.
    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |all| all.len())
    }

    /// The origin of work that was captured into a graph at `capture`, and launched at `self`. Its
    /// time belongs to the ranges of both, and those that the two begin with count once.
    pub(crate) fn replaying(&self, capture: &Self) -> Self {
        fn or<'a>(first: &'a [u8], second: &'a [u8]) -> &'a [u8] {
            if first.is_empty() { second } else { first }
        }
        if capture.0.is_none() {
            return self.clone();
        }
        let (launch, capture, mut path) = (self.parts(), capture.parts(), Path::default());
        let outer = || path::lines(launch.path);
        let shared = outer().zip(path::lines(capture.path)).take_while(|(a, b)| a == b).count();
        outer().chain(path::lines(capture.path).skip(shared)).for_each(|name| path.push(name));
        let parts = Parts {
            attribution: Attribution::Capture,
            marker: or(capture.marker, launch.marker),
            operator: or(capture.operator, launch.operator),
            path: path.bytes(),
            stack: or(capture.stack, launch.stack),
        };
        Self::new(&parts, &mut Vec::new())
    }
}

/// A thread's latest origin, and what it was made from.
#[derive(Default)]
pub(crate) struct Latest {
    origin: Origin,
    /// The states of the thread's markers and asides; `None` if the origin is of no further use.
    own: Option<[u64; 2]>,
    /// The states of what other threads change, if it depends on them.
    start_end: Option<u64>,
    main: Option<u64>,
    path: Path,
    stack: Vec<u8>,
    scratch: Vec<u8>,
}

impl Latest {
    #[inline]
    pub(crate) fn origin(&mut self, markers: &mut Markers, asides: &Markers) -> Origin {
        let is_valid = self.own == Some([markers.state(), asides.state()])
            && self.start_end.is_none_or(|state| state == marker::start_end_state())
            && self.main.is_none_or(|state| state == main_thread::state());
        if !is_valid {
            self.renew(markers, asides);
        }
        self.origin.clone()
    }

    #[inline(never)]
    fn renew(&mut self, markers: &mut Markers, asides: &Markers) {
        let has_start_end = markers.prune();
        // A framework that shows its operators also shows whether the thread works for another. One
        // that runs forward passes is on a job of its own, whatever the main thread is doing.
        let inherits = !markers.is_main()
            && match asides.operators().next() {
                Some((outermost, _)) => outermost == Aside::Backward,
                None => !has_start_end && !markers.has_pushed(),
            };
        self.own = Some([markers.state(), asides.state()]);
        self.start_end = (has_start_end || inherits).then(marker::start_end_state);
        self.path.clear();
        self.main = inherits.then(|| main_thread::read(&mut self.path));

        let mut parts = Parts::default();
        if !self.path.bytes().is_empty() {
            parts.attribution = Attribution::Inferred;
        }
        markers.for_each_open(|name| {
            self.path.push(name);
            parts.marker = name;
        });
        self.stack.clear();
        if let Some(append) = STACKS.get() {
            append(&mut self.stack);
            self.own = None;
        }
        (parts.path, parts.stack) = (self.path.bytes(), &self.stack);
        parts.operator = asides.operators().next_back().map_or(&[], |(_, name)| name);
        self.origin = Origin::new(&parts, &mut self.scratch);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(path: &str) -> Origin {
        let marker = path.rsplit('\n').next().unwrap().as_bytes();
        Origin::new(&Parts { marker, path: path.as_bytes(), ..Parts::default() }, &mut Vec::new())
    }

    #[test]
    fn a_replay_is_under_its_launch_and_then_its_capture() {
        for (launch, capture, path, marker, attribution) in [
            ("step", "attention", "step\nattention", "attention", Attribution::Capture),
            ("run\nstep", "run\nmlp", "run\nstep\nmlp", "mlp", Attribution::Capture),
            ("", "a\nb", "a\nb", "b", Attribution::Capture),
            ("step", "", "step", "step", Attribution::Own),
        ] {
            let (path, marker) = (path.as_bytes(), marker.as_bytes());
            let expected = Parts { path, marker, attribution, ..Parts::default() };
            assert_eq!(at(launch).replaying(&at(capture)).parts(), expected);
        }
    }
}
