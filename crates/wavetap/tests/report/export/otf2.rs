use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use wavetap_testbed::needs;
use wavetap_trace::schema::*;

use super::{Folder, HOSTILE, T0, job, wreck};

/// Exports the trace, and gives what `otf2-print` makes of it, which must be no complaint.
fn printed(folder: &Folder, flags: &[&str]) -> String {
    folder.stdout("export t.wavetap --format otf2 -o out");
    let mut print = Command::new("otf2-print");
    let output =
        print.arg("-Werror").args(flags).arg(folder.join("out/traces.otf2")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

/// The name, start and end of each region that was entered and left, sorted.
fn slices(printed: &str) -> Vec<(String, i64, i64)> {
    let (mut open, mut slices) = (BTreeMap::<&str, Vec<_>>::new(), Vec::new());
    for line in printed.lines() {
        let Some((head, region)) = line.split_once("  Region: \"") else { continue };
        let [event, location, time] = head.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (stack, time) = (open.entry(location).or_default(), time.parse().unwrap());
        if event == "ENTER" {
            stack.push((region, time));
        } else {
            let (entered, start) = stack.pop().unwrap();
            assert_eq!((event, entered), ("LEAVE", region));
            slices.push((region.rsplit_once("\" <").map_or(region, |it| it.0).into(), start, time));
        }
    }
    assert!(open.values().all(Vec::is_empty));
    slices.sort();
    slices
}

#[test]
fn otf2_print_reads_two_ranks_with_hostile_names() {
    let Some(()) = needs::readers() else { return };
    let folder = Folder::with(job);
    let events = printed(&folder, &[]);
    let found = slices(&events);
    assert_eq!(found.len(), 2 * (27 + 27 + 3 + 2));
    let first_kernel = (HOSTILE[0].into(), T0 + 20_100, T0 + 20_901);
    assert_eq!(found.iter().filter(|&it| *it == first_kernel).count(), 2);
    assert!(events.contains("(\"bytes\" <") && events.contains("; INT64; 4096)"), "{events}");

    // A second export replaces the first.
    let definitions = printed(&folder, &["-G"]);
    assert!(HOSTILE.iter().all(|name| definitions.contains(name)));
    for (text, count) in [
        ("Type: ACCELERATOR_STREAM", 2),
        ("Type: PROCESS", 2),
        ("Role: DATA_TRANSFER, Paradigm: CUDA", 1),
    ] {
        assert_eq!(definitions.matches(text).count(), count, "{text} in {definitions}");
    }
    fs::write(folder.join("out/traces/notes"), "the user's").unwrap();
    assert_eq!(folder.run("export t.wavetap --format otf2 -o out").0, 1);
    assert!(folder.join("out/traces/notes").exists());
}

#[test]
fn random_overlapping_calls_keep_their_times_across_chunks() {
    let Some(()) = needs::readers() else { return };
    let (mut random, mut expected) = (fastrand::Rng::with_seed(6), Vec::new());
    let folder = Folder::with(|w| {
        for id in 0..20_000 {
            // The long names fill more than one chunk of definitions.
            let text = format!("call {}", id % 300).repeat(if id < 6 { 150_000 } else { 1 });
            let start_ns = T0 + random.i64(0..200_000);
            let end_ns = start_ns + random.i64(0..12);
            let (name, correlation_id) = (Some(w.name(&text)), Some(id - 2));
            let call = ApiCallRow {
                name,
                start_ns,
                end_ns: Some(end_ns),
                correlation_id,
                ..Default::default()
            };
            w.push(&call).unwrap();
            expected.push((text, start_ns, end_ns));
        }
    });
    expected.sort();
    assert!(slices(&printed(&folder, &[])) == expected);
    assert!(folder.join("out/traces/0.evt").metadata().unwrap().len() > 512 << 10);
    assert!(folder.join("out/traces.def").metadata().unwrap().len() > 4 << 20);
}

#[test]
fn killed_and_empty_traces_are_read() {
    let Some(()) = needs::readers() else { return };
    let killed = Folder::with(wreck);
    let found = slices(&printed(&killed, &[]));
    assert_eq!(found.len(), 6);
    assert!(found.contains(&("nul\u{fffd}inside (unfinished)".into(), T0, T0 + 9)));
    assert!(printed(&killed, &["-I"]).contains("incomplete"));
    assert_eq!(slices(&printed(&Folder::with(|_| {}), &[])), []);
}
