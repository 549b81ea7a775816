use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::schema::*;

use super::{Folder, T0, imported, job, sorted, wreck};

const EXPORT: &str = "export t.wavetap --format rocpd -o out.db";
const REAL: &str = "rocpd/rocprof-sys-gfx950.db";

fn sqlite(database: &Path, sql: &str) -> Value {
    let mut sqlite3 = Command::new("sqlite3");
    let rows = stdout_of(sqlite3.args(["-readonly", "-json"]).arg(database).arg(sql));
    if rows.is_empty() { json!([]) } else { serde_json::from_str(&rows).unwrap() }
}

#[test]
fn sqlite_finds_every_event_of_two_ranks_through_the_views() {
    let Some(()) = needs::readers() else { return };
    let folder = Folder::with(job);
    folder.stdout(EXPORT);
    let ask = |sql| sqlite(&folder.join("out.db"), sql);
    let found = ask(
        "select hostname as host, k.pid, tid, name, k.start, duration, stack_id, region, grid_x
         from kernels k join processes using (nid)",
    );
    let expected = folder.query(
        "t.wavetap",
        "select host, pid, tid, name, start_ns + offset_ns as start, end_ns - start_ns as duration,
         correlation_id as stack_id, marker as region, grid_x * block_x as grid_x
         from kernels join clocks using (host)",
    );
    assert_eq!(found.as_array().unwrap().len(), 48);
    assert_eq!(sorted(found), sorted(expected));
    assert_eq!(ask("pragma foreign_key_check"), json!([]));
    assert_eq!(
        ask(
            "select count(*) n, src_agent_type s, dst_agent_type d, sum(size) b from memory_copies"
        ),
        json!([{"n": 6, "s": "CPU", "d": "GPU", "b": 6 * 4096}])
    );
    assert_eq!(ask("select count(*) n from regions_and_samples"), json!([{"n": 2 * (27 + 3 + 2)}]));
    assert_eq!(ask("pragma integrity_check"), json!([{"integrity_check": "ok"}]));

    folder.stdout("import out.db -o back.wavetap");
    folder.assert_same(THREADS, "");
    folder.assert_same(PROCESSES, "");
    folder.assert_same(MARKERS, "start_ns end_ns depth?");
    folder.assert_same(API_CALLS, "start_ns end_ns");
}

#[test]
fn rows_that_lack_everything_stay_in_the_views_and_stay_unfinished() {
    let Some(()) = needs::readers() else { return };
    let folder = Folder::with(wreck);
    folder.stdout(EXPORT);
    let ask = |sql| sqlite(&folder.join("out.db"), sql);
    assert_eq!(
        ask("select start, duration, length(cast(name as blob)) n from kernels order by 1"),
        json!([
            {"start": 0, "duration": 0, "n": 0},
            {"start": T0, "duration": 0, "n": 10},
            {"start": T0 + 5, "duration": 4, "n": 300_000},
        ])
    );
    assert_eq!(ask("select count(*) n from memory_copies"), json!([{"n": 1}]));
    assert_eq!(ask("select count(*) n from regions"), json!([{"n": 2}]));
    assert_eq!(ask("select WallTime from busy"), json!([{"WallTime": 9}]));
    for table in ["kernels", "copies", "api_calls", "markers"] {
        let name = if table == "copies" { "direction" } else { "name" };
        let sql = format!("select {name}, start_ns, end_ns from {table}");
        assert_eq!(sorted(folder.query("out.db", &sql)), sorted(folder.query("t.wavetap", &sql)));
    }

    let lossy = Folder::with(|w| w.push(&LossRow::default()).unwrap());
    lossy.stdout(EXPORT);
    assert_eq!(lossy.run("check out.db").0, 3);
}

#[test]
fn tables_and_views_are_those_of_a_real_database() {
    let (Some(()), Some(data)) = (needs::readers(), needs::shared_data()) else { return };
    let (folder, real) = (imported(&data.join(REAL)), data.join(REAL));
    folder.stdout(EXPORT);
    let ours = folder.join("out.db");

    let tables = "select v.name as view, c.cid, c.name, c.type from sqlite_schema v,
        pragma_table_info(v.name) c where v.type = 'view' and v.name glob 'rocpd_*'";
    assert_eq!(sorted(sqlite(&ours, tables)), sorted(sqlite(&real, tables)));
    // rocprofv3's databases have four more columns than this one of rocprof-sys, and no summaries.
    let views =
        "select v.name as view, lower(c.name) from sqlite_schema v, pragma_table_info(v.name) c
        where v.type = 'view' and v.name not glob '*_summary*'
        and not (v.name = 'kernels' and c.name glob '*gpr_count')
        and not (v.name = 'scratch_memory' and c.name = 'duration') order by 1, cid";
    let [found, expected] = [&ours, &real].map(|it| sqlite(it, views).as_array().unwrap().clone());
    assert_eq!(found.iter().zip(&expected).find(|(a, b)| a != b), None);
    assert_eq!(found.len(), expected.len());

    for sql in [
        "select total_calls, total_duration, average, percentage from top_kernels",
        "select type, GpuTime, WallTime, Busy from busy",
        "select pid, tid, agent_abs_index, agent_type_index, start, duration, grid_x, workgroup_x,
         stack_id from kernels",
        "select start, size, src_agent_abs_index, dst_agent_abs_index from memory_copies",
    ] {
        assert_eq!(sorted(sqlite(&ours, sql)), sorted(sqlite(&real, sql)), "{sql}");
    }

    // The real views drop a row for anything that it lacks. Here they run on our tables.
    let killed = Folder::with(wreck);
    killed.stdout(EXPORT);
    for (view, rows) in [("kernels", 3), ("memory_copies", 1), ("regions", 2)] {
        let made = sqlite(&real, &format!("select sql from sqlite_schema where name = '{view}'"));
        let made = made[0]["sql"].as_str().unwrap().replacen("VIEW", "TEMP VIEW", 1);
        let sql = format!("{made}; select count(*) n from temp.{view}");
        assert_eq!(sqlite(&killed.join("out.db"), &sql), json!([{"n": rows}]), "{view}");
    }
}

#[test]
fn real_files_come_back_from_rocpd() {
    let (Some(()), Some(data)) = (needs::readers(), needs::shared_data()) else { return };
    for file in [
        REAL,
        "json/ps_file_results.json",
        "csv/older-layout",
        "csv/gfx950-hipkittens",
        "counters/vcopy/MI200/results_pmc_perf_5.csv",
        "csv/upstream-docs/marker_api_trace.csv",
        "kineto/h100-bert-small.json.gz",
        "kineto/vllm-decode-graph.json.gz",
    ] {
        println!("{file}");
        let folder = imported(&data.join(file));
        folder.stdout(EXPORT);
        let names = "select name, count(*) n from kernels group by 1";
        assert_eq!(
            sorted(sqlite(&folder.join("out.db"), names)),
            sorted(folder.query("t.wavetap", names))
        );
        let sums = folder.query(
            "t.wavetap",
            "select counter, cast(round(sum(value)) as integer) n from counters group by 1",
        );
        let sql = "select counter_name counter, cast(round(sum(value)) as integer) n
            from counters_collection group by 1";
        assert_eq!(sorted(sqlite(&folder.join("out.db"), sql)), sorted(sums));

        folder.stdout("import out.db -o back.wavetap");
        // rocpd needs these, and has no place for Python's stacks or for kinds of host memory.
        // Processes and passes are numbered anew.
        let filled = "stream? queue? kernel_id? grid_y? grid_z? block_y? block_z? end_ns?";
        let except = |more: &str| format!("{filled} stack process pass {more}");
        folder.assert_same(KERNELS, &except(""));
        folder.assert_same(COPIES, &except("destination_device? destination_memory"));
        let is_torch = file.starts_with("kineto");
        folder.assert_same(ALLOCATIONS, &except(if is_torch { "memory runtime" } else { "" }));
        for table in [PROCESSES, THREADS, API_CALLS, MARKERS, COUNTERS, SAMPLES] {
            folder.assert_same(table, "process pass");
        }
        let sql = "select * from counter_info where counter not glob '*node_id'";
        if !is_torch {
            assert_eq!(
                sorted(folder.query("back.wavetap", sql)),
                sorted(folder.query("t.wavetap", sql))
            );
        }
        let sql =
            "select device, vendor, name, architecture, compute_units, warp_size, memory_bytes,
            pci_address, clock_khz, properties ->> 'simd_count' a, properties ->> 'fw_version' b,
            properties ->> 'grid_max_dim_y' c from devices where vendor <> 'cpu' or name not null";
        assert_eq!(
            sorted(folder.query("back.wavetap", sql)),
            sorted(folder.query("t.wavetap", sql))
        );
    }
}

#[test]
fn a_database_is_replaced_whole_and_is_no_pipe() {
    let folder = Folder::with(job);
    std::fs::write(folder.join("file:out.db"), "earlier").unwrap();
    folder.stdout("export t.wavetap --format rocpd -o file:out.db");
    assert_eq!(folder.query("file:out.db", "select count(*) n from kernels"), json!([{"n": 48}]));
    let (status, _, said) = folder.run("export t.wavetap --format rocpd -o /dev/stdout");
    assert!(status == 1 && said.contains("needs a regular file"), "{said}");
}
