//! The indexes behind `wavetap query` change no answer: random statements give the same rows as on
//! ordinary SQLite tables.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use rusqlite::Connection;
use wavetap_testbed::stdout_of;
use wavetap_trace::TraceWriter;
use wavetap_trace::schema::{CounterRow, SampleRow};

/// Texts that look like numbers meet SQLite's conversions, and `a` and `A` its collations.
const TEXTS: [&str; 7] = ["", "1", "2.0", "a", "A", "ab", "é"];
const LITERALS: [&str; 11] =
    ["1", "-1", "1.5", "2.0", "1e30", "'1'", "'a'", "'aa'", "''", "null", "x'61'"];
const OPERATORS: [&str; 9] = ["=", "=", "=", "is", "<", "<=", ">", ">=", "<>"];
const COUNTER_COLUMNS: [&str; 6] =
    ["process", "device", "counter", "value", "dispatch_id", "position"];
const SAMPLE_COLUMNS: [&str; 5] = ["process", "device", "counter", "value", "time_ns"];

/// Writes the same rows to a trace and to a database.
fn make_tables(random: &mut Rng, path: &Path) -> Connection {
    let plain = Connection::open_in_memory().unwrap();
    let shared = "process integer, device integer, counter text, value real";
    let schema = format!(
        "create table counters({shared}, dispatch_id integer, position text);
         create table samples({shared}, time_ns integer)"
    );
    plain.execute_batch(&schema).unwrap();
    let mut writer = TraceWriter::create(path).unwrap();
    for row in 0..50 {
        let (process, time_ns) = (random.i64(0..2), random.i64(-3..9));
        let [device, dispatch_id, halves] =
            [2, 9, 5].map(|end| Some(random.i64(-2..end)).filter(|&n| n != 0));
        let value = halves.map(|halves| halves as f64 / 2.0);
        let texts = [(); 2].map(|()| TEXTS.get(random.usize(..=TEXTS.len())).copied());
        let [counter, position] = texts.map(|text| text.map(|text| writer.name(text)));
        if random.bool() {
            let row = SampleRow { process, device, counter, value, time_ns, ..Default::default() };
            writer.push(&row).unwrap();
            let values = (process, device, texts[0], value, time_ns);
            plain.execute("insert into samples values (?, ?, ?, ?, ?)", values).unwrap();
        } else {
            let row = CounterRow { process, device, counter, value, ..Default::default() };
            writer.push(&CounterRow { dispatch_id, position, ..row }).unwrap();
            let values = (process, device, texts[0], value, dispatch_id, texts[1]);
            plain.execute("insert into counters values (?, ?, ?, ?, ?, ?)", values).unwrap();
        }
        if row % 7 == 0 {
            writer.flush().unwrap();
        }
    }
    writer.finish().unwrap();
    plain
}

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

/// A condition on counters `c`, samples `s` or both.
fn condition(random: &mut Rng) -> String {
    let c = format!("c.{}", pick(random, &COUNTER_COLUMNS));
    let s = format!("s.{}", pick(random, &SAMPLE_COLUMNS));
    let shared = pick(random, &SAMPLE_COLUMNS[..4]);
    let operator = pick(random, &OPERATORS);
    let (one, other) = (pick(random, &LITERALS), pick(random, &LITERALS));
    let either = if random.bool() { &c } else { &s };
    match random.u8(..11) {
        0..4 => format!("c.{shared} {operator} s.{shared}"),
        4 => format!("{c} {operator} {s}"),
        5 => format!("{c} {operator} {s} / 2.0"),
        6 => format!("{either} {operator} {one}"),
        7 => format!("{either} in ({one}, {other})"),
        8 => format!("s.time_ns between c.device and {c}"),
        9 => format!("c.counter {operator} s.counter collate nocase"),
        _ => format!("({} or {})", condition(random), condition(random)),
    }
}

/// A statement with the one column `cell`, and whether it fixes the order of its rows.
fn statement(random: &mut Rng) -> (String, bool) {
    let conditions: Vec<_> = (0..random.u8(1..4)).map(|_| condition(random)).collect();
    let on = conditions.join(" and ");
    let join = pick(random, &["join", "join", "cross join", "left join", "full join"]);
    let from = match random.u8(..3) {
        0 => format!("counters c {join} samples s on {on}"),
        1 => format!("samples s {join} counters c on {on}"),
        _ => format!("counters c {join} samples s using (process, counter) where {on}"),
    };
    let keys =
        pick(random, &["c.counter", "c.position, c.device", "c.device, c.counter", "s.counter"]);
    let direction = pick(random, &["", "", "desc", "nulls last"]);
    match random.u8(..5) {
        0 => (
            format!("select json_array(c.rowid, s.rowid, s.value, c.position) cell from {from}"),
            false,
        ),
        1 => {
            (format!("select json_array({keys}, count(*)) cell from {from} group by {keys}"), false)
        }
        2 => (
            format!("select json_array({keys}) cell from {from} order by {keys} {direction}"),
            true,
        ),
        3 => (
            format!("select json_array({keys}) cell from {from} group by {keys} order by {keys}"),
            true,
        ),
        _ => {
            let matches = format!("select count(distinct s.counter) from samples s where {on}");
            (format!("select json_array(c.rowid, ({matches})) cell from counters c"), false)
        }
    }
}

#[test]
fn random_statements_agree_with_ordinary_tables() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("run.wavetap");
    let mut random = Rng::with_seed(11);
    let plain = make_tables(&mut random, &trace);
    let mut with_rows = 0;
    for _ in 0..400 {
        let (sql, is_ordered) = statement(&mut random);
        let mut query = plain.prepare(&sql).unwrap();
        let rows = query.query_map([], |row| row.get(0)).unwrap();
        let mut expected: Vec<String> = rows.map(Result::unwrap).collect();

        let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        let csv = stdout_of(command.args(["query", "--format=csv"]).arg(&trace).arg(&sql));
        let records = csv::Reader::from_reader(csv.as_bytes()).into_records();
        let mut actual: Vec<_> = records.map(|record| record.unwrap()[0].to_owned()).collect();
        if !is_ordered {
            expected.sort();
            actual.sort();
        }
        assert_eq!(actual, expected, "{sql}");
        with_rows += usize::from(!expected.is_empty());
    }
    assert!(with_rows > 300, "only {with_rows} statements matched any row");
}
