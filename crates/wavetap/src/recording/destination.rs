//! Chooses and makes the trace's folder.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use wavetap_trace::collect::Place;
use wavetap_trace::job::Job;
use wavetap_trace::{Error, layout};

use super::job::Membership;
use crate::exit::Failure;
use crate::output::{check_replaceable, earlier_trace};

/// How long a recorder waits for another of its job to move an earlier trace away.
const REPLACE_PATIENCE: Duration = Duration::from_secs(30);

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
            check_replaceable(path, self.force)?;
            fs::remove_dir_all(path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        layout::create(path)?;
        Ok(path.clone())
    }

    /// Makes or joins the trace of a job, and gives this recorder's number in it. All of the job's
    /// recorders pass over the same earlier traces, and so come to the same name.
    pub(super) fn join(&self, name: &str, member: &Membership) -> anyhow::Result<(PathBuf, u32)> {
        let Some(path) = &self.output else {
            for path in default_names(name) {
                match member.job.join(&path, member.seat) {
                    Ok(Some(seat)) => return Ok((path, seat)),
                    Ok(None) | Err(Error::Exists { .. }) => {}
                    Err(error) => Err(error)?,
                }
            }
            unreachable!("the names have no end")
        };
        let began = Instant::now();
        loop {
            let found = File::open(path);
            if let Some(seat) = member.job.join(path, member.seat)? {
                return Ok((path.clone(), seat));
            } else if !self.force {
                Err(earlier_trace(path))?;
            } else if began.elapsed() >= REPLACE_PATIENCE {
                let cause = format!("cannot replace {}: another recorder began to", path.display());
                Err(Failure::new(cause, "Remove it, and start the job again."))?;
            }
            if let Ok(found) = found {
                replace_once(path, &found, &member.job)?;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// Removes the trace at `path`, if it is still the folder that was `found` there. All recorders of
/// a job try this, and none may hit the new trace. So they compete for a name inside the old one.
fn replace_once(path: &Path, found: &File, job: &Job) -> anyhow::Result<()> {
    let inode = found.metadata()?.ino();
    let is_still_there = || fs::metadata(path).is_ok_and(|now| now.ino() == inode);
    let is_live = Place::all(path).iter().flatten().any(Place::has_collector);
    if !is_still_there() {
        return Ok(());
    } else if is_live {
        Err(Error::StillRecording { path: path.into() })?;
    }
    let claim = format!("/proc/self/fd/{}/_replaced-{:016x}", found.as_raw_fd(), job.key);
    if fs::create_dir(claim).is_ok() && is_still_there() {
        let aside = path.with_file_name(format!(".wavetap-{inode}"));
        fs::rename(path, &aside).with_context(|| format!("cannot remove {}", path.display()))?;
        // A late competitor may add its name while the rest goes.
        let _ = fs::remove_dir_all(&aside).or_else(|_| fs::remove_dir_all(&aside));
    }
    Ok(())
}

fn default_names(name: &str) -> impl Iterator<Item = PathBuf> {
    let further = (2_u64..).map(move |number| format!("{name}-{number}.wavetap"));
    [format!("{name}.wavetap")].into_iter().chain(further).map(PathBuf::from)
}

fn first_free(name: &str) -> anyhow::Result<PathBuf> {
    let mut tries = default_names(name).map(|path| layout::create(&path).map(|()| path));
    let created = tries.find(|created| !matches!(created, Err(Error::Exists { .. })));
    Ok(created.expect("the names have no end")?)
}
