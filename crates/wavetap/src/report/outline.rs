//! A tree of device time as an indented table.

use std::cmp::Reverse;

use wavetap_analysis::explain::{Node, NodeKind, Tree};

use super::page::{Page, column};
use super::units;

/// A node, or a chain of them that nothing branches from.
struct Line<'a> {
    level: usize,
    /// The innermost.
    node: &'a Node,
    /// How many are folded away in front of it.
    folded: usize,
}

/// The `top` places with the most time. Kernels are left out, as they have a table of their own.
pub(super) fn write(page: &mut Page, title: &str, tree: &Tree, top: usize) {
    let lines = lines(tree);
    // A parent has at least the time of its child, and comes first, so none is chosen without it.
    let mut chosen: Vec<_> = (0..lines.len()).collect();
    chosen.sort_by_key(|&at| Reverse(lines[at].node.total_ns));
    chosen.truncate(top);
    chosen.sort_unstable();
    let shown: Vec<_> = chosen.into_iter().map(|at| &lines[at]).collect();
    if shown.is_empty() {
        return;
    }

    let whole_ns = tree.total_ns();
    let name = |Line { level, node, folded }: &&Line| {
        let inferred = if node.inferred_ns > 0 { "~ " } else { "" };
        let folded = if *folded > 0 { "… " } else { "" };
        (format!("{}{inferred}{folded}", "  ".repeat(*level)), node.name.to_string())
    };
    let time = |title, time_ns: fn(&Node) -> u64| {
        column(title, &shown, |it| units::duration(time_ns(it.node) as f64))
    };
    let mut columns = vec![
        column("share", &shown, |it| units::share(it.node.total_ns as f64, whole_ns as f64)),
        time("total", |node| node.total_ns),
        time("self", |node| node.self_ns),
        column("work", &shown, |it| units::count(it.node.count)),
    ];
    let has_inferred = shown.iter().any(|it| it.node.inferred_ns > 0);
    if has_inferred {
        columns.push(time("inferred", |node| node.inferred_ns));
    }
    page.blank();
    page.outline(title, &shown.iter().map(name).collect::<Vec<_>>(), &columns);
    if has_inferred {
        page.paragraph(
            "~ Includes work from threads with no range open, which got the main thread's.",
        );
    }
    let outside = tree.0.iter().filter(|node| node.depth == 0 && node.is_leaf());
    if let outside_ns @ 1.. = outside.map(|node| u128::from(node.total_ns)).sum::<u128>() {
        let share = units::share(outside_ns as f64, whole_ns as f64);
        page.paragraph(&format!("{share} of the time is in none of them."));
    }
    if let more @ 1.. = lines.len() - shown.len() {
        page.paragraph(&format!("… {} more; --all lists them.", units::count(more as u64)));
    }
}

/// Frames that only lead to one other frame are folded into it, or a stack would fill the table.
fn lines(tree: &Tree) -> Vec<Line<'_>> {
    let places: Vec<_> = tree.0.iter().filter(|node| !node.is_leaf()).collect();
    let (mut lines, mut depths, mut folded) = (Vec::new(), Vec::new(), 0);
    for (at, &node) in places.iter().enumerate() {
        depths.retain(|&depth| depth < node.depth);
        let only_leads_on = places
            .get(at + 1)
            .is_some_and(|next| next.depth > node.depth && next.count == node.count);
        if node.kind == NodeKind::Frame && only_leads_on {
            folded += 1;
        } else {
            lines.push(Line { level: depths.len(), node, folded: std::mem::take(&mut folded) });
            depths.push(node.depth);
        }
    }
    lines
}
