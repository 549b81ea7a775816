//! Recorders that know of each other only through the trace's folder.

use std::fs;
use std::process::Stdio;

use super::*;

#[test]
fn racing_recorders_share_a_default_name_and_a_later_job_takes_the_next() {
    let (Some(marks), run) = (marks(), Run::new()) else { return };
    let job = |step, options: &[&str]| {
        let spawn = |rank| {
            let mut task = task(step, rank, 8);
            task.current_dir(run.path("")).arg("--strict").args(options).arg("--").arg(marks);
            task.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        };
        let outputs =
            Vec::from_iter((0..8).map(spawn)).into_iter().map(|it| it.wait_with_output().unwrap());
        outputs
            .map(|it| (it.status.code(), String::from_utf8(it.stderr).unwrap()))
            .collect::<Vec<_>>()
    };
    let earlier = ["-o", "ranks-marks.wavetap"];
    for (step, options) in [(0, &[][..]), (1, &[]), (2, &[earlier[0], earlier[1], "--force"])] {
        let outputs = job(step, options);
        assert!(outputs.iter().all(|it| it.0 == Some(0)), "{outputs:?}");
        let summaries: Vec<_> = outputs.iter().filter(|it| !it.1.is_empty()).collect();
        assert!(matches!(summaries[..], [it] if it.1.contains("from 8 processes")), "{outputs:?}");
    }
    assert!(job(3, &earlier).iter().all(|it| it.0 == Some(1) && it.1.contains("an earlier trace")));

    let names = |folder| {
        let names =
            fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        Vec::from_iter(std::collections::BTreeSet::from_iter(names))
    };
    assert_eq!(names(run.path("")), ["ranks-marks-2.wavetap", "ranks-marks.wavetap"]);
    fs::rename(run.path("ranks-marks.wavetap"), run.trace()).unwrap();
    assert!(!names(run.trace()).iter().any(|name| name.starts_with("_jo")));
    let counts = "select count(distinct rank), count(distinct process), count(*), (select count(*) from clocks)
        from markers join processes using (process)";
    assert_eq!(run.rows(counts), ["8,8,8,1"]);
}

#[test]
fn start_and_stop_reach_every_rank_and_those_that_come_late() {
    let (Some(_), run) = (marks(), Run::new()) else { return };
    let record = |rank| {
        let mut task = task(0, rank, 3);
        task.args(["--strict", "--start-paused", "-o"]).arg(run.trace());
        // As on a network file system, where no other host can reach the journal.
        task.args((rank == 1).then(|| format!("--journal-dir={}", run.path("").display())));
        start(&mut task)
    };
    let mut jobs = vec![record(0), record(1)];
    jobs.iter_mut().for_each(|job| say(job, "before"));
    run.wavetap("start");
    jobs.push(record(2));
    jobs.iter_mut().for_each(|job| say(job, "during"));
    run.wavetap("stop");
    jobs.iter_mut().for_each(|job| say(job, "after"));
    assert_eq!(finish(jobs), [0; 3]);
    assert_eq!(run.rows(MARKS), ["0,during,1", "1,during,1", "2,during,1"]);
}

#[test]
fn ranks_that_die_or_never_come_make_the_trace_incomplete() {
    let (Some(_), run) = (marks(), Run::new()) else { return };
    let [first, second, mut third] =
        [0, 1, 3].map(|rank| start(task(0, rank, 6).arg("-o").arg(run.trace())));
    // Another job does not fill the gap.
    let intruder = task(1, 2, 6).arg("-o").arg(run.trace()).args(["--", "true"]).output().unwrap();
    assert_eq!(intruder.status.code(), Some(1));

    say(&mut third, "kept");
    third.recorder.kill().unwrap();
    writeln!(second.recorder.stdin.as_ref().unwrap(), "die").unwrap();
    assert_eq!(second.finish(), 137);
    drop(third);
    assert_eq!(finish([first]), [0]);
    assert_checks(&run.trace(), 3, "wavetap finish");

    run.wavetap("finish");
    assert_checks(&run.trace(), 3, "rank 1 was killed by signal 9");
    assert_checks(&run.trace(), 3, "ranks, 3 lost: ranks 2,4-5 of 6 never appeared");
    assert_eq!(run.rows(MARKS), ["3,kept,1"]);
    assert!(!run.trace().join("_job").exists());
}

#[test]
fn a_launcher_inside_the_recording_gives_the_ranks() {
    let (Some(marks), run) = (marks(), Run::new()) else { return };
    // Two nodes of two ranks each. Rank 1 is killed, and Slurm's rank 1 must not stand in for rank 3.
    let node = |node, script: &str| {
        let mut task = task(0, node, 2);
        task.arg("-o")
            .arg(run.trace())
            .args(["--ranks", "0-1", "--", "sh", "-c", script])
            .arg(marks);
        Job::start(&mut task)
    };
    let first = node(0, "echo a | RANK=0 WORLD_SIZE=4 $0; echo die | RANK=1 WORLD_SIZE=4 $0; true");
    let second = node(1, "echo b | RANK=2 WORLD_SIZE=4 $0; true");
    assert_eq!(finish([first, second]), [0, 0]);
    assert_eq!(run.rows(MARKS), ["0,a,1"]);
    assert_checks(&run.trace(), 3, "rank 1 died without running its exit handlers");
    assert_checks(&run.trace(), 3, "rank 3 of 4 never appeared");
    assert_checks(&run.trace(), 3, "no loss: rank 2, as --ranks chose ranks 0-1.");
}

#[test]
fn a_name_makes_a_job_of_recorders_that_no_launcher_started() {
    let (Some(marks), run) = (marks(), Run::new()) else { return };
    for rank in [1, 0] {
        let mut record = wavetap();
        record.args(["record", "--job", "mine", "-o"]).arg(run.trace());
        let script = format!("echo a | RANK={rank} WORLD_SIZE=2 $0; true");
        stdout_of(record.args(["--", "sh", "-c", &script]).arg(marks));
        assert_eq!(check(&run.trace()).0, rank * 3);
    }
    assert_eq!(run.rows(MARKS), ["0,a,1", "1,a,1"]);
    assert!(!run.trace().join("_job").exists());
}

#[test]
fn a_batch_script_is_no_rank_of_its_allocation() {
    let run = Run::new();
    let mut record = task(0, 0, 8);
    stdout_of(
        record.env_remove("SLURM_STEP_ID").args(["--strict", "-o"]).arg(run.trace()).arg("true"),
    );
    assert!(!run.trace().join("_job").exists());
}
