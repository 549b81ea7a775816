//! Writes the files of each process of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use wavetap_analysis::{Verdict, for_each_row};
use wavetap_formats::rocprof::{self, AgentIndex, Domain, KernelNames, Process};
use wavetap_formats::{otf2, perfetto, rocpd};
use wavetap_trace::schema::{ALLOCATIONS, API_CALLS, COPIES, KERNELS, MARKERS, PROCESSES};
use wavetap_trace::{JournalState, Selection, Trace, collect};

use super::keys::{self, Launch};
use super::options::Options;
use super::publish::{Publisher, Stage};
use super::summary::Summaries;
use crate::exit::note;
use crate::output::write_file;

/// What `--minimum-output-data` takes an event for, about the size of rocprofv3's records.
const EVENT_BYTES: u64 = 128;

const DOMAINS: [(&str, &[Domain]); 16] = [
    ("hsa-core-trace", &[Domain::HsaCore]),
    ("hsa-amd-trace", &[Domain::HsaAmd]),
    ("hsa-image-trace", &[Domain::HsaImage]),
    ("hsa-finalizer-trace", &[Domain::HsaFinalizer]),
    ("hip-runtime-trace", &[Domain::HipRuntime, Domain::Cuda, Domain::OpenCl, Domain::OtherApi]),
    ("hip-compiler-trace", &[Domain::HipCompiler]),
    ("marker-trace", &[Domain::Marker]),
    ("kernel-trace", &[Domain::Kernel]),
    ("memory-copy-trace", &[Domain::MemoryCopy]),
    ("memory-allocation-trace", &[Domain::MemoryAllocation]),
    ("scratch-memory-trace", &[Domain::ScratchMemory]),
    ("rccl-trace", &[Domain::Rccl]),
    ("rocdecode-trace", &[Domain::RocDecode]),
    ("rocjpeg-trace", &[Domain::RocJpeg]),
    ("pmc", &[Domain::Counters]),
    ("pmc-groups", &[Domain::Counters]),
];

/// Where a run's files go, with keys still in it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    folder: PathBuf,
    name: String,
}

impl Place {
    /// `pass` is the run's own folder, or empty.
    pub(super) fn of(options: &Options, pass: &str) -> Self {
        let folder = Path::new(options.text("output-directory").unwrap_or(".")).join(pass);
        Self { folder, name: options.text("output-file").unwrap_or("%hostname%/%pid%").into() }
    }

    /// A folder that is known before the program starts, and normally holds all its files.
    pub(super) fn base(&self) -> PathBuf {
        let file = self.folder.join(format!("{}_", self.name));
        let fixed = shown(&keys::fixed_part(file.parent().unwrap_or(&file)));
        if fixed.as_os_str().is_empty() { ".".into() } else { fixed }
    }

    pub(super) fn stage(
        &self,
        launch: &Launch,
        process: &Process,
        all: &[Process],
    ) -> Result<Stage> {
        let expand = |pattern: &str| launch.expand(pattern, process, all);
        let prefix =
            Path::new(".").join(expand(&self.folder.to_string_lossy())).join(expand(&self.name));
        Stage::new(prefix.clone())
            .with_context(|| format!("cannot write {}_*", shown(&prefix).display()))
    }
}

/// A run whose files are due.
#[derive(Serialize, Deserialize)]
pub(super) struct Files {
    pub(super) options: Options,
    pub(super) place: Place,
    pub(super) launch: Launch,
    pub(super) publisher: Publisher,
    /// The processes that have had their turn.
    pub(super) done: BTreeSet<i64>,
}

impl Files {
    /// Writes those of the processes that have ended, and gives whether any is still recorded.
    pub(super) fn write(&mut self, path: &Path) -> Result<bool> {
        let mut trace = Trace::open(path)?;
        let is_recording = trace.journal() == JournalState::Recording;
        let (processes, events) = (processes(&trace)?, events(&trace)?);
        tell_losses(&Verdict::of(&trace)?);
        if events.is_empty() && !is_recording {
            note("nothing was recorded, so there are no files");
        }
        let least_bytes =
            self.options.number("minimum-output-data").unwrap_or(0).saturating_mul(1024);
        let ranks = self.options.ranges("profile-mpi-ranks")?;
        for process in processes.iter().filter(|it| !is_recording || it.end_ns.is_some()) {
            let Some(events) = events.get(&process.process) else { continue };
            let rank = self.launch.rank_of(process).filter(|_| !ranks.is_empty());
            let is_chosen =
                rank.is_none_or(|rank| ranks.iter().any(|it| it.contains(&(rank as u64))));
            if !self.done.insert(process.process) || !is_chosen {
                continue;
            }
            if events * EVENT_BYTES < least_bytes {
                let limit = self.options.origin("minimum-output-data");
                note(format_args!(
                    "process {} has no files: its data is under {limit}",
                    process.pid
                ));
                continue;
            }
            trace.narrow(&Selection { processes: Some([process.process].into()), window: None })?;
            let stage = self.place.stage(&self.launch, process, &processes)?;
            self.export(&trace, &stage, process.pid)?;
            let paths =
                self.publisher.publish(&stage, process.pid).context("cannot name the files")?;
            if !matches!(self.options.text("log-level"), Some("fatal" | "error")) {
                paths.iter().for_each(|path| note(format_args!("wrote {}", shown(path).display())));
            }
        }
        Ok(is_recording)
    }

    /// Waits for the last process to end.
    pub(super) fn write_the_rest(&mut self, path: &Path) -> Result<()> {
        while collect::Place::all(path)?.iter().any(collect::Place::has_collector) {
            std::thread::sleep(Duration::from_millis(200));
        }
        self.write(path).map(drop)
    }

    /// `trace` is narrowed to one process.
    fn export(&self, trace: &Trace, stage: &Stage, pid: i64) -> Result<()> {
        let (options, choice, mut left_out) = (&self.options, self.choice(), 0);
        let formats = options.texts("output-format").iter().map(String::as_str);
        for format in formats.chain((!options.has("output-format")).then_some("rocpd")) {
            match format {
                "csv" => {
                    left_out = rocprof::write_csv(trace, |_| stage.prefix(), &choice)?.left_out
                }
                "json" => write_file(&stage.path("results.json"), |out| {
                    left_out = rocprof::write_json(trace, &choice, out)?.left_out;
                    Ok(())
                })?,
                "pftrace" => write_file(&stage.path("results.pftrace"), |out| {
                    let by_queue = options.is_on("group-by-queue");
                    Ok(if by_queue {
                        perfetto::export_by_queue(trace, out)
                    } else {
                        perfetto::export(trace, out)
                    }?)
                })?,
                "otf2" => otf2::export(trace, stage.folder(), &Stage::name("results"))?,
                _ => rocpd::export(trace, &stage.path("results.db"))?,
            }
        }
        if left_out > 0 {
            note(format_args!(
                "CSV and JSON lack {left_out} events of process {pid}, which failed or never ended"
            ));
        }
        if options.is_on("output-config") {
            let config = json!({"jobs": [options.to_json()]});
            write_file(&stage.path("config.json"), |out| Ok(writeln!(out, "{config:#}")?))?;
        }
        let Some(summaries) = Summaries::of(options)? else { return Ok(()) };
        let text = summaries.text(&rocprof::statistics(trace, &choice)?);
        // A closed stream must not cost the files.
        match options.text("summary-output-file").unwrap_or("stderr") {
            name if name.eq_ignore_ascii_case("stderr") => {
                _ = io::stderr().write_all(text.as_bytes())
            }
            name if name.eq_ignore_ascii_case("stdout") => {
                _ = io::stdout().write_all(text.as_bytes())
            }
            name => {
                let name = name.strip_suffix(".txt").unwrap_or(name).replace('/', "_");
                write_file(&stage.path(&format!("{name}.txt")), |out| {
                    Ok(out.write_all(text.as_bytes())?)
                })?;
            }
        }
        Ok(())
    }

    /// The trace has the chosen names already, but for the `.kd` that ends a mangled one.
    fn choice(&self) -> rocprof::Options {
        let options = &self.options;
        let domains = DOMAINS.iter().filter(|(flag, _)| options.is_given(flag));
        let is_mangled = options.is_on("mangled-kernels");
        rocprof::Options {
            domains: domains.flat_map(|(_, domains)| *domains).copied().collect(),
            statistics: options.is_on("stats"),
            agent_index: match options.text("agent-index") {
                Some("absolute") => AgentIndex::Absolute,
                Some("type-relative") => AgentIndex::TypeRelative,
                _ => AgentIndex::Relative,
            },
            kernel_names: if is_mangled { KernelNames::Mangled } else { KernelNames::Demangled },
            kernel_rename: options.is_on("kernel-rename"),
            ..rocprof::Options::default()
        }
    }
}

/// Without the `./` that joining leaves.
pub(super) fn shown(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != std::path::Component::CurDir).collect()
}

/// The oldest first.
fn processes(trace: &Trace) -> Result<Vec<Process>> {
    let columns = ["process", "host", "pid", "parent_pid", "rank", "command", "start_ns", "end_ns"];
    let mut processes = Vec::new();
    for_each_row(trace, PROCESSES, &columns, |row| {
        processes.push(Process {
            process: row.int("process").unwrap_or(0),
            host: row.text("host"),
            pid: row.int("pid").unwrap_or(0),
            parent_pid: row.int("parent_pid"),
            rank: row.int("rank"),
            command: row.text("command"),
            start_ns: row.int("start_ns"),
            end_ns: row.int("end_ns"),
        });
        anyhow::Ok(())
    })?;
    processes.sort_by_key(|it| (it.start_ns, it.process));
    Ok(processes)
}

/// How many each process has, if any.
fn events(trace: &Trace) -> Result<BTreeMap<i64, u64>> {
    let mut events = BTreeMap::new();
    for table in [API_CALLS, MARKERS, KERNELS, COPIES, ALLOCATIONS] {
        for rows in trace.scan(table, &["process"]) {
            for run in rows?.ints(0).chunk_by(|a, b| a == b) {
                *events.entry(run[0].unwrap_or(0)).or_default() += run.len() as u64;
            }
        }
    }
    Ok(events)
}

/// rocprofv3's formats have no place for them.
fn tell_losses(verdict: &Verdict) {
    for loss in &verdict.losses {
        let count = loss.count.map(|count| format!(" ({count})")).unwrap_or_default();
        let [kind, reason] = [&loss.kind, &loss.reason].map(|it| it.as_deref().unwrap_or("?"));
        note(format_args!("the files lack {kind}{count}: {reason}"));
    }
}
