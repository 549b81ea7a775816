//! Where each thread was at the end, and the work that was never seen to finish.

use serde::Serialize;
use wavetap_analysis::{Analysis, LooseEnds, OpenThread};
use wavetap_trace::JournalState;

use super::page::Page;
use super::shorten::{cut, shorten};
use super::{named, nouns, units};

/// How many of a thread's innermost calls and ranges its line shows.
const DEPTH: usize = 8;
const NAME_WIDTH: usize = 60;

/// Writes at most `most` lines of each sort.
pub(super) fn write(page: &mut Page, analysis: &Analysis, most: usize) {
    let LooseEnds { threads, unseen } = &analysis.loose_ends;
    let is_live = analysis.verdict.journal == JournalState::Recording;
    if !unseen.is_empty() {
        let count = units::counted(unseen.iter().map(|it| it.count).sum(), ["launch", "launches"]);
        let when = if is_live { "not yet" } else { "never" };
        page.paragraph(&format!("Launched, and {when} seen to finish: {count}"));
        let names: Vec<_> =
            unseen.iter().take(most).map(|it| named(it.name.as_deref()).into()).collect();
        for (name, unseen) in shorten(&names, NAME_WIDTH).iter().zip(unseen) {
            page.paragraph(&format!("  {} × {name}", units::count(unseen.count)));
        }
        the_rest(page, unseen.len(), most);
    }
    if !threads.is_empty() {
        page.line(if is_live {
            "Where threads are now:"
        } else {
            "Where threads were at the end:"
        });
        if analysis.verdict.losses.iter().any(|loss| loss.kind.as_deref() == Some("end times")) {
            page.paragraph("  (A call or range whose end time was lost looks open too.)");
        }
        let one_host = threads.iter().all(|thread| thread.host == threads[0].host);
        for thread in threads.iter().take(most) {
            page.paragraph(&format!("  {}", describe(thread, one_host)));
        }
        the_rest(page, threads.len(), most);
    }
}

fn the_rest(page: &mut Page, all: usize, shown: usize) {
    if let more @ 1.. = all.saturating_sub(shown) {
        page.paragraph(&format!("  and {more} more, which `wavetap check` lists"));
    }
}

fn describe(thread: &OpenThread, one_host: bool) -> String {
    let who = [
        thread.pid.map(|pid| format!("pid {pid}")),
        thread.host.as_ref().filter(|_| !one_host).map(|host| format!("on {host}")),
        Some(thread.tid.map_or("thread unknown".into(), |tid| format!("thread {tid}"))),
        thread.name.as_ref().map(|name| format!("({name})")),
    ];
    let who: Vec<_> = who.into_iter().flatten().collect();
    let (outer, inner) = thread.rows.split_at(thread.rows.len().saturating_sub(DEPTH));
    let names = inner.iter().map(|row| cut(named(row.name.as_deref()), NAME_WIDTH));
    let path: Vec<_> = outer.first().map(|_| "…".into()).into_iter().chain(names).collect();
    let stuck = thread.stuck_ns.map(|ns| format!(", for {}", units::duration(ns as f64)));
    format!("{}: {}{}", who.join(" "), path.join(" > "), stuck.unwrap_or_default())
}

/// The report's keys for all this, and for what was left out on purpose.
#[derive(Serialize)]
pub(super) struct Json<'a> {
    omissions: Vec<OmissionJson<'a>>,
    unseen: Vec<UnseenJson<'a>>,
    open_threads: Vec<ThreadJson<'a>>,
}

#[derive(Serialize)]
struct OmissionJson<'a> {
    kind: Option<&'a str>,
    count: Option<u64>,
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct UnseenJson<'a> {
    name: Option<&'a str>,
    count: u64,
}

#[derive(Serialize)]
struct ThreadJson<'a> {
    host: Option<&'a str>,
    pid: Option<i64>,
    tid: Option<i64>,
    name: Option<&'a str>,
    stuck_ns: Option<u64>,
    open: Vec<OpenJson<'a>>,
}

#[derive(Serialize)]
struct OpenJson<'a> {
    kind: &'static str,
    name: Option<&'a str>,
    start_ns: Option<i64>,
}

impl<'a> From<&'a Analysis> for Json<'a> {
    fn from(analysis: &'a Analysis) -> Self {
        let LooseEnds { threads, unseen } = &analysis.loose_ends;
        let omissions = analysis.verdict.omissions.iter().map(|it| OmissionJson {
            kind: it.kind.as_deref(),
            count: it.count,
            reason: it.reason.as_deref(),
        });
        let unseen =
            unseen.iter().map(|it| UnseenJson { name: it.name.as_deref(), count: it.count });
        let threads = threads.iter().map(|thread| {
            let open = thread.rows.iter().map(|row| OpenJson {
                kind: nouns(row.kind)[0],
                name: row.name.as_deref(),
                start_ns: row.start_ns,
            });
            let &OpenThread { pid, tid, stuck_ns, .. } = thread;
            let (host, name) = (thread.host.as_deref(), thread.name.as_deref());
            ThreadJson { host, pid, tid, name, stuck_ns, open: open.collect() }
        });
        Self {
            omissions: omissions.collect(),
            unseen: unseen.collect(),
            open_threads: threads.collect(),
        }
    }
}
