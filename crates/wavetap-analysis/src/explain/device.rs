//! Follows one device through its work, and gives each nanosecond a cause and a step.

use std::collections::VecDeque;
use std::ops::AddAssign;
use std::sync::Arc;

use foldhash::HashMap;

use super::events::{Event, Kind, NO_ID};
use super::idle_samples::IdleSamples;
use super::launches::Launch;
use super::sequence::{Cursor, Period};
use super::steps::StepLog;
use super::{Cause, Step, StepSource, Timeline};
use crate::Text;
use crate::spans::Spans;

/// The host may take this long to get from one launch to the next, as an interpreter or a framework
/// does. Any longer, and it was doing something else.
pub(super) const LAUNCH_PACE_NS: u64 = 250_000;

/// Of step markers that no work has followed yet, the oldest are forgotten.
const MAX_PENDING_CUTS: usize = 1 << 14;

/// A number of things and their time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sum {
    pub(super) count: u64,
    pub(super) time_ns: u64,
}

impl Sum {
    pub(super) fn add(&mut self, time_ns: u64) {
        *self += Self { count: 1, time_ns };
    }
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
    }
}

/// What findings need to know of the order of work. A gap goes with the work that ends it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Symptoms {
    pub(super) kernels: Sum,
    /// The gaps in front of kernels with a launch of their own.
    pub(super) kernel_gaps: Sum,
    /// What launches caused of those that last at most [`LAUNCH_PACE_NS`].
    pub(super) starved_ns: u64,
    /// What they caused of longer ones, where the kernel was not yet launched as the gap began.
    pub(super) slow_launches_ns: u64,
    /// Gaps with a part that has synchronisation as its cause, and that part.
    pub(super) drained: Sum,
    /// Gaps longer than [`LAUNCH_PACE_NS`].
    pub(super) long_gaps: Sum,
    pub(super) pageable_copies: Sum,
    pub(super) tiny_copies: Sum,
    /// The short gaps in front of those.
    pub(super) before_tiny_copies_ns: u64,
}

impl AddAssign for Symptoms {
    fn add_assign(&mut self, other: Self) {
        self.kernels += other.kernels;
        self.kernel_gaps += other.kernel_gaps;
        self.slow_launches_ns += other.slow_launches_ns;
        self.starved_ns += other.starved_ns;
        self.drained += other.drained;
        self.long_gaps += other.long_gaps;
        self.pageable_copies += other.pageable_copies;
        self.tiny_copies += other.tiny_copies;
        self.before_tiny_copies_ns += other.before_tiny_copies_ns;
    }
}

/// All that the sweep learns of a device.
#[derive(Debug)]
pub(super) struct Swept {
    pub(super) timeline: Timeline,
    /// Of the steps after warm-up, or of all the time if there are none or it `has_pauses`.
    pub(super) symptoms: Symptoms,
    /// Recording went on again between its first and its last work.
    pub(super) has_pauses: bool,
    /// The call whose waiting cost the most idle time.
    pub(super) worst_wait: Text,
    /// Of any of its work.
    pub(super) longest_ns: u64,
}

/// What tells a device's steps apart.
#[derive(Debug)]
pub(super) enum Cutter {
    None,
    Markers { name: Arc<str>, last_end_ns: i64, open_until_ns: i64 },
    Sequence { lane: u32, period: Period, cursor: Cursor },
}

/// A step begins or the last one ends, once the work that was launched before this time is done.
#[derive(Clone, Copy, Debug)]
struct Cut {
    time_ns: i64,
    begins_step: bool,
}

/// The idle time in front of some work, and two of its parts.
#[derive(Clone, Copy, Debug)]
struct Gap {
    gap_ns: u64,
    sync_ns: u64,
    launch_ns: u64,
    /// The launch had returned before the gap, or is unknown.
    was_queued: bool,
}

#[derive(Debug)]
pub(super) struct Device {
    timeline: Timeline,
    cutter: Cutter,
    has_begun: bool,
    has_pauses: bool,
    /// When recording next goes on, after the start of the latest work.
    resumes_ns: i64,
    longest_ns: u64,
    /// All time before this has its cause.
    now_ns: i64,
    /// When the work so far ends, for compute, communication and copies: the first hides the rest.
    ends_ns: [i64; 3],
    last_launch: (i64, i64),
    /// Those of markers, which wait for the first work that was launched after them.
    pending: VecDeque<Cut>,
    /// Those that lie in front of the work at hand, at their final times.
    due: VecDeque<Cut>,
    /// The time since the last cut, and whether that is a step.
    stretch: (Step, Symptoms),
    in_step: bool,
    steps: StepLog,
    symptoms: Symptoms,
    waits_ns: HashMap<u32, u64>,
    samples: IdleSamples,
}

impl Device {
    pub(super) fn new(host: Text, device: i64, process: i64, cutter: Cutter) -> Self {
        Self {
            timeline: Timeline { host, device, process, ..Timeline::default() },
            cutter,
            has_begun: false,
            has_pauses: false,
            resumes_ns: i64::MAX,
            longest_ns: 0,
            now_ns: i64::MIN,
            ends_ns: [i64::MIN; 3],
            last_launch: (NO_ID, NO_ID),
            pending: VecDeque::new(),
            due: VecDeque::new(),
            stretch: Default::default(),
            in_step: false,
            steps: StepLog::default(),
            symptoms: Symptoms::default(),
            waits_ns: HashMap::default(),
            samples: IdleSamples::default(),
        }
    }

    pub(super) fn step_marker(&mut self, process: i64, marker: &Event, recorded: &Spans) {
        let Cutter::Markers { last_end_ns, open_until_ns, .. } = &mut self.cutter else { return };
        if process != self.timeline.process {
            return;
        }
        if marker.start_ns >= *open_until_ns {
            *open_until_ns = marker.end_ns;
            if self.pending.len() >= MAX_PENDING_CUTS {
                self.pending.pop_front();
            }
            // A step that a pause cut short lacks some of its work.
            let begins_step = recorded.next_start_ns(marker.start_ns) >= marker.end_ns
                && recorded.overlap_ns(marker.end_ns - 1, marker.end_ns) > 0;
            self.pending.push_back(Cut { time_ns: marker.start_ns, begins_step });
        }
        if marker.end_ns == *last_end_ns {
            *open_until_ns = i64::MAX;
            self.pending.push_back(Cut { time_ns: marker.end_ns, begins_step: false });
        }
    }

    pub(super) fn sample(&mut self, sample: &Event) {
        if self.has_begun && sample.start_ns >= self.busy_until_ns() {
            self.samples.add(sample.name, sample.duration_ns());
        }
    }

    /// Work comes in the order of its start.
    #[inline(always)]
    pub(super) fn work(
        &mut self,
        work: &Event,
        process: i64,
        launch: Option<&Launch>,
        recorded: &Spans,
    ) {
        let launched_ns = launch.map_or(work.start_ns, |launch| launch.start_ns);
        if !self.has_begun {
            (self.has_begun, self.resumes_ns) = (true, recorded.next_start_ns(work.start_ns));
            (self.timeline.start_ns, self.stretch.0.start_ns) = (work.start_ns, work.start_ns);
            (self.now_ns, self.ends_ns) = (work.start_ns, [work.start_ns; 3]);
            // Steps that were over before the device did anything are not its own.
            while self.pending.get(1).is_some_and(|next| next.time_ns <= launched_ns) {
                self.pending.pop_front();
            }
        }
        let idle_from_ns = self.busy_until_ns().min(work.start_ns);
        self.find_cuts(work, process, launched_ns, idle_from_ns);
        let is_seam = work.start_ns >= self.resumes_ns && self.resume(work, idle_from_ns, recorded);
        self.run_until(idle_from_ns);

        let gap_ns = if is_seam { 0 } else { work.start_ns.abs_diff(idle_from_ns) };
        let was_queued = launch.is_none_or(|launch| launch.end_ns < idle_from_ns);
        let mut gap = Gap { gap_ns, sync_ns: 0, launch_ns: 0, was_queued };
        if gap_ns > 0 {
            let wait = launch.map(|it| it.wait).filter(|wait| wait.end_ns >= idle_from_ns);
            // Had the host not waited, it would have come to this launch so much sooner.
            let sync_ns = wait.map_or(0, |wait| wait.time_ns.min(gap_ns));
            let synced_ns = idle_from_ns.saturating_add_unsigned(sync_ns);
            let is_host_work =
                launched_ns > synced_ns && launched_ns.abs_diff(synced_ns) > LAUNCH_PACE_NS;
            let launching_ns = if is_host_work { launched_ns } else { synced_ns };
            gap = Gap { sync_ns, launch_ns: work.start_ns.abs_diff(launching_ns), ..gap };
            self.spend(Cause::Sync, synced_ns, Some(recorded));
            self.spend(Cause::Host, launching_ns, Some(recorded));
            self.spend(Cause::Launch, work.start_ns, Some(recorded));
            if let Some(wait) = wait {
                *self.waits_ns.entry(wait.name).or_default() += sync_ns;
            }
            self.samples.close_gap();
        }
        self.spend(Cause::Launch, work.start_ns, None);

        self.note_symptoms(work, process, gap);
        self.longest_ns = self.longest_ns.max(work.duration_ns());
        let end_ns = &mut self.ends_ns[match work.kind {
            Kind::Compute => 0,
            Kind::Communication => 1,
            _ => 2,
        }];
        *end_ns = work.end_ns.max(*end_ns);
    }

    /// Ends the step at hand in front of the first work after a pause. If the pause ended in the gap
    /// before that work, spends the gap and says so.
    #[cold]
    fn resume(&mut self, work: &Event, idle_from_ns: i64, recorded: &Spans) -> bool {
        let resumed_ns = recorded.last_start_ns(work.start_ns).unwrap_or(i64::MIN);
        (self.has_pauses, self.resumes_ns) = (true, recorded.next_start_ns(work.start_ns));
        if self.due.is_empty() {
            // Only a marker shows that the step was over when the pause began.
            self.in_step &= matches!(self.cutter, Cutter::Markers { .. });
            self.due.push_back(Cut { time_ns: idle_from_ns, begins_step: false });
        }
        if resumed_ns <= idle_from_ns {
            return false;
        }
        self.run_until(idle_from_ns);
        self.spend(Cause::Host, resumed_ns, Some(recorded));
        // Work that was launched in the pause has no row, and may have run until now.
        self.spend(Cause::Host, work.start_ns, Some(&Spans::default()));
        self.samples.close_gap();
        true
    }

    pub(super) fn finish(mut self, texts: &[Text]) -> Swept {
        self.timeline.end_ns = self.busy_until_ns();
        self.run_until(self.timeline.end_ns);
        self.cut(false);
        let source = match self.cutter {
            Cutter::Markers { name, .. } => StepSource::Markers(name),
            _ => StepSource::Kernels,
        };
        let (steps, symptoms) = self.steps.finish(source).unzip();
        let waits = self.waits_ns.iter().map(|(&name, time_ns)| (time_ns, &texts[name as usize]));
        Swept {
            worst_wait: waits.max().and_then(|(_, name)| name.clone()),
            timeline: Timeline {
                steps,
                idle_functions: self.samples.finish(texts),
                ..self.timeline
            },
            symptoms: symptoms.filter(|_| !self.has_pauses).unwrap_or(self.symptoms),
            has_pauses: self.has_pauses,
            longest_ns: self.longest_ns,
        }
    }

    fn busy_until_ns(&self) -> i64 {
        self.ends_ns[0].max(self.ends_ns[1]).max(self.ends_ns[2])
    }

    #[inline(always)]
    fn find_cuts(&mut self, work: &Event, process: i64, launched_ns: i64, idle_from_ns: i64) {
        match &mut self.cutter {
            Cutter::Markers { .. } if process == self.timeline.process => {
                while let Some(cut) = self.pending.pop_front_if(|cut| cut.time_ns <= launched_ns) {
                    self.due.push_back(Cut { time_ns: cut.time_ns.max(idle_from_ns), ..cut });
                }
            }
            Cutter::Sequence { lane, period, cursor } if *lane == work.owner => {
                let index = cursor.index;
                let begins = cursor.pass(work) == Some(period.context) || index == period.first;
                if index == period.end || begins && index < period.end {
                    self.due
                        .push_back(Cut { time_ns: idle_from_ns, begins_step: index < period.end });
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn note_symptoms(&mut self, work: &Event, process: i64, gap: Gap) {
        let Gap { gap_ns, sync_ns, launch_ns, was_queued } = gap;
        let (step, symptoms) = &mut self.stretch;
        step.work += 1;
        let launch = (process, work.correlation);
        let has_own_launch = work.correlation == NO_ID || launch != self.last_launch;
        self.last_launch = launch;
        let is_short = (1..=LAUNCH_PACE_NS).contains(&gap_ns);
        if gap_ns > LAUNCH_PACE_NS {
            symptoms.long_gaps.add(gap_ns);
        }
        if sync_ns > 0 {
            symptoms.drained.add(sync_ns);
        }
        match work.kind {
            Kind::Compute | Kind::Communication => {
                symptoms.kernels.add(work.duration_ns());
                if gap_ns > 0 && has_own_launch {
                    symptoms.kernel_gaps.add(gap_ns);
                    if is_short {
                        symptoms.starved_ns += launch_ns;
                    } else if !was_queued {
                        symptoms.slow_launches_ns += launch_ns;
                    }
                }
            }
            Kind::TinyCopy => {
                symptoms.tiny_copies.add(work.duration_ns());
                symptoms.before_tiny_copies_ns += if is_short { gap_ns } else { 0 };
            }
            Kind::PageableCopy => symptoms.pageable_copies.add(work.duration_ns()),
            _ => {}
        }
    }

    /// The device is busy until `end_ns`, or longer.
    #[inline(always)]
    fn run_until(&mut self, end_ns: i64) {
        for (cause, until_ns) in
            [Cause::Compute, Cause::Communication, Cause::Copy].into_iter().zip(self.ends_ns)
        {
            if until_ns > self.now_ns {
                self.spend(cause, until_ns.min(end_ns), None);
            }
        }
    }

    /// Gives the time until `end_ns` to `cause`; of idle time only what was `recorded`.
    #[inline(always)]
    fn spend(&mut self, cause: Cause, end_ns: i64, recorded: Option<&Spans>) {
        if !self.due.is_empty() {
            self.spend_to_cuts(cause, end_ns, recorded);
        }
        self.spend_uncut(cause, end_ns, recorded);
    }

    #[cold]
    fn spend_to_cuts(&mut self, cause: Cause, end_ns: i64, recorded: Option<&Spans>) {
        while let Some(cut) = self.due.pop_front_if(|cut| cut.time_ns <= end_ns) {
            self.spend_uncut(cause, cut.time_ns, recorded);
            self.cut(cut.begins_step);
        }
    }

    #[inline(always)]
    fn spend_uncut(&mut self, cause: Cause, end_ns: i64, recorded: Option<&Spans>) {
        if end_ns > self.now_ns {
            self.stretch.0.wall[cause] += match recorded {
                Some(spans) => spans.overlap_ns(self.now_ns, end_ns),
                None => end_ns.abs_diff(self.now_ns),
            };
            self.now_ns = end_ns;
        }
    }

    fn cut(&mut self, begins_step: bool) {
        let next = (Step { start_ns: self.now_ns, ..Step::default() }, Symptoms::default());
        let (step, symptoms) = std::mem::replace(&mut self.stretch, next);
        self.timeline.wall += step.wall;
        self.symptoms += symptoms;
        if self.in_step {
            self.steps.add(Step { end_ns: self.now_ns, ..step }, symptoms);
        }
        self.in_step = begins_step;
        // Set-up and the first step would drown out what the host does in every step.
        if begins_step && self.steps.count() <= 1 {
            self.samples.forget_closed_gaps();
        }
    }
}
