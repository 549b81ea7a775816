//! Files that are cut short, ambiguous, rounded or too large.

use std::io;

use wavetap_formats::rocprof::{Options, write_json};
use wavetap_trace::schema::*;

use crate::{COUNTERS_CSV, Imported, KERNELS_CSV, MARKERS_CSV, PYTORCH, gzip};

/// The first line of the refusal, which must have a next step.
#[track_caller]
fn refusal(bytes: impl AsRef<[u8]>) -> String {
    let message = Imported::from_bytes(bytes).map(|it| it.notes).unwrap_err();
    message.split_once('\n').expect("a next step").0.into()
}

#[test]
fn a_table_cut_in_a_row_never_passes_unnoticed() {
    for clean in [KERNELS_CSV, MARKERS_CSV, COUNTERS_CSV] {
        let place = format!("in, line {}: ", clean.lines().count());
        let last_row = clean.trim_end().rfind('\n').unwrap() + 1;
        for length in last_row + 2..clean.len() - 1 {
            match Imported::from_bytes(&clean[..length]) {
                Err(message) => {
                    assert!(
                        message.starts_with(&format!("{place}the file is cut short")),
                        "{message}"
                    )
                }
                // `16` cut to `1` is still a row.
                Ok(it) => {
                    assert_eq!((clean, length), (KERNELS_CSV, clean.len() - 2));
                    assert_eq!(
                        it.notes,
                        [format!("{place}it has no line end, and may be cut short")]
                    );
                }
            }
        }
    }
}

#[test]
fn json_cut_anywhere_is_refused_with_its_last_line() {
    for length in (30..PYTORCH.len() - 1).step_by(29) {
        let (cut, lines) = (&PYTORCH[..length], PYTORCH[..length].split('\n').count());
        assert_eq!(refusal(cut), format!("in, line {lines}: the file is cut short"), "{cut}");
    }
}

#[test]
fn cut_gzip_data_is_refused() {
    for packed in [gzip(PYTORCH), gzip(KERNELS_CSV)] {
        for length in [20, packed.len() / 2, packed.len() - 1] {
            let message = refusal(&packed[..length]);
            assert!(message.ends_with("the gzip data is cut short"), "{length}: {message}");
        }
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line_and_value() {
    for (clean, from, to, expected) in [
        (KERNELS_CSV, ",100,", ",1.000,", "3: Grid_Size_X is `1.000`, not a plain whole number"),
        (
            KERNELS_CSV,
            ",100,",
            ",\"1,024\",",
            "3: Grid_Size_X is `1,024`, not a plain whole number",
        ),
        (KERNELS_CSV, ",100,", ",1,024,", "3: the row has 23 cells, and the header 22"),
        (KERNELS_CSV, "Agent 3", "second", "4: Agent_Id is `second`, not an agent"),
        (KERNELS_CSV, "Queue_Id", "stream id", "1: there are two columns stream id"),
        (KERNELS_CSV, "End_Timestamp", "Stop", "1: the column End_Timestamp is missing"),
        (
            COUNTERS_CSV,
            "1234.000000",
            "\"1,234\"",
            "2: Counter_Value is `1,234`, not a plain number",
        ),
        (PYTORCH, "3.136", "\"long\"", "4: `dur` is `long`, not a time"),
        (PYTORCH, "\"ts\": 1419247333400, ", "", "7: `ts` is missing"),
        (PYTORCH, "1751410836000000000}", "1}{}", "14: text follows the end of the JSON"),
    ] {
        assert_eq!(refusal(clean.replace(from, to)), format!("in, line {expected}"));
    }
    assert_eq!(
        refusal(format!("{KERNELS_CSV}Total,,4,10,213,6,34,,19,43001,43002{}\n", ",9".repeat(11))),
        "in, line 5: Kind is `Total`, not that of an event in this file"
    );
    assert_eq!(
        refusal(format!("{MARKERS_CSV}Total,,280,213,17,57001,57002\n")),
        "in, line 6: Domain is `Total`, not that of an event in this file"
    );
    assert_eq!(refusal(""), "in is empty");
    assert_eq!(refusal("a,b\n1,2\n"), "in is not a trace, nor in a format that wavetap imports");
}

/// The table as a spreadsheet saves it: `spell` for each time, and quotes only where needed.
fn through_spreadsheet(clean: &str, spell: impl Fn(i64) -> String) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in
        csv::ReaderBuilder::new().has_headers(false).from_reader(clean.as_bytes()).records()
    {
        let record = record.unwrap();
        let time = |cell: &str| cell.parse().ok().filter(|_| cell.len() == 16);
        writer.write_record(record.iter().map(|it| time(it).map_or(it.into(), &spell))).unwrap();
    }
    writer.into_inner().unwrap()
}

#[test]
fn rounded_times_are_reported_and_not_trusted() {
    let shown = through_spreadsheet(KERNELS_CSV, |_| "1.43495E+15".into());
    let expected = "in, line 2: Start_Timestamp is `1.43495E+15`: a spreadsheet has rounded it";
    assert_eq!(refusal(shown), expected);

    let spellings: [&dyn Fn(i64) -> String; 3] =
        [&|ns| (ns / 10 * 10).to_string(), &|ns| format!("{:.14E}", ns as f64), &|_| {
            "1434950000000000".into()
        }];
    for (clean, spell) in
        [KERNELS_CSV, MARKERS_CSV].iter().flat_map(|it| spellings.map(|s| (it, s)))
    {
        let imported = Imported::from_bytes(through_spreadsheet(clean, spell)).unwrap();
        assert!(imported.notes[0].starts_with("in, line 2: a spreadsheet has rounded the times"));
        assert_eq!(imported.rows(LOSSES, "kind"), ["exact times"]);
    }
    let exact =
        Imported::from_bytes(through_spreadsheet(KERNELS_CSV, |ns| ns.to_string())).unwrap();
    assert_eq!((exact.notes.len(), exact.trace.rows(LOSSES)), (0, 0));
}

#[test]
fn an_end_before_its_start_is_a_loss() {
    let imported = Imported::from_bytes(KERNELS_CSV.replace("4709074", "4009074")).unwrap();
    assert_eq!(imported.rows(KERNELS, "end_ns")[0], "-");
    assert_eq!(imported.rows(LOSSES, "kind count"), ["kernel times|1"]);
}

#[test]
fn limits_of_size_and_nesting_are_stated() {
    let long = "x".repeat(8 << 20);
    assert_eq!(
        refusal(MARKERS_CSV.replace("saved", &long)),
        "in, line 4: a row is longer than 8 MiB, or a quote is not closed"
    );
    assert_eq!(refusal(PYTORCH.replace("step", &long)), "in, line 7: a value is longer than 8 MiB");
    let deep = format!("{{\"traceEvents\": [], \"a\": {}", "[".repeat(100_000));
    assert_eq!(refusal(deep), "in, line 1: the JSON nests more than 64 deep");

    let range = r#"{"ph": "X", "cat": "user_annotation", "name": "r", "ts": 1, "dur": 9},"#;
    let nested = format!("[{}]", range.repeat(4097));
    assert_eq!(refusal(nested), "in: ranges nest more than 4096 deep at 1000 ns");
}

#[test]
fn extreme_numbers_are_refused_or_kept() {
    const EXTREMES: [&str; 3] =
        ["9223372036854775807", "-9223372036854775808", "4611686018427387903"];
    for (clean, from) in [
        (KERNELS_CSV, "1434952184689914"),
        (KERNELS_CSV, "256"),
        (KERNELS_CSV, "Agent 3"),
        (MARKERS_CSV, "1434952184800003"),
        (PYTORCH, "1751410836000000000"),
        (PYTORCH, "512"),
    ] {
        for extreme in EXTREMES {
            match Imported::from_bytes(clean.replace(from, extreme)) {
                Ok(it) => _ = write_json(&it.trace, &Options::default(), &mut io::sink()).unwrap(),
                Err(message) => assert!(message.starts_with("in, line "), "{message}"),
            }
        }
    }
}
