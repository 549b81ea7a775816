//! Which processes ran, and when they were being recorded.

use foldhash::HashMap;
use serde::Serialize;
use wavetap_trace::schema::{PROCESSES, RECORDING_SPANS};
use wavetap_trace::{Error, Trace};

use crate::row::{Text, collect};
use crate::spans::Spans;

pub(crate) struct Process {
    pub(crate) host: Text,
    id: Option<i64>,
    pub(crate) command: Text,
    pub(crate) start_ns: Option<i64>,
    pub(crate) end_ns: Option<i64>,
}

struct Span {
    host: Text,
    process: Option<i64>,
    start_ns: i64,
    end_ns: Option<i64>,
}

/// How much of a process's life was recorded. The names are keys of the JSON report, and stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Coverage {
    /// With recording off.
    pub paused_ns: u64,
    /// With recording on.
    pub recorded_ns: u64,
    /// How often it was on.
    pub spans: u64,
}

pub(crate) struct Recording {
    pub(crate) processes: Vec<Process>,
    spans: Vec<Span>,
}

impl Recording {
    pub(crate) fn of(trace: &Trace) -> Result<Self, Error> {
        let columns = ["host", "process", "start_ns", "end_ns", "command"];
        let processes = collect(trace, PROCESSES, &columns, |row| Process {
            host: row.text("host"),
            id: row.int("process"),
            command: row.text("command"),
            start_ns: row.int("start_ns"),
            end_ns: row.int("end_ns"),
        })?;
        let spans = collect(trace, RECORDING_SPANS, &columns[..4], |row| Span {
            host: row.text("host"),
            process: row.int("process"),
            start_ns: row.int("start_ns").unwrap_or(i64::MIN),
            end_ns: row.int("end_ns"),
        })?;
        Ok(Self { processes, spans })
    }

    /// When any process of `host` was recorded: always, if the host has no spans.
    pub(crate) fn on_host(&self, host: &Text) -> Spans {
        let ends: HashMap<_, _> = self.processes.iter().map(|it| (it.id, it.end_ns)).collect();
        let end_of = |span: &Span| span.end_ns.or_else(|| *ends.get(&span.process)?);
        let spans = self.spans.iter().filter(|span| span.host == *host);
        let spans: Vec<_> =
            spans.map(|span| (span.start_ns, end_of(span).unwrap_or(i64::MAX))).collect();
        Spans::new(if spans.is_empty() { vec![(i64::MIN, i64::MAX)] } else { spans })
    }

    /// Whether some process was being recorded when the trace ends.
    pub(crate) fn is_on_at_end(&self) -> bool {
        let ends: HashMap<_, _> = self.processes.iter().map(|it| (it.id, it.end_ns)).collect();
        let lasts =
            |span: &Span| span.end_ns.is_none() || Some(&span.end_ns) == ends.get(&span.process);
        self.spans.iter().any(lasts)
    }

    /// Of the process that spent the most time outside its spans, among those that have any.
    pub(crate) fn coverage(&self) -> Coverage {
        let lives: HashMap<_, _> = self.processes.iter().map(|it| (it.id, it)).collect();
        let mut by_process = HashMap::<_, Vec<_>>::default();
        for span in &self.spans {
            let interval = (span.start_ns, span.end_ns.unwrap_or(i64::MAX));
            by_process.entry(span.process).or_default().push(interval);
        }
        let paused = by_process.into_iter().filter_map(|(process, spans)| {
            let life = lives.get(&process);
            let first = spans.iter().map(|span| span.0).min();
            let start_ns = life.and_then(|life| life.start_ns).or(first)?;
            let last = spans.iter().map(|span| span.1).max();
            let end_ns = life.and_then(|life| life.end_ns).or(last)?.max(start_ns);
            let count = spans.iter().filter(|(start_ns, end_ns)| start_ns < end_ns).count();
            let recorded_ns = Spans::new(spans).overlap_ns(start_ns, end_ns);
            let paused_ns = end_ns.abs_diff(start_ns) - recorded_ns;
            Some(Coverage { paused_ns, recorded_ns, spans: count as u64 })
        });
        paused.max().unwrap_or_default()
    }
}
