//! The rows of CPU samples, which come from the kernel and not through the journal.

use std::collections::BTreeMap;

use super::Collector;
use super::process::Process;
use super::symbols::symbolise;
use crate::schema::CpuSampleRow;

/// Where a thread was on the CPU.
pub struct CpuSample {
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// When, by `CLOCK_BOOTTIME`.
    pub boot_ns: i64,
    /// The running time that it stands for.
    pub period_ns: i64,
    /// As `wavetap_stacks::raw` describes it.
    pub stack: Vec<u8>,
}

/// Takes samples beside a collector.
pub trait CpuSampler: Send {
    /// Those that have come since the last call, and how many were lost meanwhile.
    fn take(&mut self) -> (Vec<CpuSample>, u64);

    /// Makes the next [`take`](Self::take) the last. Gives whether it had worked to the end.
    fn stop(&mut self) -> bool;
}

/// Samples may come after their process is gone, so this many are remembered.
const MAX_PROCESSES: usize = 1 << 16;
/// A commit is due when samples have added so much text to the epoch.
const COMMIT_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Samples {
    sampler: Option<Box<dyn CpuSampler>>,
    /// By pid and process. A pid has a new one after each exec.
    images: BTreeMap<(u32, i64), Image>,
    text_bytes: usize,
}

#[derive(Clone, Copy)]
struct Image {
    start_ns: Option<i64>,
    /// `None` during a pause.
    recording_since_ns: Option<i64>,
}

impl Samples {
    /// Whether they call for a commit, which is then taken as made.
    pub(super) fn take_due(&mut self) -> bool {
        let is_due = self.text_bytes >= COMMIT_BYTES;
        self.text_bytes *= usize::from(!is_due);
        is_due
    }

    /// The process that `pid` was at that time, unless it was paused or the probe is not in it.
    fn process(&self, pid: u32, time_ns: i64) -> Option<i64> {
        let mut images = self.images.range((pid, i64::MIN)..=(pid, i64::MAX));
        // An image is loaded before it can say that it has begun.
        let began = images.clone().rfind(|(_, image)| image.start_ns <= Some(time_ns));
        let (&(_, process), image) = began.or_else(|| images.next())?;
        image.recording_since_ns.filter(|&since_ns| since_ns <= time_ns).map(|_| process)
    }
}

impl Collector {
    /// Takes samples from `sampler` at each poll. Should another collector have to finish the
    /// trace, it will say that some are missing.
    pub fn sample_with(&mut self, sampler: Box<dyn CpuSampler>) {
        (self.samples.sampler, self.state.expects_samples) = (Some(sampler), true);
    }

    /// After the journal is read, which makes their processes known.
    pub(super) fn place_samples(&mut self) {
        let Self { samples, state, tables, journal, .. } = self;
        let Some((taken, lost)) = samples.sampler.as_mut().map(|sampler| sampler.take()) else {
            return;
        };
        if lost > 0 {
            let reason = "they came faster than they could be read; lower the rate of --cpu-sample";
            tables.loss(&state.host, None, "CPU samples", Some(lost), reason);
        }
        if samples.images.len() > MAX_PROCESSES {
            samples.images.clear();
        }
        let is_switched_on = journal.switch().position().is_on();
        for process in state.processes.values() {
            samples.images.insert((process.pid, process.id), process.image(is_switched_on));
        }
        let host = tables.name(&state.host);
        for CpuSample { pid, tid, boot_ns, period_ns, stack } in taken {
            let time_ns = state.timeline.boot_to_unix(boot_ns);
            let Some(process) = samples.process(pid, time_ns) else { continue };
            let (text, names) = (symbolise(&String::from_utf8_lossy(&stack)), tables.names.len());
            let stack = (!text.is_empty()).then(|| tables.names.intern(&text));
            samples.text_bytes += (tables.names.len() - names) * text.len();
            let (pid, tid, period_ns) = (pid.into(), Some(tid.into()), Some(period_ns));
            tables.push(&CpuSampleRow { host, pid, process, tid, time_ns, period_ns, stack });
        }
    }

    /// Before the last polls of a trace that is being finished.
    pub(super) fn end_samples(&mut self) {
        let are_whole = self.samples.sampler.as_mut().is_some_and(|sampler| sampler.stop());
        if std::mem::take(&mut self.state.expects_samples) && !are_whole {
            let reason = "`wavetap record`, which takes them, ended before the recorded processes";
            self.tables.loss(&self.state.host, None, "CPU samples", None, reason);
        }
    }
}

impl Process {
    /// A process follows the job's switch only once it has a runtime.
    fn image(&self, is_switched_on: bool) -> Image {
        let recording_since_ns = match self.span_began_ns {
            Some(began_ns) => Some(began_ns).filter(|&it| Some(it) > self.span_ended_ns),
            None => (is_switched_on && self.paused_ns.is_none()).then_some(i64::MIN),
        };
        Image { start_ns: self.start_ns, recording_since_ns }
    }
}
