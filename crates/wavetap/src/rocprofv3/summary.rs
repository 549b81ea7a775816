//! The tables of `--summary`, `--summary-per-domain` and `--summary-groups`.

use std::cmp::Reverse;

use regex_lite::Regex;
use unicode_width::UnicodeWidthStr;
use wavetap_formats::rocprof::{DomainStatistics, scientific};

use super::options::Options;
use super::plan::unit_ns;
use crate::exit::Failure;
use crate::output::escape;

/// The least that each column holds.
const WIDTHS: [usize; 9] = [40, 12, 15, 15, 15, 13, 15, 15, 15];

/// Which tables to make.
pub(super) struct Summaries<'a> {
    options: &'a Options,
    groups: Vec<Regex>,
}

impl<'a> Summaries<'a> {
    /// `None` if there are none.
    pub(super) fn of(options: &'a Options) -> Result<Option<Self>, Failure> {
        let whole = |pattern: &String| {
            options.regex("summary-groups", pattern)?;
            options.regex("summary-groups", &format!("^(?:{pattern})$"))
        };
        let groups: Vec<_> =
            options.texts("summary-groups").iter().map(whole).collect::<Result<_, _>>()?;
        let any = options.is_on("summary") || options.is_on("summary-per-domain");
        Ok((any || !groups.is_empty()).then_some(Self { options, groups }))
    }

    pub(super) fn text(&self, domains: &[DomainStatistics]) -> String {
        let unit = self.options.text("summary-units").unwrap_or("nsec");
        let each = domains.iter().filter(|_| self.options.is_on("summary-per-domain"));
        let matching =
            |group: &Regex| domains.iter().filter(|it| group.is_match(it.name)).collect();
        let mut text = String::new();
        for chosen in each.map(|it| vec![it]).chain(self.groups.iter().map(matching)) {
            let names: Vec<_> = chosen.iter().map(|it| it.name).collect();
            text += &table(&format!("{} SUMMARY", names.join(" + ")), &chosen, unit);
        }
        if self.options.is_on("summary") {
            text += &table("SUMMARY", &domains.iter().collect::<Vec<_>>(), unit);
        }
        text
    }
}

fn table(title: &str, domains: &[&DomainStatistics], unit: &str) -> String {
    if domains.is_empty() {
        return String::new();
    }
    let (total_ns, unit_ns) = (domains.iter().map(|it| it.all.total_ns).sum(), unit_ns(unit));
    let mut operations: Vec<_> = domains
        .iter()
        .flat_map(|domain| domain.operations.iter().map(|it| (domain.name, it)))
        .collect();
    operations.sort_by_key(|(_, (_, durations))| Reverse(durations.total_ns));
    let rounded = |ns: f64| scientific(ns / unit_ns, 3);
    let time = |ns: i128| {
        if unit == "nsec" { ns.to_string() } else { format!("{:.6}", ns as f64 / unit_ns) }
    };
    let rows = operations.into_iter().map(|(domain, (name, it))| {
        [
            escape(name).into_owned(),
            domain.into(),
            it.calls.to_string(),
            time(it.total_ns),
            rounded(it.mean_ns()),
            format!("{:.6}", it.percent_of(total_ns)),
            time(it.min_ns.into()),
            time(it.max_ns.into()),
            rounded(it.stddev_ns()),
        ]
    });
    let rows: Vec<_> = rows.collect();
    let widths: [usize; 9] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].width()).fold(WIDTHS[column], usize::max)
    });

    let headings =
        "NAME,DOMAIN,CALLS,DURATION (@),AVERAGE (@),PERCENT (INC),MIN (@),MAX (@),STDDEV";
    let mut text = format!("\nROCPROFV3 {title}:\n\n");
    for (heading, width) in headings.replace('@', unit).split(',').zip(widths) {
        text += &format!("| {heading:^width$} ");
    }
    text += "|\n";
    text.extend(widths.map(|width| format!("|{}", "-".repeat(width + 2))));
    text += "|\n";
    for row in rows {
        for (column, cell) in row.iter().enumerate() {
            let fill = " ".repeat(widths[column] - cell.width());
            text +=
                &if column < 2 { format!("| {cell}{fill} ") } else { format!("| {fill}{cell} ") };
        }
        text += "|\n";
    }
    text + "\n"
}
