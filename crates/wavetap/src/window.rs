//! The flags that choose a window of a trace, by time or by marker.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use regex_lite::Regex;
use wavetap_formats::extent_ns;
use wavetap_trace::schema::MARKERS;
use wavetap_trace::{Selection, Trace, Window};

use crate::exit::Failure;

/// For `#[command(flatten)]`, as a command's last field.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Window")]
pub(crate) struct WindowArgs {
    /// Leave out what ended before TIME: since the trace began, like 1.5s or 200ms, or @NANOSECONDS
    /// as in its tables
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Time>,
    /// Leave out what began at or after TIME
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Time>,
    /// Keep the ranges of this name, what happened in them, and the work that they launched.
    /// `*` stands for any text
    #[arg(long, value_name = "NAME", conflicts_with_all = ["from", "to"])]
    marker: Option<String>,
    /// Only the Nth such range of each process, from 1, or those from N to M
    #[arg(long, value_name = "N[-M]", requires = "marker", value_parser = parse_occurrences)]
    occurrence: Option<RangeInclusive<usize>>,
}

#[derive(Clone, Copy)]
enum Time {
    SinceStart(i64),
    Absolute(i64),
}

fn parse_time(text: &str) -> Result<Time, &'static str> {
    let time = match text.strip_prefix('@') {
        Some(time_ns) => time_ns.parse().ok().map(Time::Absolute),
        None => humantime::parse_duration(text)
            .ok()
            .and_then(|duration| duration.as_nanos().try_into().ok().map(Time::SinceStart)),
    };
    time.ok_or("expected a time with its unit, like 1.5s or 200ms, or @ and nanoseconds")
}

fn parse_occurrences(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    range
        .filter(|range| *range.start() > 0 && !range.is_empty())
        .ok_or("expected a number from 1, like 3, or two in rising order, like 3-5")
}

impl WindowArgs {
    /// Whether the flags give a window.
    pub(crate) fn is_given(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.marker.is_some()
    }

    /// Narrows `trace` to the window, if the flags give one.
    pub(crate) fn narrow(&self, trace: &mut Trace) -> anyhow::Result<()> {
        let window = self.window(trace)?;
        Ok(trace.narrow(&Selection { window, processes: None })?)
    }

    /// What the flags mean in `trace`, which must not be narrowed yet. `None` without flags.
    pub(crate) fn window(&self, trace: &Trace) -> anyhow::Result<Option<Window>> {
        if let Some(name) = &self.marker {
            return Ok(Some(Window::Launches(self.ranges(trace, name)?)));
        } else if self.from.is_none() && self.to.is_none() {
            return Ok(None);
        }
        let extent = extent_ns(trace)?.unwrap_or(0..=0);
        let (&first_ns, &last_ns) = (extent.start(), extent.end());
        let resolve = |time| match time {
            Time::SinceStart(time_ns) => first_ns.saturating_add(time_ns),
            Time::Absolute(time_ns) => time_ns,
        };
        let window = self.from.map_or(i64::MIN, resolve)..self.to.map_or(i64::MAX, resolve);
        if window.is_empty() {
            Err(Failure::usage("--to is not after --from", "Give the earlier time to --from."))?;
        } else if window.start > last_ns || window.end <= first_ns {
            let seconds = last_ns.abs_diff(first_ns) as f64 / 1e9;
            let next_step = format!("It lasts {seconds}s, from @{first_ns} to @{last_ns}.");
            Err(Failure::new("the window lies outside the trace", next_step))?;
        }
        Ok(Some(Window::Time(window)))
    }

    /// By process, the chosen ranges. One that was never closed has no end.
    fn ranges(&self, trace: &Trace, name: &str) -> anyhow::Result<BTreeMap<i64, Vec<Range<i64>>>> {
        let pieces: Vec<_> = name.split('*').map(regex_lite::escape).collect();
        let pattern = Regex::new(&format!("(?s)^{}$", pieces.join(".*")))?;
        let mut found = BTreeMap::<i64, Vec<Range<i64>>>::new();
        for rows in trace.scan(MARKERS, &["name", "kind", "process", "start_ns", "end_ns"]) {
            let rows = rows?;
            let names = rows.texts(0);
            let matches: Vec<_> = names.distinct().iter().map(|it| pattern.is_match(it)).collect();
            for (row, code) in names.codes().iter().enumerate() {
                if code.is_some_and(|code| matches[code as usize])
                    && rows.texts(1).get(row) != Some("mark")
                    && let Some(start_ns) = rows.ints(3)[row]
                {
                    let end_ns = rows.ints(4)[row].unwrap_or(i64::MAX);
                    let range = start_ns..end_ns.max(start_ns.saturating_add(1));
                    found.entry(rows.ints(2)[row].unwrap_or(0)).or_default().push(range);
                }
            }
        }
        let Some(most) = found.values().map(Vec::len).max() else {
            let cause = format!("the trace has no range named {name:?}");
            Err(Failure::new(cause, "`wavetap report --all` lists its ranges."))?
        };
        if let Some(wanted) = &self.occurrence {
            if *wanted.start() > most {
                let cause = format!("no process has {} ranges named {name:?}", wanted.start());
                Err(Failure::new(cause, format!("Give --occurrence a number up to {most}.")))?;
            }
            for ranges in found.values_mut() {
                ranges.sort_unstable_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
                ranges.truncate(*wanted.end());
                ranges.drain(..ranges.len().min(wanted.start() - 1));
            }
        }
        Ok(found)
    }
}
