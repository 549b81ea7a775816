//! `wavetap merge`.

use std::fs;

use wavetap_trace::TraceWriter;
use wavetap_trace::schema::{CollectiveRow, DeviceRow, KernelRow, ProcessRow, TABLES};

use super::*;

/// A trace of one of three ranks, in ten parts. Ranks 0 and 1 share a host, and rank 2's clock is
/// 5 ms ahead. All give their process and their device the number 0.
fn recorded_apart(run: &Run, rank: i64) -> PathBuf {
    let path = run.path(&format!("rank{rank}"));
    let mut writer = TraceWriter::create(&path).unwrap();
    let texts =
        [&format!("host{}", rank / 2), &format!("gpu{rank}"), "world", "all_reduce", "ncclKernel"];
    let [host, uuid, communicator, operation, name] = texts.map(|text| Some(writer.name(text)));
    let (pid, tid, world_size) = (100 + rank, Some(1), Some(3));
    writer
        .push(&ProcessRow { host, pid, rank: Some(rank), world_size, ..Default::default() })
        .unwrap();
    writer.push(&DeviceRow { host, uuid, ..Default::default() }).unwrap();
    for step in 1..=10 {
        let (sequence, correlation_id) = (Some(step), Some(step));
        let at_ns = step * 1_000_000 + rank / 2 * 5_000_000;
        let (time_ns, start_ns, end_ns) = (Some(at_ns), Some(at_ns), Some(at_ns + 100));
        let asked = CollectiveRow { host, pid, tid, communicator, operation, ..Default::default() };
        writer.push(&CollectiveRow { sequence, correlation_id, time_ns, ..asked }).unwrap();
        let kernel = KernelRow { host, pid, tid, name, device: Some(0), ..Default::default() };
        writer.push(&KernelRow { correlation_id, start_ns, end_ns, ..kernel }).unwrap();
        writer.flush().unwrap();
    }
    writer.finish().unwrap();
    path
}

fn merge(run: &Run, traces: &[impl AsRef<Path>], options: &str) -> Command {
    let mut merge = wavetap();
    merge
        .arg("merge")
        .args(traces.iter().map(AsRef::as_ref))
        .arg("--force")
        .arg("-o")
        .arg(run.trace());
    merge.args(options.split_whitespace());
    merge
}

const KERNELS: &str = "select rank, uuid, count(*), min(k.correlation_id) from kernels k
    join processes using (process) join devices d on (d.host, d.device) = (k.host, k.device)
    group by 1, 2 order by 1";

#[test]
fn traces_recorded_apart_become_one_and_can_be_cut() {
    let run = Run::new();
    let apart = [0, 1, 2].map(|rank| recorded_apart(&run, rank));
    assert_checks(&apart[1], 3, "ranks 0,2 of 3 never appeared");
    stdout_of(&mut merge(&run, &apart, ""));
    assert_checks(&run.trace(), 0, "Complete");
    assert_eq!(run.rows(KERNELS), ["0,gpu0,10,1", "1,gpu1,10,1", "2,gpu2,10,1"]);
    let clocks = ["host0,0,0", "host1,-5000000,101"];
    assert_eq!(run.rows("select * from clocks order by 1"), clocks);
    for table in TABLES {
        assert_eq!(
            fs::read_dir(run.trace().join(table.name)).unwrap().count(),
            1,
            "{}",
            table.name
        );
    }

    // The window is on the common clock, and is the same whether the trace was joined before or not.
    for traces in [&[run.trace()][..], &apart] {
        stdout_of(&mut merge(&run, traces, "--ranks 1-2 --from @3500000 --to @7500000"));
        assert_eq!(run.rows(KERNELS), ["1,gpu1,4,4", "2,gpu2,4,4"]);
        assert_eq!(run.rows("select count(*) from collectives"), ["8"]);
        assert_eq!(run.rows("select * from clocks order by 1"), clocks);
        assert_checks(&run.trace(), 0, "no loss: rank 0, as");
        assert_checks(&run.trace(), 0, "no loss: the events outside a window");
    }
    stdout_of(&mut merge(&run, &[&run.trace(), &apart[0]], ""));
    assert_eq!(run.rows("select rank, omitted from processes order by 1"), ["0,", "1,", "2,"]);
}

#[test]
fn what_would_double_or_hide_rows_is_refused_or_said() {
    let run = Run::new();
    let apart = [0, 1, 2].map(|rank| recorded_apart(&run, rank));
    for (traces, options, cause) in [
        (&[&apart[0], &apart[0]][..], "", "hold the same process, pid 100"),
        (&[&apart[0], &apart[1]], "--ranks 5", "does not have rank 5\n  It has ranks 0-1."),
    ] {
        let output = merge(&run, traces, options).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains(cause), "{said}");
        assert!(!run.trace().exists());
    }
    fs::write(apart[1].join("kernels/r0-000003.parquet"), "garbage").unwrap();
    stdout_of(&mut merge(&run, &apart, ""));
    assert_checks(&run.trace(), 3, "r0-000003.parquet is corrupt");
    assert_eq!(run.rows("select count(*) from kernels"), ["29"]);
}

#[test]
fn every_row_of_an_imported_file_survives() {
    let (Some(data), Some(python)) = (needs::shared_data(), needs::python()) else { return };
    let (run, file) = (Run::new(), data.join("rocpd/rocprof-sys-gfx950.db"));
    stdout_of(wavetap().arg("import").arg(file).arg("-o").arg(run.path("before")));
    stdout_of(&mut merge(&run, &[run.path("before")], ""));
    let digests = TABLES
        .iter()
        .map(|it| format!("select '{0}', count(*), bit_xor(hash(t)) from {0} t", it.name));
    let digests = Vec::from_iter(digests).join(" union all ") + " order by 1";
    assert_eq!(python.duckdb(run.trace(), &digests), python.duckdb(run.path("before"), &digests));
}
