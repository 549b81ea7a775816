//! Damage costs what it hit, and the verdict says so.

use std::fs;

use serde_json::Value;

use crate::profiled::{Job, Run};
use crate::{ACCOUNT, check, numbers, steps};

/// Of a job that was killed with its collector after several commits.
fn abandoned() -> Option<Run> {
    let (run, mut record) =
        steps("--lossless --journal-size 1", "push:open noise:a:3000 meet:here")?;
    let mut job = Job::start(&mut record);
    job.wait_at("here");
    job.recorder.kill().unwrap();
    Some(run)
}

#[test]
fn a_damaged_part_costs_only_itself() {
    let Some((run, mut record)) = steps("--lossless --journal-size 1", "noise:a:3000") else {
        return;
    };
    assert!(record.status().unwrap().success());
    let part = fs::read_dir(run.trace().join("markers")).unwrap().next().unwrap().unwrap();
    let mut bytes = fs::read(part.path()).unwrap();
    // In the footer, where it would turn the column into NULLs.
    let name_at = bytes.windows(6).position(|window| window == b"end_ns").unwrap();
    bytes[name_at] ^= 1;
    fs::write(part.path(), bytes).unwrap();

    let [rows, ended] = numbers(&run, "select count(*), count(end_ns) from markers");
    assert!((1500..3000).contains(&rows) && ended == rows, "{rows} and {ended}");
    let (status, words) = check(&run.trace());
    let named = format!("markers/{} is corrupt", part.file_name().display());
    assert!(status == 3 && words.contains(&named), "{words}");
}

#[test]
fn an_unreadable_journal_leaves_the_commits_and_can_be_given_up() {
    let wrong_digit = |json: Vec<u8>| {
        String::from_utf8(json).unwrap().replace("\"epoch\":", "\"epoch\":1").into()
    };
    type Damage<'a> = &'a dyn Fn(Vec<u8>) -> Vec<u8>;
    let damages: [(_, Damage); 3] = [
        ("journal", &|_| Vec::new()),
        ("checkpoint.json", &|_| Vec::new()),
        ("checkpoint.json", &wrong_digit),
    ];
    for (file, damage) in damages {
        let Some(run) = abandoned() else { return };
        let (folder, path) =
            (run.trace().join("_journal/0"), run.trace().join("_journal/0").join(file));
        // A new file, since the program may still have the old one mapped.
        fs::write(run.path("new"), damage(fs::read(&path).unwrap())).unwrap();
        fs::rename(run.path("new"), &path).unwrap();
        let [recorded, _] = numbers(&run, ACCOUNT);
        assert!(recorded > 1500, "{file}: {recorded}");
        for is_finished in [false, true] {
            let (status, words) = check(&run.trace());
            assert!(status == 3 && words.contains("recorder 0 cannot be read"), "{words}");
            assert_eq!(words.contains("wavetap finish"), !is_finished);
            assert_eq!(
                numbers(&run, "select count(*), count(distinct name) from markers"),
                [recorded; 2]
            );
            run.wavetap("finish");
        }
        assert!(folder.with_extension("damaged").join("journal").exists());
    }
}

#[track_caller]
fn assert_incomplete(run: &Run, cause: &str) {
    let (status, words) = check(&run.trace());
    assert!(status == 3 && words.contains(cause), "{words}");
}

#[test]
fn a_deleted_part_or_table_is_named() {
    let Some((run, mut record)) = steps("--lossless --journal-size 1", "noise:a:3000") else {
        return;
    };
    assert!(record.status().unwrap().success());
    let markers = run.trace().join("markers");
    let mut parts =
        Vec::from_iter(fs::read_dir(&markers).unwrap().map(|it| it.unwrap().file_name()));
    parts.sort();
    for part in &parts {
        fs::rename(markers.join(part), run.path("aside")).unwrap();
        assert_incomplete(&run, &format!("markers/{} is missing", part.display()));
        fs::rename(run.path("aside"), markers.join(part)).unwrap();
    }
    assert_eq!(check(&run.trace()).0, 0);
    fs::remove_dir_all(markers).unwrap();
    assert_incomplete(&run, &format!("is the first of {} missing parts", parts.len()));
}

#[test]
fn a_part_that_is_deleted_before_the_end_is_missed_after_it() {
    let Some(run) = abandoned() else { return };
    let parts = fs::read_dir(run.trace().join("markers")).unwrap().map(|it| it.unwrap().path());
    fs::remove_file(parts.filter(|it| !it.ends_with("empty.parquet")).min().unwrap()).unwrap();
    assert_incomplete(&run, ".parquet is missing");
    run.wavetap("finish");
    assert_incomplete(&run, ".parquet is missing");
}

#[test]
fn a_deleted_journal_does_not_pass_for_a_folded_one() {
    let Some(run) = abandoned() else { return };
    fs::remove_dir_all(run.trace().join("_journal")).unwrap();
    assert_incomplete(&run, "_journal/0 is missing, and its recorder never finished");
}

#[test]
fn a_journal_from_before_a_restart_is_not_trusted_to_be_whole() {
    let Some(run) = abandoned() else { return };
    assert!(!check(&run.trace()).1.contains("restarted"));
    let path = run.trace().join("_journal/0/checkpoint.json");
    let mut checkpoint: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    checkpoint.as_object_mut().unwrap().remove("checksum").unwrap();
    checkpoint["state"]["boot_id"] = "another".into();
    fs::write(path, checkpoint.to_string()).unwrap();
    assert_incomplete(&run, "the machine restarted before the journal was folded");
}
