//! Records the demo's workload, and holds the trace against what the workload is known to do.

use std::io::Write;

use rusqlite::Connection;
use wavetap_trace::Trace;
use wavetap_trace::collect::Outcome;

use crate::commands::demo::Device;
use crate::output::escape;
use crate::recording::{self, Destination, Plan};
use crate::sql;

/// What the report shows besides verdicts. It has no host, user, path or serial number.
const FACTS: [(&str, &str); 5] = [
    (
        "device",
        "select printf('%s, %s, %d units', name, coalesce(architecture, '-'), compute_units) \
         from devices",
    ),
    (
        "runtime",
        "select printf('%s %d.%d.%d', runtime, version / 10000, version / 100 % 100, version % 100) \
         from runtime_inits order by time_ns",
    ),
    (
        "kernel",
        "select printf('%s: %d runs of %.1f us, %s registers', name, count(*), \
         avg(end_ns - start_ns) / 1e3, coalesce(max(registers), '?')) from kernels group by name",
    ),
    (
        "copy",
        "select printf('%s: %d, of %d bytes in %.1f us in all', direction, count(*), sum(bytes), \
         sum(end_ns - start_ns) / 1e3) from copies group by direction",
    ),
    ("loss", "select printf('%s, because %s', kind, reason) from losses group by kind, reason"),
];

/// A claim, a query for a number, and the number that bears the claim out.
type Check = (&'static str, String, i64);

fn checks(device: Device) -> Vec<Check> {
    let none = |claim, rows: &str| (claim, format!("select count(*) from {rows}"), 0);
    let mut checks = vec![
        none("nothing is lost", "losses"),
        ("there are kernels", "select count(*) > 0 from kernels".into(), 1),
        none("each has a name and a marker", "kernels where name is null or marker is null"),
        none("each has a duration", "kernels where end_ns > start_ns is not true"),
        none(
            "each starts after its launch call",
            "kernels k left join api_calls c using (correlation_id) \
             where k.start_ns >= c.start_ns is not true",
        ),
    ];
    if let Device::Hip = device {
        let wavetap_amd::Demo { steps, kernels, blocks, threads, bytes } = wavetap_amd::DEMO;
        let names = kernels.join("', '");
        let ours = format!("kernels k where k.name in ('{names}')");
        checks.extend([
            (
                "all launches are there, with their geometry",
                format!(
                    "select count(*) from {ours} and grid_x = {blocks} and block_x = {threads}"
                ),
                (steps * kernels.len()) as i64,
            ),
            none(
                "each ends before the wait for it",
                &format!(
                    "{ours} and not exists (select 1 from markers m where m.name = 'step' \
                     and k.start_ns >= m.start_ns and k.end_ns <= m.end_ns)"
                ),
            ),
            (
                "the allocation is there, and is freed",
                format!(
                    "select count(*) from allocations where memory = 'device' and bytes = {bytes}"
                ),
                2,
            ),
            // HIP decides whether an engine, a kernel or the CPU copies, and in how many parts.
            none(
                "copies lie within their calls",
                "copies k left join api_calls c using (correlation_id) \
                 where (k.start_ns >= c.start_ns and k.end_ns <= c.end_ns) is not true",
            ),
        ]);
    }
    checks
}

/// Writes the report, and gives whether every check passed.
pub(super) fn run(out: &mut impl Write) -> anyhow::Result<bool> {
    let (device, folder) = (Device::best(), tempfile::tempdir()?);
    let destination = Destination::at(folder.path().join("self-test.wavetap"));
    let (path, outcome) =
        recording::record(device.workload()?, &destination, "", &Plan::default())?;
    let database = sql::connect(Trace::open(path)?)?;

    let linux = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    writeln!(
        out,
        "\nSelf-test of wavetap {} on Linux {}",
        env!("CARGO_PKG_VERSION"),
        linux.trim()
    )?;
    for (subject, query) in FACTS {
        for line in lines(&database, query)? {
            writeln!(out, "{subject:<8} {}", escape(&line))?;
        }
    }
    let mut passed = outcome == Outcome::Exited(0);
    writeln!(out, "{:<8} the workload runs", if passed { "pass" } else { "FAIL" })?;
    for (claim, query, expected) in checks(device) {
        let found: i64 = database.query_row(&query, [], |row| row.get(0))?;
        passed &= found == expected;
        match found == expected {
            true => writeln!(out, "pass     {claim}")?,
            false => writeln!(out, "FAIL     {claim}: found {found}, expected {expected}")?,
        }
    }
    let verdict = if passed { "passed" } else { "FAILED" };
    writeln!(out, "The self-test {verdict}. Please send all of this output with any report.")?;
    Ok(passed)
}

fn lines(database: &Connection, query: &str) -> rusqlite::Result<Vec<String>> {
    database.prepare(query)?.query_map([], |row| row.get(0))?.collect()
}
