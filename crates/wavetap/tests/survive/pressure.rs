//! More records than the collector, the disk or the user's limits allow.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::Trace;
use wavetap_trace::schema::MARKERS;

use crate::profiled::{Job, Run, wait_until, wavetap};
use crate::{ACCOUNT, check, numbers, report, signal, steps};

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => fs::metadata(path).unwrap().len(),
    }
}

fn set_disk(run: &Run, kibibytes: u64) {
    let mut size = File::options();
    size.create(true).write(true).open(run.path("size")).unwrap().set_len(kibibytes << 10).unwrap();
}

/// Like `steps`, with the trace on a disk of this size.
fn on_disk(kibibytes: u64, options: &str, script: &str) -> Option<(Run, Command)> {
    let (run, mut record) = steps(options, script)?;
    let disk = run.compile(needs::cc()?, "small_disk.c", "disk.so", &["-shared", "-fPIC"]);
    set_disk(&run, kibibytes);
    record.env("LD_PRELOAD", disk).env("SMALL_DISK_SIZE", run.path("size"));
    record.env("SMALL_DISK", run.path("").canonicalize().unwrap().join("run.wavetap"));
    Some((run, record))
}

#[test]
fn a_cap_holds_and_counts_what_it_cuts() {
    for (cap, bytes) in [("64KiB", 64 << 10), ("1MB", 1_000_000)] {
        let options = format!("--max-size {cap} --lossless --journal-size 2");
        let Some((run, mut record)) = steps(&options, "noise:a:5000 threads:b:300 exit::0") else {
            return;
        };
        assert_eq!(record.status().unwrap().code(), Some(3));
        assert!(
            (bytes / 3..=bytes).contains(&bytes_in(&run.trace())),
            "{}",
            bytes_in(&run.trace())
        );
        let [recorded, lost] = numbers(&run, ACCOUNT);
        assert!(recorded > 0 && recorded + lost == 5300, "{recorded} and {lost}");
        assert_eq!(run.rows("select exit_code from processes"), ["0"]);
        assert!(check(&run.trace()).1.contains("had reached --max-size"));
    }
}

#[test]
fn a_cap_outlives_its_collector() {
    let options = "--max-size 200kB --lossless --journal-size 1";
    let Some((run, mut record)) = steps(options, "noise:a:3000 meet:here") else { return };
    let mut job = Job::start(&mut record);
    job.wait_at("here");
    job.recorder.kill().unwrap();
    drop(job);
    let [recorded, lost] = numbers(&run, ACCOUNT);
    assert_eq!(recorded + lost, 3000);
    run.wavetap("finish");
    assert_eq!(numbers(&run, ACCOUNT), [recorded, lost]);
    assert!(bytes_in(&run.trace()) <= 200_000);
}

#[test]
fn a_limit_that_cannot_work_is_refused() {
    for flag in ["--max-size=100", "--max-size=lots", "--keep-last=0s"] {
        let output = Run::new().record(&[flag], "true").output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{flag}");
    }
}

#[test]
fn keep_last_removes_what_is_old_and_calls_it_no_loss() {
    let script = "push:all ranges:old:500 meet:a sleep::400 ranges:new:7 meet:b";
    let Some((run, mut record)) = steps("--keep-last 300ms", script) else { return };
    let names = "select name, count(*) from markers group by 1 order by 1";
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    let parts = || Vec::from_iter(fs::read_dir(run.trace().join("markers")).unwrap().flatten());
    wait_until("a commit", || parts().len() > 1);
    let early = Trace::open(run.trace()).unwrap();
    job.go_on();
    job.wait_at("b");
    run.wait_for_rows(names, &["all,1", "new,7"]);
    let rows = early.scan(MARKERS, &["name"]).map(|rows| rows.unwrap().len());
    assert_eq!(rows.sum::<usize>(), 501, "a reader keeps what it opened");
    drop(early);

    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows(names), ["all,1", "new,7"]);
    assert_eq!(report(&run.trace())["omissions"][0]["count"], 500);
    assert!(
        check(&run.trace()).1.contains("500 records, as they were older than --keep-last 300ms")
    );
}

#[test]
fn keep_last_under_a_cap_keeps_the_latest() {
    let options = "--keep-last 1h --max-size 1MB --lossless --journal-size 1";
    let Some((run, mut record)) = steps(options, "noise:old:3000 noise:new:3000 ranges:last:1")
    else {
        return;
    };
    assert_eq!(record.status().unwrap().code(), Some(3));
    let [recorded, lost] = numbers(&run, ACCOUNT);
    assert!(recorded + lost == 6001 && bytes_in(&run.trace()) <= 1_000_000);
    assert_eq!(
        run.rows("select distinct substr(name, 1, 3) from markers order by 1"),
        ["las", "new"]
    );
}

/// Starts a lossless job and stops its collector, so that the program soon waits.
fn stalled() -> Option<(Run, Job)> {
    let (run, mut record) = steps("--lossless --journal-size 1", "meet:a noise:a:4000 meet:b")?;
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    signal(job.recorder.id(), libc::SIGSTOP);
    job.go_on();
    run.wait_for_rows("select count(*) > 900 from markers", &["1"]);
    Some((run, job))
}

#[test]
fn lossless_waits_for_a_stopped_collector() {
    let Some((run, mut job)) = stalled() else { return };
    let [recorded, lost] = numbers(&run, ACCOUNT);
    assert!(recorded < 1100 && lost == 0, "{recorded} and {lost}");
    signal(job.recorder.id(), libc::SIGCONT);
    job.wait_at("b");
    assert_eq!(job.finish(), 0);
    assert_eq!(numbers(&run, ACCOUNT), [4000, 0]);
}

#[test]
fn lossless_never_waits_for_a_dead_collector() {
    let Some((run, mut job)) = stalled() else { return };
    job.recorder.kill().unwrap();
    job.wait_at("b");
    let [recorded, lost] = numbers(&run, ACCOUNT);
    assert!(lost > 0 && recorded + lost == 4000, "{recorded} and {lost}");
}

#[test]
fn lossless_has_room_for_more_writers_than_chunks() {
    // Each parent holds a chunk while it waits for its child.
    let script = "ranges:a:1 child ".repeat(8) + "ranges:a:1";
    let Some((run, mut record)) = steps("--lossless --journal-size 1", &script) else { return };
    stdout_of(&mut record);
    assert_eq!(numbers(&run, ACCOUNT), [9, 0]);
}

#[test]
fn the_journal_leaves_room_for_its_commits() {
    let script = "meet:a ranges:flood:150000 meet:b ranges:later:9";
    let Some((run, mut record)) = on_disk(4000, "", script) else { return };
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    signal(job.recorder.id(), libc::SIGSTOP);
    job.go_on();
    job.wait_at("b");
    signal(job.recorder.id(), libc::SIGCONT);
    assert_eq!(job.finish(), 3);
    assert_eq!(report(&run.trace())["journal"], "folded");
    let [recorded, lost] = numbers(&run, ACCOUNT);
    assert!(recorded > 10_000 && lost > 0 && recorded + lost == 150_009, "{recorded} and {lost}");
}

#[test]
fn lossless_waits_for_room_on_the_disk() {
    let Some((run, mut record)) = on_disk(2000, "--lossless", "noise:a:4000") else { return };
    let mut job = Job::start(record.stderr(File::create(run.path("said")).unwrap()));
    wait_until("a word", || {
        fs::read_to_string(run.path("said")).unwrap().contains("until there is room")
    });
    assert!(job.recorder.try_wait().unwrap().is_none());
    set_disk(&run, 100_000);
    assert_eq!(job.finish(), 0);
    assert_eq!(numbers(&run, ACCOUNT), [4000, 0]);
}

#[test]
fn a_disk_that_others_fill_costs_only_what_is_counted() {
    let Some((run, mut record)) = on_disk(9000, "", "noise:a:100 meet:a noise:b:2000 exit::7")
    else {
        return;
    };
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    set_disk(&run, 0);
    assert_eq!(job.finish(), 7);
    let [recorded, lost] = numbers(&run, ACCOUNT);
    assert!(recorded >= 100 && lost > 0 && recorded + lost == 2100, "{recorded} and {lost}");
    // The temporary folder may be on the same disk.
    let mut check = wavetap();
    assert_eq!(
        check
            .arg("check")
            .arg(run.trace())
            .env("TMPDIR", run.path("none"))
            .output()
            .unwrap()
            .status
            .code(),
        Some(3)
    );
    run.wavetap("finish");
    assert_eq!(numbers(&run, ACCOUNT), [recorded, lost]);
}
