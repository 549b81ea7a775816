//! The kinds of tracing: their names, their operations, and where their events come from.

use std::ffi::{c_char, c_int};

use super::calls::Library;
use crate::abi::status::*;
use crate::names::{self, Value};
use crate::status::{Status, given, reply};

#[derive(Clone, Copy)]
pub(super) enum Style {
    Callback,
    Buffer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Calls(Library),
    Ranges,
    Streams,
    Kernels,
    Copies,
    Allocations,
    Scratch,
    Code,
    Runtimes,
    Retirement,
    /// Configuring it gives this status.
    Missing(Status),
}

#[derive(Clone, Copy)]
pub(crate) struct Domain {
    pub(crate) source: Source,
    operations: &'static [Value],
    /// Its buffered calls have their arguments and their result.
    pub(super) is_extended: bool,
}

impl Style {
    fn kinds(self) -> &'static [Value] {
        names::values(match self {
            Self::Callback => "callback_tracing_kind",
            Self::Buffer => "buffer_tracing_kind",
        })
    }

    fn name_of(self, kind: i32) -> Result<&'static str, Status> {
        let constant = self.kinds().iter().find(|it| it.number == kind);
        Ok(constant.and_then(|it| it.text().split_once("_TRACING_")).ok_or(ERROR_KIND_NOT_FOUND)?.1)
    }
}

impl Domain {
    pub(super) fn of(style: Style, kind: i32) -> Result<Self, Status> {
        Self::named(style.name_of(kind)?).ok_or(ERROR_KIND_NOT_FOUND)
    }

    /// By the name that the kind has in every enumeration of kinds.
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Source::*;
        let plain = name.strip_suffix("_EXT").unwrap_or(name);
        let source = match plain {
            "MARKER_CORE_RANGE_API" => Ranges,
            "HIP_STREAM" => Streams,
            "KERNEL_DISPATCH" => Kernels,
            "MEMORY_COPY" => Copies,
            "MEMORY_ALLOCATION" => Allocations,
            "SCRATCH_MEMORY" => Scratch,
            "CODE_OBJECT" => Code,
            "RUNTIME_INITIALIZATION" => Runtimes,
            "CORRELATION_ID_RETIREMENT" => Retirement,
            "OMPT" => Missing(ERROR_NOT_AVAILABLE),
            // Tools go on after this one, which old drivers cause too.
            _ if plain.starts_with("KFD_") => Missing(ERROR_INCOMPATIBLE_KERNEL),
            _ => Calls(Library::named(plain.split('_').next()?)?),
        };
        let ending = if plain.ends_with("_API") { "id" } else { "operation" };
        let operations = names::values(&format!("{}_{ending}", plain.to_lowercase()));
        Some(Self { source, operations, is_extended: plain != name })
    }

    pub(crate) fn operations(&self) -> &'static [Value] {
        self.operations
    }

    pub(super) fn operation(&self, number: i32) -> Result<&'static Value, Status> {
        self.operations.iter().find(|it| it.number == number).ok_or(ERROR_OPERATION_NOT_FOUND)
    }
}

fn operation_name(style: Style, kind: i32, operation: i32) -> Result<String, Status> {
    let constant = Domain::of(style, kind)?.operation(operation)?.text();
    Ok(match constant.strip_prefix("ROCPROFILER_") {
        Some(name) if !name.starts_with("KFD_") => name.replace("OMPT_ID_", "omp_"),
        _ => constant.to_owned(),
    })
}

type KindVisitor = extern "C" fn(i32, usize) -> c_int;
type OperationVisitor = extern "C" fn(i32, i32, usize) -> c_int;

/// Defines the four questions about names, which each style has.
macro_rules! questions {
    ($style:expr, $kind_name:ident, $operation_name:ident, $kinds:ident, $operations:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $kind_name(
            kind: i32,
            name: Option<&mut *const c_char>,
            length: Option<&mut u64>,
        ) -> Status {
            reply(|| $style.name_of(kind).map(|text| names::answer(text, name, length)))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $operation_name(
            kind: i32,
            operation: i32,
            name: Option<&mut *const c_char>,
            length: Option<&mut u64>,
        ) -> Status {
            let text = || operation_name($style, kind, operation);
            reply(|| text().map(|text| names::answer(&text, name, length)))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $kinds(visit: Option<KindVisitor>, data: usize) -> Status {
            reply(|| {
                let visit = given(visit)?;
                _ = $style.kinds().iter().all(|kind| visit(kind.number, data) == 0);
                Ok(())
            })
        }

        #[unsafe(no_mangle)]
        extern "C" fn $operations(
            kind: i32,
            visit: Option<OperationVisitor>,
            data: usize,
        ) -> Status {
            reply(|| {
                let visit = given(visit)?;
                // The kind NONE has a name, and no operations.
                let all = Domain::named($style.name_of(kind)?).map_or(&[][..], |it| it.operations);
                _ = all.iter().all(|operation| visit(kind, operation.number, data) == 0);
                Ok(())
            })
        }
    };
}

questions!(
    Style::Callback,
    rocprofiler_query_callback_tracing_kind_name,
    rocprofiler_query_callback_tracing_kind_operation_name,
    rocprofiler_iterate_callback_tracing_kinds,
    rocprofiler_iterate_callback_tracing_kind_operations
);
questions!(
    Style::Buffer,
    rocprofiler_query_buffer_tracing_kind_name,
    rocprofiler_query_buffer_tracing_kind_operation_name,
    rocprofiler_iterate_buffer_tracing_kinds,
    rocprofiler_iterate_buffer_tracing_kind_operations
);
