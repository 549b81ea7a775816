//! `wavetap query`, as a user runs it.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::schema::{ApiCallRow, KERNELS, KernelRow, LossRow, TABLES};
use wavetap_trace::{PartId, TraceWriter};

struct Fixture {
    folder: TempDir,
    trace: PathBuf,
}

impl Fixture {
    fn with(fill: impl FnOnce(&mut TraceWriter)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let trace = folder.path().join("run.wavetap");
        let mut writer = TraceWriter::create(&trace).unwrap();
        fill(&mut writer);
        writer.finish().unwrap();
        Self { folder, trace }
    }

    /// A kernel and its call for each name, in two processes that use the same correlation ids.
    fn of_kernels(names: &[&str]) -> Self {
        Self::with(|writer| {
            for (index, name) in (0..).zip(names) {
                let (process, correlation_id) = (index % 2, Some(index / 2));
                let call = ApiCallRow { process, correlation_id, ..Default::default() };
                let launch = Some(writer.name("launch"));
                writer.push(&ApiCallRow { name: launch, start_ns: 100 * index, ..call }).unwrap();
                let kernel = KernelRow { process, correlation_id, ..Default::default() };
                let (start_ns, end_ns) = (Some(101 * index), Some(110 * index + 5));
                let name = Some(writer.name(name));
                writer.push(&KernelRow { name, start_ns, end_ns, ..kernel }).unwrap();
            }
        })
    }

    fn command(&self, sql: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        command.current_dir(&self.folder).arg("query").arg(&self.trace).arg(sql);
        command
    }

    fn print(&self, format: &str, sql: &str) -> String {
        stdout_of(self.command(sql).args(["--format", format]))
    }

    fn json(&self, sql: &str) -> Value {
        serde_json::from_str(&self.print("json", sql)).unwrap()
    }

    /// The message of a query that must end with `status` and print no rows.
    #[track_caller]
    fn refusal(&self, status: i32, sql: &str) -> String {
        let output = self.command(sql).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), &*output.stdout),
            (Some(status), &[][..]),
            "{sql}: {message}"
        );
        assert_eq!(message.matches("wavetap: ").count(), 1, "{message}");
        assert!(message.lines().count() >= 2, "no next step: {message}");
        message
    }
}

#[test]
fn prints_each_format() {
    let fixture = Fixture::of_kernels(&["gemm<a, \"b\">", "add", "add"]);
    let sql =
        "select name, count(*) n, avg(end_ns - start_ns) mean, marker from kernels group by 1";
    assert_eq!(
        stdout_of(&mut fixture.command(sql)),
        "name          n  mean  marker\n\
         add           2  18.5  NULL\n\
         gemm<a, \"b\">  1   5.0  NULL\n"
    );
    assert_eq!(
        fixture.print("csv", sql),
        "name,n,mean,marker\nadd,2,18.5,\n\"gemm<a, \"\"b\"\">\",1,5.0,\n"
    );
    assert_eq!(
        fixture.json(sql),
        json!([
            {"name": "add", "n": 2, "mean": 18.5, "marker": null},
            {"name": "gemm<a, \"b\">", "n": 1, "mean": 5.0, "marker": null},
        ])
    );
}

#[test]
fn no_rows_still_have_a_header() {
    let fixture = Fixture::of_kernels(&[]);
    assert_eq!(fixture.print("table", "select name, tid from kernels"), "name  tid\n");
    assert_eq!(fixture.print("csv", "select name, tid from kernels; -- none"), "name,tid\n");
    assert_eq!(fixture.json("select name from kernels"), json!([]));
}

#[test]
fn every_table_and_column_can_be_listed_and_selected() {
    let fixture = Fixture::of_kernels(&[]);
    let names: Vec<_> = TABLES.iter().map(|table| json!({"name": table.name})).collect();
    assert_eq!(fixture.json("select name from sqlite_schema"), json!(names));
    for table in TABLES {
        let columns: Vec<_> = table.columns.iter().map(|column| column.name).collect();
        let header = fixture.print("csv", &format!("select * from {}", table.name));
        assert_eq!(header.trim_end(), columns.join(","));
    }
    assert_eq!(fixture.json("pragma table_info(samples)")[6]["type"], "REAL");
    assert_eq!(
        fixture.json("select count(*) n from pragma_table_info('clocks')"),
        json!([{"n": 3}])
    );
    assert_eq!(fixture.json("select sum(value) n from json_each('[1,2]')"), json!([{"n": 3}]));
}

#[test]
fn names_stay_text() {
    let fixture = Fixture::of_kernels(&["=cmd()", "\x1b[2J\u{202e}\n"]);
    let sql = "select name, -1 as '=n' from kernels";
    assert_eq!(fixture.print("csv", sql), "name,'=n\n'=cmd(),-1\n\"\x1b[2J\u{202e}\n\",-1\n");
    assert!(fixture.print("table", sql).ends_with("\n\\u{1b}[2J\\u{202e}\\n  -1\n"));
    assert_eq!(fixture.json(sql)[1]["name"], "\x1b[2J\u{202e}\n");
    assert!(!fixture.refusal(2, "select [\x1b[2J] from kernels").contains('\x1b'));
}

#[test]
fn json_keeps_every_column_and_digit() {
    let sql = "select 1 a, 1790000000000000001 a, x'00ff' a_2, 9e999 b";
    assert_eq!(
        Fixture::of_kernels(&[]).json(sql),
        json!([{"a": 1, "a_3": 1_790_000_000_000_000_001_i64, "a_2": "00ff", "b": null}])
    );
}

#[test]
fn a_join_of_many_batches_agrees_with_duckdb() {
    let Some(python) = needs::python() else { return };
    let fixture = Fixture::of_kernels(&["c", "a", "b"].repeat(20_000));
    let sql = "select k.name a, count(*) b, sum(k.start_ns - c.start_ns) c from kernels k
               join api_calls c using (process, correlation_id) group by k.name order by k.name";
    let Value::Array(rows) = fixture.json(sql) else { panic!("not an array") };
    let rows: Value = rows.iter().map(|row| json!([row["a"], row["b"], row["c"]])).collect();
    assert_eq!(rows[0][1], 20_000);
    assert_eq!(rows, python.duckdb(&fixture.trace, sql));
}

#[test]
fn a_long_table_has_one_header_and_every_row() {
    let table = Fixture::of_kernels(&["add"; 20_001]).print("table", "select name from kernels");
    assert!(table == format!("name\n{}", "add\n".repeat(20_001)));
}

#[test]
fn wrong_sql_gets_the_next_step() {
    let fixture = Fixture::of_kernels(&["add"; 3]);
    for (sql, cause, next_step) in [
        ("select * from kernel", "no such table: kernel", "api_calls, markers, kernels"),
        ("select nme from Kernels", "no such column: nme", "dispatch_id, name, start_ns"),
        ("select \"nme\" from kernels", "no such column", "columns of kernels"),
        ("select 1 from kernels join copies using (name)", "column name", "columns of copies"),
        ("select name from kernels, markers", "ambiguous column", "kernels.name"),
        ("selec 1", "near \"selec\"", "SQLite"),
        ("select sum(9e18 | 0) from kernels", "integer overflow", "total()"),
        ("select 1; select 2", "more than one statement", "one at a time"),
        ("select 1; drop table kernels", "more than one statement", "one at a time"),
        ("select ?", "parameter", "value"),
        (" ;", "no statement", "select name"),
    ] {
        let message = fixture.refusal(2, sql);
        let (first, rest) = message.split_once('\n').unwrap();
        assert!(first.contains(cause) && rest.contains(next_step), "{sql}: {message}");
    }
}

#[test]
fn nothing_but_reading_is_allowed() {
    let fixture = Fixture::of_kernels(&["add"]);
    for sql in [
        "delete from kernels",
        "insert into kernels (name) values ('x') returning name",
        "update kernels set name = 'x'",
        "drop table kernels",
        "drop table if exists absent",
        "create temp table t as select 1",
        "attach 'other.db' as other",
        "vacuum into 'copy.db'",
        "pragma writable_schema = on",
        "begin",
        "select load_extension('./absent')",
    ] {
        assert!(fixture.refusal(2, sql).contains("read-only"), "{sql}");
    }
    assert_eq!(fs::read_dir(&fixture.folder).unwrap().count(), 1);
}

#[test]
fn a_trace_that_cannot_be_read_is_a_failure() {
    let fixture = Fixture::of_kernels(&["add"]);
    fs::write(fixture.trace.join("wavetap.json"), r#"{"format_version": 99}"#).unwrap();
    assert!(fixture.refusal(1, "select 1").contains("version 99"));
    fs::remove_file(fixture.trace.join("wavetap.json")).unwrap();
    assert!(fixture.refusal(1, "select 1").contains("is not a trace"));
    fs::remove_dir_all(&fixture.trace).unwrap();
    assert!(fixture.refusal(1, "select 1").contains("does not exist"));
}

#[test]
fn a_damaged_part_is_left_out_whole() {
    let fixture = Fixture::of_kernels(&["a_name_that_is_easy_to_find"]);
    let part = fixture.trace.join("kernels/r0-000001.parquet");
    let mut bytes = fs::read(&part).unwrap();
    let name_at = bytes.windows(12).position(|window| window == b"easy_to_find").unwrap();
    bytes[name_at] ^= 1;
    fs::write(&part, bytes).unwrap();
    assert_only_kernels_are_missing(&fixture, 1);
}

#[test]
fn damage_at_which_the_decoder_panics_gets_the_usual_message() {
    let fixture = Fixture::of_kernels(&["add"; 2]);
    let part = fixture.trace.join("kernels/r0-000001.parquet");
    let mut bytes = fs::read(&part).unwrap();
    // Thrift for the codings in a page's header. The first comes to name a dictionary.
    let delta_coded = [0x15, 5 << 1, 0x15, 3 << 1, 0x15, 3 << 1];
    let header = bytes.windows(6).position(|window| window == delta_coded).unwrap();
    bytes[header + 1] = 8 << 1;
    // Without its seal, the part is decoded.
    let seal = bytes.windows(8).position(|window| window == b"wavetap\x01").unwrap();
    bytes[seal] = 0;
    fs::write(&part, bytes).unwrap();
    assert_only_kernels_are_missing(&fixture, 2);
}

#[track_caller]
fn assert_only_kernels_are_missing(fixture: &Fixture, calls: usize) {
    let sql = "select (select count(name) from kernels) k, count(*) c from api_calls";
    let output = fixture.command(sql).args(["--format", "csv"]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("k,c\n0,{calls}\n"));
    let message = String::from_utf8(output.stderr).unwrap();
    let named = "wavetap: this trace is incomplete: kernels/r0-000001.parquet is corrupt";
    assert!(message.starts_with(named) && output.status.code() == Some(3), "{message}");
}

#[test]
fn losses_are_mentioned_beside_the_answer() {
    let complete = Fixture::of_kernels(&[]).command("select 1").output().unwrap();
    assert_eq!(complete.stderr, b"");
    let fixture = Fixture::with(|writer| writer.push(&LossRow::default()).unwrap());
    let output = fixture.command("select 1").output().unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(0), complete.stdout));
    assert!(String::from_utf8(output.stderr).unwrap().contains("incomplete"));
}

#[test]
fn endless_rows_stream_until_the_pipe_closes() {
    let fixture = Fixture::of_kernels(&[]);
    let sql = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n";
    for format in ["table", "csv", "json"] {
        let mut command = fixture.command(sql);
        command.args(["--format", format]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]), "{format}");
    }
}

#[test]
fn the_documented_queries_run() {
    let fixture = Fixture::of_kernels(&["add", "mul"]);
    let blocks = include_str!("../../../docs/query.md").split("```sql\n").skip(1);
    let queries: Vec<_> = blocks.map(|block| block.split_once("```").unwrap().0).collect();
    assert!(queries.len() >= 4);
    for sql in queries {
        assert!(fixture.json(sql).is_array(), "{sql}");
    }
}

#[test]
fn a_table_too_large_to_hold_streams_but_is_not_joined() {
    let fixture = Fixture::of_kernels(&["add"; 10_000]);
    let part =
        |epoch| fixture.trace.join("kernels").join(PartId { recorder: 0, epoch }.file_name());
    (2..=1000).for_each(|epoch| fs::hard_link(part(1), part(epoch)).unwrap());
    assert_eq!(fixture.json("select * from kernels limit 1")[0]["name"], "add");

    let columns: Vec<_> = KERNELS.columns.iter().map(|column| column.name).collect();
    let inner =
        format!("select json_array({}) from kernels where end_ns > column1", columns.join(","));
    let message = fixture.refusal(1, &format!("select max(({inner})) from (values (1), (2))"));
    assert!(message.contains("200 million values of kernels") && message.contains("DuckDB"));
}
