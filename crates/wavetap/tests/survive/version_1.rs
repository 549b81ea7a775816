//! Traces that the first release recorded, which every later one must open whole.
//!
//! The archive also holds that release's answers: each trace's report, and the first rows of each of
//! its tables. Never make it again: it is what users have.

use std::fs;
use std::process::Command;

use serde_json::Value;
use wavetap_testbed::{repository, stdout_of};
use wavetap_trace::Trace;
use wavetap_trace::schema::TABLES;

use crate::profiled::Run;
use crate::report;

fn unpacked(name: &str) -> Run {
    let (run, archive) = (Run::new(), repository().join("testbed/fixtures/version-1.tar.gz"));
    stdout_of(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(run.path("")));
    fs::rename(run.path(name), run.trace()).unwrap();
    run
}

/// Keys may have been added since.
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(keys) => {
            keys.iter()
                .for_each(|(key, then)| assert_holds(&now[key], then, &format!("{path}.{key}")));
        }
        Value::Array(items) => {
            let now = now.as_array().unwrap();
            assert_eq!(now.len(), items.len(), "{path}");
            now.iter().zip(items).for_each(|(now, then)| assert_holds(now, then, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

fn assert_same_rows(run: &Run, name: &str) {
    let (trace, mut compared) = (Trace::open(run.trace()).unwrap(), 0);
    assert!(trace.damage().is_empty(), "{:?}", trace.damage());
    for table in TABLES.iter().map(|table| table.name) {
        let Ok(csv) = fs::read_to_string(run.path(&format!("answers/{name}.{table}.csv"))) else {
            continue;
        };
        let (columns, rows) = csv.split_once('\n').unwrap();
        let sql = format!("select {columns} from {table} limit 150");
        assert_eq!(run.rows(&sql), Vec::from_iter(rows.lines()), "{name}: {table}");
        compared += rows.lines().count();
    }
    assert!(compared > 250, "{compared}");
}

#[test]
fn each_trace_gives_the_answers_of_its_release() {
    for name in ["finished", "counted", "abandoned"] {
        let run = unpacked(name);
        let then = fs::read(run.path(&format!("answers/{name}.json"))).unwrap();
        assert_holds(&report(&run.trace()), &serde_json::from_slice(&then).unwrap(), name);
        assert_same_rows(&run, name);
    }
}

#[test]
fn its_leftover_journal_can_be_finished() {
    let run = unpacked("abandoned");
    run.wavetap("finish");
    assert_eq!(report(&run.trace())["journal"], "folded");
    // Its program is a shell that leaves by `_exit`, and the first release says the same.
    let loss = "the end of the run,\"the collector died, and the program was not seen to exit\"";
    assert_eq!(run.rows("select kind, reason from losses"), [loss]);
    fs::remove_file(run.path("answers/abandoned.losses.csv")).unwrap();
    assert_same_rows(&run, "abandoned");
}
