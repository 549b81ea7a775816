//! Rust's types with the fixed layouts in which they pass through the table.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use wavetap_model::{Kind, Text};

use crate::{Error, Filter, Launch, Operation, Site};

/// An object of the engine that never goes away. Only that engine knows its layout.
#[repr(transparent)]
pub struct Handle<T>(NonNull<T>);

// SAFETY: it stands for a `&'static T`.
unsafe impl<T: Sync> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> std::fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<T> Handle<T> {
    pub(crate) fn address(self) -> NonNull<T> {
        self.0
    }

    pub(crate) fn new(object: &'static T) -> Self {
        Self(object.into())
    }

    pub(crate) fn get(self) -> &'static T {
        // SAFETY: it was made from a `&'static T`, by this engine: the SDK uses only one.
        unsafe { self.0.as_ref() }
    }
}

impl Handle<Operation> {
    /// Whether anyone listens to the call.
    #[inline]
    pub fn is_wanted(self) -> bool {
        // SAFETY: in every version an operation begins with its site.
        unsafe { self.0.cast::<Site>().as_ref() }.is_wanted()
    }
}

/// A boxed [`Launch`], until it is given to `launch_end`.
#[repr(transparent)]
#[derive(Debug)]
pub struct LaunchHandle(pub(super) NonNull<Launch>);

// SAFETY: it stands for a `Box<Launch>`.
unsafe impl Send for LaunchHandle {}
// SAFETY: as above.
unsafe impl Sync for LaunchHandle {}

impl LaunchHandle {
    pub(super) fn get(&self) -> &Launch {
        // SAFETY: the box lives until `launch_end` consumes the handle.
        unsafe { self.0.as_ref() }
    }
}

/// A `Result<T, Error>` with a fixed layout.
#[repr(C)]
#[must_use]
pub struct Reply<T: Copy> {
    /// Zero for success.
    code: u32,
    value: MaybeUninit<T>,
}

impl<T: Copy> Reply<T> {
    /// The result.
    #[inline]
    pub fn get(self) -> Result<T, Error> {
        match self.code {
            // SAFETY: the value is set whenever the code is zero.
            0 => Ok(unsafe { self.value.assume_init() }),
            code => Err(crate::error::from_code(code)),
        }
    }
}

impl<T: Copy> From<Result<T, Error>> for Reply<T> {
    #[inline]
    fn from(result: Result<T, Error>) -> Self {
        match result {
            Ok(value) => Self { code: 0, value: MaybeUninit::new(value) },
            Err(error) => Self { code: error as u32, value: MaybeUninit::uninit() },
        }
    }
}

impl<T: Copy> Default for Reply<T> {
    fn default() -> Self {
        Err(Error::Panicked).into()
    }
}

/// A `Result<Option<u64>, Error>` with a fixed layout, which is returned in two registers.
#[repr(C)]
#[must_use]
pub struct Popped {
    value: u64,
    /// Zero if there is a value, [`EMPTY`](Self::EMPTY), or the number of an error.
    code: u64,
}

impl Popped {
    const EMPTY: u64 = u64::MAX;

    /// The result.
    #[inline]
    pub fn get(self) -> Result<Option<u64>, Error> {
        match self.code {
            0 => Ok(Some(self.value)),
            Self::EMPTY => Ok(None),
            code => Err(crate::error::from_code(code as u32)),
        }
    }
}

impl From<Result<Option<u64>, Error>> for Popped {
    #[inline]
    fn from(result: Result<Option<u64>, Error>) -> Self {
        match result {
            Ok(Some(value)) => Self { value, code: 0 },
            Ok(None) => Self { value: 0, code: Self::EMPTY },
            Err(error) => Self { value: 0, code: error as u64 },
        }
    }
}

impl Default for Popped {
    fn default() -> Self {
        Err(Error::Panicked).into()
    }
}

/// A `&[T]` with a fixed layout.
#[repr(C)]
pub struct List<'a, T> {
    start: *const T,
    len: usize,
    items: std::marker::PhantomData<&'a [T]>,
}

// SAFETY: it is a shared slice.
unsafe impl<T: Sync> Send for List<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for List<'_, T> {}

impl<T> List<'static, T> {
    /// Moves `items` to memory that is never freed.
    pub fn leak(items: impl IntoIterator<Item = T>) -> Self {
        Self::new(Box::leak(items.into_iter().collect()))
    }
}

impl<'a, T> List<'a, T> {
    /// Borrows `items`.
    pub fn new(items: &'a [T]) -> Self {
        Self { start: items.as_ptr(), len: items.len(), items: std::marker::PhantomData }
    }

    /// The items.
    pub fn get(&self) -> &'a [T] {
        // SAFETY: the parts came from a `&'a [T]`.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// A [`Filter`] with a fixed layout.
#[repr(C)]
#[expect(missing_docs, reason = "the fields are those of `Filter`")]
pub struct RawFilter<'a> {
    pub kind: Kind,
    pub work_only: bool,
    pub runtimes: List<'a, Text<'a>>,
    pub operations: List<'a, Text<'a>>,
}

impl RawFilter<'_> {
    pub(super) fn get(&self) -> Filter {
        let names =
            |list: &List<Text>| list.get().iter().map(|name| name.as_str().into()).collect();
        let (runtimes, operations) = (names(&self.runtimes), names(&self.operations));
        Filter { runtimes, operations, work_only: self.work_only, ..Filter::new(self.kind) }
    }
}

/// A call of a library's own runtime.
#[repr(C)]
pub struct RawOperation<'a> {
    /// The name of the function.
    pub name: Text<'a>,
    /// It launches, copies, allocates or waits.
    pub is_work: bool,
}
