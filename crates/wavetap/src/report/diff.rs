//! A comparison as text or Markdown.

use wavetap_analysis::diff::{Change, Diff, Per, Side, Status};

use super::page::{Column, Page};
use super::shorten::shorten;
use super::{named, nouns, units};
use crate::output::escape;

/// Names in Markdown are shortened to this.
const NAME_WIDTH: usize = 70;

/// What both formats show.
enum Block {
    Words(String),
    /// It quotes names from the traces.
    Warning(String),
    Table {
        title: String,
        names: Vec<String>,
        columns: Vec<Column>,
    },
}

pub(crate) fn text(diff: &Diff, top: Option<usize>, width: usize) -> String {
    let mut page = Page::new(width);
    for block in blocks(diff, top) {
        match block {
            Block::Words(words) => page.paragraph(&words),
            Block::Warning(words) => page.paragraph(&format!("Warning: {words}")),
            Block::Table { title, names, columns } => {
                page.blank();
                page.table(&title.to_uppercase(), &names, &columns);
            }
        }
    }
    page.text
}

pub(crate) fn markdown(diff: &Diff, top: Option<usize>) -> String {
    let row = |cells: Vec<&str>| format!("| {} |\n", cells.join(" | "));
    let render = |block| match block {
        Block::Words(words) => words + "\n",
        Block::Warning(words) => format!("**Warning:** {}\n", code(&escape(&words))),
        Block::Table { title, names, columns } => {
            let mut table =
                row([&*title].into_iter().chain(columns.iter().map(|it| it.0)).collect());
            table += &format!("|---|{}\n", "--:|".repeat(columns.len()));
            let names: Vec<_> = names.iter().map(|name| escape(name).into_owned()).collect();
            for (at, name) in shorten(&names, NAME_WIDTH).iter().enumerate() {
                // A table's cells are cut apart before code is recognised.
                let name = code(name).replace("\\|", "\\ |").replace('|', "\\|");
                table +=
                    &row([&*name].into_iter().chain(columns.iter().map(|it| &*it.1[at])).collect());
            }
            table
        }
    };
    blocks(diff, top).into_iter().map(render).collect::<Vec<_>>().join("\n")
}

/// Inside a code span nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn blocks(diff: &Diff, top: Option<usize>) -> Vec<Block> {
    let mut blocks = Vec::from_iter(introduction(diff).into_iter().map(Block::Words));
    blocks.extend(diff.warnings.iter().cloned().map(Block::Warning));
    let per = unit(diff.times_per);
    let wall = diff.wall.iter().filter(|it| it.before_ns + it.after_ns > 0.0);
    blocks.extend(table(format!("time of a {per}"), &Vec::from_iter(wall), diff));
    for (kind, changes) in diff.named() {
        let is_news =
            |it: &&Change| top.is_none() || it.count_changed || it.status != Status::WithinNoise;
        let news: Vec<_> = changes.iter().filter(is_news).collect();
        // The greatest changes, and whatever else must not go unseen.
        let is_notable = |it: &Change| {
            it.count_changed || matches!(it.status, Status::Appeared | Status::Vanished)
        };
        let (top, mut notable) = (top.unwrap_or(usize::MAX), 0);
        let shown = news.iter().enumerate().filter(|&(at, it)| {
            notable += usize::from(is_notable(it));
            at < top || it.regression || (is_notable(it) && notable <= top)
        });
        let shown: Vec<_> = shown.map(|(_, change)| *change).collect();
        blocks.extend(table(nouns(kind)[1].into(), &shown, diff));
        if let more @ 1.. = news.len() - shown.len() {
            let more = units::count(more as u64);
            blocks.push(Block::Words(format!("… {more} smaller changes; --all lists them.")));
        }
    }
    blocks
}

fn introduction(diff: &Diff) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(wall) = diff.wall.first() {
        let [before, after] = [wall.before_ns, wall.after_ns].map(units::duration);
        let outcome = match wall.status {
            Status::Slower => format!("{} slower", percent(wall).trim_start_matches('+')),
            Status::Faster => format!("{:.2} times as fast", wall.before_ns / wall.after_ns),
            Status::WithinNoise => "within the noise".into(),
            _ => "with no measure of the noise".into(),
        };
        lines.push(format!("A {} went from {before} to {after}: {outcome}.", unit(diff.times_per)));
    }
    if let Some(limit) = diff.fail_over_percent {
        let all = diff.named().flat_map(|(_, changes)| changes).chain(&diff.wall);
        lines.push(match all.filter(|change| change.regression).count() as u64 {
            0 => format!("No regression: nothing that matters is surely over {limit}% slower."),
            count => {
                let things =
                    units::counted(count, ["thing that matters is", "things that matter are"]);
                format!("REGRESSION: {things} surely over {limit}% slower.")
            }
        });
    }
    let side = |Side { runs, steps }: &Side| {
        let steps = steps.map(|it| format!("{} steps of ", units::count(it as u64)));
        steps.unwrap_or_default() + &units::counted(*runs as u64, ["run", "runs"])
    };
    let (before, after) = (side(&diff.before), side(&diff.after));
    let mut basis = format!("Compared {before} with {after}, with 95% intervals.");
    if diff.before.runs + diff.after.runs == 2 {
        basis +=
            " One run a side cannot show how much runs differ; --before and --after take several.";
    }
    lines.push(basis);
    lines
}

fn table(title: String, changes: &[&Change], diff: &Diff) -> Option<Block> {
    let column = |title, cell: &dyn Fn(&Change) -> String| -> Column {
        (title, changes.iter().map(|change| cell(change)).collect())
    };
    let mut columns = vec![
        column("before", &|it| units::duration(it.before_ns)),
        column("after", &|it| units::duration(it.after_ns)),
        column("change", &percent),
        column("interval", &|it| match (it.interval_percent, it.interval_ns) {
            _ if it.status == Status::Vanished => "-".into(),
            (Some([low, high]), _) => format!("±{:.1}%", (high - low) / 2.0),
            (None, Some([low, high])) => format!("±{}", units::duration((high - low) / 2.0)),
            (None, None) => "-".into(),
        }),
    ];
    if changes.iter().any(|change| change.count_changed) {
        let title = if diff.counts_per == Per::Step { "count a step" } else { "count" };
        columns.push(column(
            title,
            &|it| match it.counts.map(|counts| counts.map(units::number)) {
                Some([before, after]) if it.count_changed => format!("{before} to {after}"),
                _ => "same".into(),
            },
        ));
    }
    columns.push(column("verdict", &|it| verdict(it).into()));
    let names = changes.iter().map(|change| named(change.name.as_deref()).into()).collect();
    (!changes.is_empty()).then_some(Block::Table { title, names, columns })
}

fn verdict(change: &Change) -> &'static str {
    match change.status {
        _ if change.regression => "REGRESSION",
        Status::Slower => "slower",
        Status::Faster => "faster",
        Status::WithinNoise => "noise",
        Status::Unknown => "unknown",
        Status::Appeared => "appeared",
        Status::Vanished => "vanished",
    }
}

fn percent(change: &Change) -> String {
    change.change_percent.map_or("-".into(), |percent| format!("{percent:+.1}%"))
}

fn unit(per: Per) -> &'static str {
    if per == Per::Step { "step" } else { "run" }
}
