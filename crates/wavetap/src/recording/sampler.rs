//! Samples the threads of the program and of its descendants, from outside.
//!
//! Our own thread gets a clock event on each CPU, which is off. Every child inherits it, and the
//! kernel switches it on at the child's `exec`. A sample brings a copy of the top of the stack. A
//! thread of ours walks those as they come, since the kernel's buffers hold only moments.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use foldhash::HashMap;
use perf_event_open::config::{
    Clock, Cpu, Inherit, OnExecve, Opts, Proc, RegsMask, SampleOn, Size,
};
use perf_event_open::count::Counter;
use perf_event_open::event::sw::Software;
use perf_event_open::sample::Sampler as Buffer;
use perf_event_open::sample::record::{Priv, Record};
use wavetap_engine::lock;
use wavetap_stacks::{AddressSpace, Walker};
use wavetap_trace::collect::{CpuSample, CpuSampler};

use crate::exit::Failure;

const DRAIN_EVERY: Duration = Duration::from_millis(4);
const STACK_BYTES: u32 = 32 << 10;
/// `rbp`, `rsp` and `rip`, which come in this order.
const REGISTERS: u64 = 0b111 << 6;
/// The buffers of all CPUs together, if the user may lock so much.
const BUFFER_PAGES: u32 = 1 << 14;
/// For one CPU, as powers of two. The least holds three samples.
const PAGE_EXPONENTS: std::ops::RangeInclusive<u32> = 5..=11;
/// Samples beyond these are dropped while the collector is held up.
const MAX_WAITING: usize = 1 << 16;

/// What the thread has for the collector.
#[derive(Default)]
struct Shared {
    /// With the number that were lost.
    samples: Mutex<(Vec<CpuSample>, u64)>,
    is_over: AtomicBool,
}

/// Samples every program that this thread starts from now on.
pub(super) struct Sampler {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    _events: Vec<Counter>,
}

impl Sampler {
    pub(super) fn start(hz: u32) -> Result<Self, Failure> {
        let period_ns = 1_000_000_000 / u64::from(hz);
        // Without the right to see the kernel, time in it goes unsampled.
        let events = open(period_ns, false).or_else(|_| open(period_ns, true)).map_err(refused)?;
        let most = (BUFFER_PAGES / events.len() as u32).max(1 << 7).ilog2();
        let map = |exponent| events.iter().map(|event| event.sampler(exponent as u8)).collect();
        let mut sizes = PAGE_EXPONENTS.rev().filter(|&exponent| exponent <= most).map(map);
        let buffers: Vec<_> = sizes.find_map(io::Result::ok).ok_or_else(|| {
            Failure::new(
                "cannot sample the CPU: the kernel would not lock memory for the samples",
                "Raise `ulimit -l` or kernel.perf_event_mlock_kb, or end another profiler of yours.",
            )
        })?;
        let shared = Arc::<Shared>::default();
        let theirs = shared.clone();
        let thread = without_signals(|| {
            std::thread::Builder::new().spawn(move || drain(&buffers, period_ns as i64, &theirs))
        });
        Ok(Self { shared, thread: Some(thread.map_err(refused)?), _events: events })
    }
}

impl CpuSampler for Sampler {
    fn take(&mut self) -> (Vec<CpuSample>, u64) {
        std::mem::take(&mut *lock(&self.shared.samples))
    }

    fn stop(&mut self) -> bool {
        self.shared.is_over.store(true, Relaxed);
        self.thread.take().is_some_and(|thread| thread.join().is_ok())
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A thread that `start` makes takes none of the signals that are meant for the program.
fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is the empty set, and each call gets valid pointers or null.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}

fn open(period_ns: u64, leaves_out_kernel: bool) -> io::Result<Vec<Counter>> {
    if !cfg!(target_arch = "x86_64") {
        return Err(io::Error::other("wavetap walks the stacks of x86-64 only"));
    }
    let mut options = Opts {
        inherit: Some(Inherit::NewChild),
        on_execve: Some(OnExecve::Enable),
        sample_on: SampleOn::Count(period_ns),
        timer: Some(Clock::BootTime),
        record_id_all: true,
        ..Opts::default()
    };
    (options.exclude.kernel, options.exclude.hv) = (leaves_out_kernel, true);
    (options.record_id_format.task, options.record_id_format.time) = (true, true);
    options.sample_format.user_regs = Some(RegsMask(REGISTERS));
    options.sample_format.user_stack = Some(Size(STACK_BYTES));
    let extra = &mut options.extra_record;
    (extra.task, extra.comm, extra.mmap.code) = (true, true, true);

    // SAFETY: the call takes only a name.
    let cpus = 0..unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as u32;
    let events =
        cpus.map(|cpu| Counter::new(Software::CpuClock, (Proc::CURRENT, Cpu(cpu)), &options));
    let is_offline = |cause: &io::Error| cause.raw_os_error() == Some(libc::ENODEV);
    let events: Vec<_> =
        events.filter(|event| !event.as_ref().is_err_and(is_offline)).collect::<Result<_, _>>()?;
    if events.is_empty() { Err(io::Error::from_raw_os_error(libc::ENODEV)) } else { Ok(events) }
}

fn refused(cause: io::Error) -> Failure {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    let level = level.ok().and_then(|level| level.trim().parse::<i32>().ok());
    let (cause, fix) = match (cause.kind(), level) {
        (ErrorKind::PermissionDenied, Some(level @ 3..)) => (
            format!("kernel.perf_event_paranoid is {level}, and must be at most 2"),
            "Run `sudo sysctl kernel.perf_event_paranoid=2`",
        ),
        (ErrorKind::PermissionDenied, Some(level)) => (
            format!(
                "kernel.perf_event_paranoid is {level}, which allows it, but a seccomp filter or \
                 a security module forbids perf_event_open"
            ),
            "In a container, add CAP_PERFMON (`docker run --cap-add PERFMON`)",
        ),
        _ if cause.raw_os_error() == Some(libc::EMFILE) => {
            ("it takes a descriptor for each CPU".into(), "Raise `ulimit -n`")
        }
        _ => (format!("perf_event_open failed: {cause}"), "Use a kernel with performance events"),
    };
    Failure::new(
        format!("cannot sample the CPU: {cause}"),
        format!("{fix}, or leave out --cpu-sample."),
    )
}

fn drain(buffers: &[Buffer], period_ns: i64, shared: &Shared) {
    let (mut processes, mut walker) = (HashMap::<u32, AddressSpace>::default(), Walker::default());
    let (mut records, mut settled_ns) = (Vec::new(), 0);
    loop {
        let is_last = shared.is_over.load(Relaxed);
        let new = buffers.iter().filter_map(Buffer::iter).flatten();
        records.extend(new.map(|(mode, record)| (time_ns(&record), mode, record)));
        records.sort_by_key(|&(time_ns, ..)| time_ns);
        // A mapping on one CPU must be known before a later sample on another. All that is older
        // than a record of the round before has been read by now.
        let ready = records.partition_point(|&(time_ns, ..)| is_last || time_ns <= settled_ns);
        settled_ns = records.last().map_or(settled_ns, |&(time_ns, ..)| time_ns);

        let (mut samples, mut lost) = (Vec::new(), 0);
        for (time_ns, mode, record) in records.drain(..ready) {
            match record {
                Record::Sample(sample) => {
                    let Some(task) = sample.record_id.task else { continue };
                    let memory = sample.user_stack.as_deref().unwrap_or_default();
                    let mut stack = match sample.user_regs.as_ref().map(|(all, _)| &all[..]) {
                        Some(&[bp, sp, ip]) => (processes.get(&task.pid))
                            .map(|code| code.stack(&mut walker, [ip, sp, bp], memory))
                            .unwrap_or_default(),
                        _ => Vec::new(),
                    };
                    if matches!(mode, Priv::Kernel) {
                        stack.extend_from_slice(b"[kernel]\n");
                    }
                    let (pid, tid, boot_ns) = (task.pid, task.tid, time_ns as i64);
                    samples.push(CpuSample { pid, tid, boot_ns, period_ns, stack });
                }
                Record::Mmap(it) => {
                    let (range, path) = (it.addr..it.addr + it.len, it.file.to_string_lossy());
                    processes.entry(it.task.pid).or_default().map(range, &path, it.page_offset);
                }
                Record::Fork(fork) if fork.task.pid != fork.parent_task.pid => {
                    let inherited = processes.get(&fork.parent_task.pid).cloned();
                    processes.insert(fork.task.pid, inherited.unwrap_or_default());
                }
                Record::Comm(name) if name.by_execve => _ = processes.remove(&name.task.pid),
                Record::Exit(it) if it.task.pid == it.task.tid => {
                    _ = processes.remove(&it.task.pid)
                }
                Record::LostRecords(it) => lost += it.lost_records,
                _ => {}
            }
        }
        let mut waiting = lock(&shared.samples);
        let kept = samples.len().min(MAX_WAITING.saturating_sub(waiting.0.len()));
        waiting.1 += lost + (samples.len() - kept) as u64;
        waiting.0.extend(samples.drain(..kept));
        drop(waiting);
        if is_last {
            return;
        }
        std::thread::sleep(DRAIN_EVERY);
    }
}

fn time_ns(record: &Record) -> u64 {
    let time = match record {
        Record::Sample(sample) => sample.record_id.time,
        Record::Mmap(mapping) => mapping.record_id.as_ref().and_then(|id| id.time),
        Record::Comm(name) => name.record_id.as_ref().and_then(|id| id.time),
        Record::Fork(fork) => Some(fork.time),
        Record::Exit(exit) => Some(exit.time),
        _ => None,
    };
    time.unwrap_or(0)
}
