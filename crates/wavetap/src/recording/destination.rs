//! Chooses and makes the trace's folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use wavetap_trace::collect::Place;
use wavetap_trace::{Error, layout};

use crate::exit::Failure;

/// Where the trace goes.
#[derive(clap::Args)]
pub(crate) struct Destination {
    /// The trace's folder [default: a new NAME.wavetap]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// Replace DIR if it is an earlier trace
    #[arg(long, requires = "output")]
    force: bool,
}

impl Destination {
    /// This folder, which must be new.
    pub(crate) fn at(path: PathBuf) -> Self {
        Self { output: Some(path), force: false }
    }

    /// Makes an empty trace. Unless told where, that is `NAME.wavetap`, or else `NAME-2.wavetap`…
    pub(crate) fn create(&self, name: &str) -> anyhow::Result<PathBuf> {
        let Some(path) = &self.output else { return first_free(name) };
        if layout::is_trace(path) {
            if !self.force {
                let cause = format!("{} is an earlier trace", path.display());
                Err(Failure::new(
                    cause,
                    "Choose another name with -o, or replace it with --force.",
                ))?;
            }
            remove(path)?;
        }
        layout::create(path)?;
        Ok(path.clone())
    }
}

fn first_free(name: &str) -> anyhow::Result<PathBuf> {
    let (mut path, mut number) = (PathBuf::from(format!("{name}.wavetap")), 1);
    loop {
        match layout::create(&path) {
            Err(Error::Exists { .. }) => number += 1,
            created => return Ok(created.map(|()| path)?),
        }
        path = format!("{name}-{number}.wavetap").into();
    }
}

fn remove(trace: &Path) -> anyhow::Result<()> {
    if Place::all(trace).iter().flatten().any(Place::has_collector) {
        Err(Error::StillRecording { path: trace.into() })?;
    }
    fs::remove_dir_all(trace).with_context(|| format!("cannot remove {}", trace.display()))
}
