//! Shows an analysis or a comparison as text, JSON, CSV, HTML or Markdown.

mod counters;
pub(crate) mod data;
pub(crate) mod diff;
mod explanation;
mod findings;
pub(crate) mod html;
mod loose_ends;
pub(crate) mod memory;
mod outline;
mod page;
mod ranks;
mod shorten;
mod signature;
pub(crate) mod stores;
pub(crate) mod terminal;
mod units;
mod verdict;

use std::os::fd::AsFd;
use std::path::Path;

use wavetap_analysis::{Analysis, Group, Kind};
use wavetap_trace::Trace;

/// How many rows each table of the text report has, unless asked otherwise.
pub(crate) const DEFAULT_TOP: usize = 20;

/// The width of text that goes to a file or a pipe.
pub(crate) const DEFAULT_WIDTH: usize = 100;

/// The short text that follows a recording. `path` is the trace as the user would type it.
pub(crate) fn summary(trace: &Trace, path: &Path, width: usize) -> anyhow::Result<String> {
    Ok(terminal::summary(&Analysis::of(trace)?, path, width))
}

/// What `wavetap report` prints by default.
pub(crate) fn text(trace: &Trace, path: &Path, width: usize) -> anyhow::Result<String> {
    let (analysis, explanation) = Analysis::explained(trace)?;
    Ok(terminal::report(&analysis, &explanation, path, width, DEFAULT_TOP))
}

/// The width for text on `stream`: its terminal's, or else the default.
pub(crate) fn width_of(stream: impl AsFd) -> usize {
    terminal_size::terminal_size_of(stream).map_or(DEFAULT_WIDTH, |(width, _)| width.0.into())
}

/// The singular and the plural. The singular is also CSV's `kind`, which is public.
fn nouns(kind: Kind) -> [&'static str; 2] {
    match kind {
        Kind::Kernel => ["kernel", "kernels"],
        Kind::Copy => ["copy", "copies"],
        Kind::Call => ["call", "calls"],
        Kind::Marker => ["marker", "markers"],
        Kind::Mark => ["mark", "marks"],
    }
}

/// What people are shown for a name that may be missing or empty.
fn named(name: Option<&str>) -> &str {
    name.filter(|name| !name.is_empty()).unwrap_or("(unnamed)")
}

fn name_of(group: &Group) -> String {
    named(group.name.as_deref()).into()
}

#[cfg(test)]
mod tests;
