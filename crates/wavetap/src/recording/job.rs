//! Recording as one of many: which job this is, and what its last recorder does.

use std::hash::BuildHasher;
use std::path::Path;
use std::time::{Duration, Instant};

use wavetap_analysis::Clocks;
use wavetap_analysis::ranks::{Gathered, Ranks, Roster};
use wavetap_model::ranks::{Launched, RankSet};
use wavetap_trace::collect::Place;
use wavetap_trace::job::{self, Job};
use wavetap_trace::{Trace, merge};

use crate::exit::note;

/// How long a recorder that finds itself alone waits for others, before it says who is missing.
const PATIENCE: Duration = Duration::from_secs(2);
/// The same if its status depends on it.
const STRICT_PATIENCE: Duration = Duration::from_secs(15);

/// The options for jobs of many ranks.
#[derive(clap::Args)]
#[command(next_help_heading = "Ranks")]
pub(crate) struct JobFlags {
    /// Record only these ranks, such as 0,8-15
    #[arg(long, value_name = "LIST")]
    pub(crate) ranks: Option<RankSet>,

    /// Share the trace with every recorder that is given this name [default: with those that the
    /// same mpirun or srun started]
    #[arg(long, value_name = "NAME", requires = "output")]
    job: Option<String>,
}

/// This recorder's part in a job.
pub(crate) struct Membership {
    pub(super) job: Job,
    /// Its number in the trace, if a launcher gave it one.
    pub(super) seat: Option<u32>,
}

impl JobFlags {
    /// Says so if `--ranks` had nothing to choose from in the trace at `path`.
    pub(crate) fn note_what_was_not_found(&self, path: &Path) {
        let has_no_rank = |roster: Roster| roster.processes().all(|(_, rank)| rank.is_none());
        let roster = || Trace::open(path).and_then(|trace| Roster::of(&trace));
        if self.ranks.is_some() && roster().is_ok_and(has_no_rank) {
            note("no launcher gave any process a rank, so --ranks left nothing out");
        }
    }

    /// `None` if this is the only recorder.
    pub(crate) fn membership(&self) -> Option<Membership> {
        let launched = Launched::from_environment().filter(|it| it.world_size != Some(1));
        let launched =
            launched.filter(|it| it.world_size.is_some() || it.variable != "SLURM_PROCID");
        let values = |names: &[&str]| names.iter().map(std::env::var_os).collect::<Vec<_>>();
        let (unique, others) = match (&self.job, launched) {
            (Some(name), _) => (vec![Some(name.into())], Vec::new()),
            (None, Some(launched)) => identity_variables(launched.variable).map(values).into(),
            (None, None) => return None,
        };
        let job = Job {
            // A digest, since one of Open MPI's values is a secret of the job.
            key: foldhash::quality::FixedState::default().hash_one((&unique, others)),
            is_unique: unique.iter().any(Option::is_some),
            recorders: launched.and_then(|launched| launched.world_size),
        };
        Some(Membership { job, seat: launched.map(|launched| launched.rank) })
    }
}

/// The variables that are the same in all ranks of a launcher: those that no other job has, and
/// those that only may differ. An outer launcher's are of no use, as only some hosts may have them.
fn identity_variables(rank_variable: &str) -> [&'static [&'static str]; 2] {
    match rank_variable {
        "RANK" => [
            &[],
            &["TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT", "SLURM_JOB_ID"],
        ],
        "PMI_RANK" => [&["PMI_JOBID", "PMI_KVSNAME", "PALS_APID"], &["SLURM_JOB_ID"]],
        "SLURM_PROCID" => [&["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"], &[]],
        _ => {
            [&["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"], &["SLURM_RESTART_COUNT"]]
        }
    }
}

/// What a recorder finds when it has finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Nobody else is at work, so it speaks for the trace.
    Last,
    /// Another will.
    Early,
    /// Some journal is left, with no collector in sight.
    Unfinished,
}

/// Closes the trace if its job is over.
pub(crate) fn conclude(root: &Path, is_strict: bool) -> anyhow::Result<Ending> {
    let (began, patience) = (Instant::now(), if is_strict { STRICT_PATIENCE } else { PATIENCE });
    while let Some(job) = Job::of(root) {
        let places = Place::all(root)?;
        if places.iter().any(Place::has_collector) {
            break;
        } else if places.is_empty() && job.has_ended(root) {
            if job.recorders.is_none() && !has_every_rank(root)? {
                return Ok(Ending::Last);
            }
            if !job::close(root) {
                break;
            }
            return line_up(root, false).map(|()| Ending::Last);
        } else if began.elapsed() >= patience {
            return Ok(if places.is_empty() { Ending::Last } else { Ending::Unfinished });
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Ending::Early)
}

fn has_every_rank(root: &Path) -> anyhow::Result<bool> {
    let roster = Roster::of(&Trace::open(root)?)?;
    Ok(roster.world_size().is_some() && roster.missing().is_empty())
}

/// Puts the offsets that collectives show into `clocks`, and drops the rows that several recorders
/// of a host each wrote. Offsets that are there already stay, unless they are `outdated`.
pub(crate) fn line_up(root: &Path, outdated: bool) -> anyhow::Result<()> {
    let trace = Trace::open(root)?;
    let is_wanted = outdated || Clocks::of(&trace)?.refined().is_empty();
    let mut found = Vec::new();
    if is_wanted && Roster::of(&trace)?.hosts().len() > 1 {
        found = Ranks::of(Gathered::of(&trace)?, false).clocks;
    }
    let is_news = found.iter().any(|clock| clock.uncertainty_ns.is_some());
    let clocks = found.iter().filter(|_| is_news);
    let clocks: Vec<_> = clocks.map(|it| (&*it.host, it.offset_ns, it.uncertainty_ns)).collect();
    Ok(merge::tidy(&trace, &clocks)?)
}
