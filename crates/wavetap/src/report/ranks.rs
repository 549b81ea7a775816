//! The comparison of a job's ranks, in words.

use std::cmp::Reverse;

use wavetap_analysis::ranks::{Offset, Party, Rank, Ranks, Stall, Traffic};
use wavetap_model::ranks::RankSet;

use super::page::{Page, column};
use super::units;

/// How many parties a sentence gives with their host and pid.
const EXAMPLES: usize = 3;

/// Writes the section, with at most `top` rows in each table.
pub(super) fn write(page: &mut Page, job: &Ranks, top: usize) {
    if job.ranks.len() > 1 {
        page.blank();
        ranks(page, job, top);
        stragglers(page, job, top);
    }
    clocks(page, &job.clocks);
    if !job.collectives.is_empty() {
        page.blank();
        collectives(page, &job.collectives, top);
    }
}

/// Names at most `most` stragglers.
pub(super) fn stragglers(page: &mut Page, job: &Ranks, most: usize) {
    let named = job.stragglers.iter().take(most);
    for rank in named.flat_map(|party| job.ranks.iter().find(|rank| rank.party == *party)) {
        page.paragraph(&format!(
            "Straggler: {} came last to {} of {}, and the others waited {} each for it.",
            whereabouts(&rank.party),
            units::count(rank.last),
            units::counted(rank.compared, ["collective", "collectives"]),
            units::duration(rank.held_up_ns as f64),
        ));
    }
    if let more @ 1.. = job.stragglers.len().saturating_sub(most) {
        page.paragraph(&format!("… {more} more stragglers"));
    }
}

/// Says who is not in the collectives that others are stuck in, for at most `most` of those.
pub(super) fn stalls(page: &mut Page, job: &Ranks, most: usize) {
    for stall in job.stalled_collectives.iter().take(most) {
        let Stall { communicator, sequence, operation, inside, absent, .. } = stall;
        page.paragraph(&format!(
            "Collective {sequence} ({operation}) of communicator {communicator} has not finished:"
        ));
        page.paragraph(&format!("  in it: {}", parties(inside)));
        if !absent.is_empty() {
            let who = match absent.len() {
                ..=EXAMPLES => absent.iter().map(whereabouts).collect::<Vec<_>>().join(", "),
                _ => parties(absent),
            };
            page.paragraph(&format!("  not in it: {who}"));
        }
        if stall.unknown > 0 {
            let count = units::counted(stall.unknown, ["rank", "ranks"]);
            page.paragraph(&format!("  never seen to use that communicator: {count}"));
        }
        if stall.disputed {
            page.paragraph("  They asked for different operations or sizes.");
        }
    }
    if let more @ 1.. = job.stalled_collectives.len().saturating_sub(most) {
        page.paragraph(&format!("  and {more} more communicators, which `wavetap check` lists"));
    }
}

/// Such as `rank 3`.
pub(super) fn label(party: &Party) -> String {
    parties(std::slice::from_ref(party))
}

fn whereabouts(party: &Party) -> String {
    let pid = party.pid.map(|pid| format!("pid {pid}"));
    let place = pid.into_iter().chain(party.host.as_deref().map(String::from));
    let place = place.collect::<Vec<_>>().join(" on ");
    match party.rank {
        Some(rank) if place.is_empty() => format!("rank {rank}"),
        Some(rank) => format!("rank {rank} ({place})"),
        None => place,
    }
}

fn parties(all: &[Party]) -> String {
    let ranks: RankSet = all.iter().filter_map(|party| party.rank).collect();
    let others = all.iter().filter(|party| party.rank.is_none()).map(whereabouts);
    let ranks = Some(ranks.with_noun()).filter(|_| !ranks.is_empty());
    ranks.into_iter().chain(others).collect::<Vec<_>>().join(", ")
}

/// Of too many, those that held the others up most are shown, and then the busiest.
fn ranks(page: &mut Page, job: &Ranks, top: usize) {
    let mut shown: Vec<&Rank> = job.ranks.iter().collect();
    if shown.len() > top {
        shown.sort_by_key(|rank| Reverse((rank.held_up_ns, rank.compute_ns)));
        shown.truncate(top);
    }
    let one_host = job.ranks.iter().all(|rank| rank.party.host == job.ranks[0].party.host);
    let name = |Rank { party, .. }: &&Rank| match (party.rank, &party.host) {
        (Some(rank), Some(host)) if !one_host => format!("{rank} {host}"),
        (Some(rank), _) => rank.to_string(),
        (None, _) => whereabouts(party),
    };
    let times = |title, time_ns: fn(&Rank) -> u64| {
        column(title, &shown, |rank| units::duration(time_ns(rank) as f64))
    };
    let mut columns = vec![
        column("kernels", &shown, |rank| units::count(rank.kernels)),
        times("compute", |rank| rank.compute_ns),
        times("communication", |rank| rank.communication_ns),
    ];
    let is_compared = job.ranks.iter().any(|rank| rank.compared > 0);
    if is_compared {
        columns.push(times("waited", |rank| rank.waited_ns));
        columns.push(column("came last", &shown, |rank| units::count(rank.last)));
        columns.push(times("held up", |rank| rank.held_up_ns));
    }
    page.table("RANKS", &shown.iter().map(name).collect::<Vec<_>>(), &columns);
    if let more @ 1.. = job.ranks.len() - shown.len() {
        let more = units::counted(more as u64, ["more rank", "more ranks"]);
        page.paragraph(&format!("… {more}; --all lists them."));
    }
    if !is_compared {
        page.paragraph("No collective was timed on two ranks, so waiting cannot be told.");
    } else if job.stragglers.is_empty() {
        page.paragraph("No rank stands out as a straggler.");
    }
}

fn clocks(page: &mut Page, clocks: &[Offset]) {
    let tied: Vec<_> = clocks.iter().filter(|clock| clock.uncertainty_ns.is_some()).collect();
    if let Some(reference) = tied.first() {
        let offset_ns = tied.iter().map(|clock| clock.offset_ns.unsigned_abs()).max();
        let uncertainty_ns = tied.iter().filter_map(|clock| clock.uncertainty_ns).max();
        page.paragraph(&format!(
            "Clocks: {} are up to {} from {}, and collectives line them up to within {}.",
            units::counted(tied.len() as u64, ["host", "hosts"]),
            units::duration(offset_ns.unwrap_or(0) as f64),
            reference.host,
            units::duration(uncertainty_ns.unwrap_or(0) as f64),
        ));
    }
    if let loose @ 1.. = clocks.len() - tied.len() {
        page.paragraph(&format!(
            "Clocks: no collective lines up {}, whose times are off by an unknown amount.",
            units::counted(loose as u64, ["host", "hosts"]),
        ));
    }
}

fn collectives(page: &mut Page, all: &[Traffic], top: usize) {
    let shown = &all[..all.len().min(top)];
    let optional = |title, cell: fn(&Traffic) -> Option<String>| {
        column(title, shown, |traffic| cell(traffic).unwrap_or("-".into()))
    };
    let columns = [
        optional("ranks", |it| it.ranks.map(|ranks| ranks.to_string())),
        optional("size", |it| it.mean_bytes.map(units::bytes)),
        column("count", shown, |it| units::count(it.count)),
        column("timed", shown, |it| units::count(it.timed)),
        optional("total", |it| it.total_ns.map(|ns| units::duration(ns as f64))),
        optional("mean", |it| it.total_ns.map(|ns| units::duration(ns as f64 / it.timed as f64))),
        optional("bus bandwidth", |it| it.bus_bytes_per_second.map(|it| units::bytes(it) + "/s")),
    ];
    let names: Vec<_> = shown.iter().map(|traffic| traffic.operation.to_string()).collect();
    page.table("COLLECTIVES", &names, &columns);
    if let more @ 1.. = all.len() - shown.len() {
        page.paragraph(&format!("… {more} more; --all lists them."));
    }
}
