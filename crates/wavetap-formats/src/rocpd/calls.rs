//! Calls and ranges, which are regions, and marks, which are samples.

use std::borrow::Cow;

use rusqlite::Result;
use wavetap_analysis::Row;

use super::database::insert;
use super::{Export, Extra, span};
use crate::roster::Process;

/// The kind of tracing that rocprofv3 files a call under, if it knows the runtime.
fn category(runtime: &str, function: &str) -> Option<&'static str> {
    Some(match runtime {
        "hip" if function.starts_with("__hip") => "HIP_COMPILER_API_EXT",
        "hip" => "HIP_RUNTIME_API_EXT",
        "hsa" if function.starts_with("hsa_amd_") => "HSA_AMD_EXT_API",
        "hsa" if function.starts_with("hsa_ext_program_") => "HSA_FINALIZE_EXT_API",
        "hsa" if function.starts_with("hsa_ext_") => "HSA_IMAGE_EXT_API",
        "hsa" => "HSA_CORE_API",
        "roctx" if function.starts_with("roctxName") => "MARKER_NAME_API",
        "roctx" => "MARKER_CONTROL_API",
        "rccl" => "RCCL_API",
        "rocdecode" => "ROCDECODE_API_EXT",
        "rocjpeg" => "ROCJPEG_API",
        _ => return None,
    })
}

impl Export<'_> {
    pub(super) fn call(&mut self, process: &Process, row: Row) -> Result<()> {
        let (runtime, name) = (row.str("runtime"), row.str("name").unwrap_or_default());
        let known = runtime.and_then(|runtime| category(runtime, name));
        let made_up = || format!("{}_API", runtime.unwrap_or("unknown").to_uppercase()).into();
        let extra = Extra { runtime: runtime.filter(|_| known.is_none()), ..Extra::default() };
        let category = known.map_or_else(made_up, Cow::from);
        self.region(process, row, (&category, name), row.int("ancestor_id"), extra)
    }

    pub(super) fn marker(&mut self, process: &Process, row: Row) -> Result<()> {
        const MARKS: &str = "MARKER_CORE_API";
        let extra = Extra {
            message: Some(row.str("name").unwrap_or_default()),
            runtime: row.str("runtime").filter(|&runtime| runtime != "roctx"),
            domain: row.str("domain"),
            ..Extra::default()
        };
        let function = match row.str("kind") {
            Some("start_end") => "roctxProcessRangeA",
            Some("mark") => {
                let thread = self.thread(process, row.int("tid"))?;
                return insert!(
                    self.database,
                    "sample",
                    track_id = self.track(process, Some(thread), MARKS)?,
                    timestamp = span(process, row).0,
                    event_id = self.event(MARKS, row, None, &extra)?,
                )
                .map(drop);
            }
            _ => "roctxThreadRangeA",
        };
        self.region(process, row, ("MARKER_CORE_RANGE_API", function), None, extra)
    }

    fn region(
        &mut self,
        process: &Process,
        row: Row,
        (category, name): (&str, &str),
        parent: Option<i64>,
        extra: Extra,
    ) -> Result<()> {
        let (owner, (start_ns, end_ns, unfinished)) = (self.owner(process)?, span(process, row));
        insert!(
            self.database,
            "region",
            nid = owner.nid,
            pid = owner.pid,
            tid = self.thread(process, row.int("tid"))?,
            start = start_ns,
            end = end_ns,
            name_id = self.database.string(name)?,
            event_id = self.event(category, row, parent, &Extra { unfinished, ..extra })?,
        )
        .map(drop)
    }
}
