//! What the files say, however people have saved them.

use proptest::prelude::*;
use serde_json::Value;
use wavetap_formats::rocprof::{Options, write_json};
use wavetap_trace::schema::*;

use crate::{COUNTERS_CSV, Imported, KERNELS_CSV, MARKERS_CSV, PYTORCH, folder_of, gzip, seeded};

#[test]
fn the_files_of_a_run_are_one_process() {
    let folder = folder_of(&[
        ("70_kernel_trace.csv", KERNELS_CSV.as_bytes()),
        ("70_marker_api_trace.csv.gz", &gzip(MARKERS_CSV)),
        ("70_counter_collection.csv", COUNTERS_CSV.as_bytes()),
        ("notes.txt", b"the second try"),
    ]);
    let imported = Imported::from_path(&folder);
    assert!(matches!(&imported.notes[..], [note] if note.ends_with("notes.txt")));
    assert_eq!(imported.rows(PROCESSES, "pid"), ["70"]);
    let columns = "dispatch_id device stream grid_x grid_z threads_x serialised marker_path";
    assert_eq!(
        imported.rows(KERNELS, columns),
        ["1|2|3|16|1|-|1|step, größer\nlayer; one", "2|2|3|2|1|100|1|-", "3|3|4|16|16|-|-|-"]
    );
    assert_eq!(
        imported.rows(MARKERS, "name kind"),
        ["epoch|start_end", "layer; one|push_pop", "saved|mark", "step, größer|push_pop"]
    );
    assert_eq!(
        imported.rows(COUNTERS, "counter position value"),
        ["MemUnitBusy||0.25", "TCC_HIT|INSTANCE=0|1234", "TCC_HIT|INSTANCE=3|10.625"]
    );
}

#[test]
fn a_pytorch_kernel_gets_the_origin_of_its_launch() {
    let imported = Imported::from_bytes(PYTORCH).unwrap();
    assert_eq!(
        imported.rows(KERNELS, "name pid tid start_ns end_ns marker attribution operator stack"),
        [
            "gemm_back|70|72|1752830083333460001|1752830083333462001|step|inferred|-|-",
            "gemm|70|70|1752830083333430849|1752830083333433985|step|-|aten::mm|train.py(3): main",
        ]
    );
    assert_eq!(
        imported.rows(COPIES, "direction source_memory bytes"),
        ["host_to_device|pinned|4096"]
    );
    assert_eq!(imported.rows(ALLOCATIONS, "bytes operator"), ["512|aten::mm"]);
    assert_eq!(imported.rows(COLLECTIVES, "operation bytes sequence"), ["all_reduce|40|1"]);
    assert_eq!(imported.rows(DEVICES, "vendor architecture"), ["nvidia|sm_90"]);
}

#[test]
fn each_rank_keeps_its_own_devices() {
    let other = PYTORCH.replace(r#""rank": 3"#, r#""rank": 4"#);
    let folder = folder_of(&[("a.json", PYTORCH.as_bytes()), ("b.json", other.as_bytes())]);
    let imported = Imported::from_path(&folder);
    assert_eq!(imported.rows(PROCESSES, "process rank host"), ["1|3|rank-3", "2|4|rank-4"]);
    assert_eq!(imported.rows(DEVICES, "host device"), ["rank-3|0", "rank-4|0"]);
}

/// The ways in which a table is saved. They combine freely.
#[derive(Clone, Debug)]
struct Style {
    separator: u8,
    line_end: &'static str,
    quotes: u8,
    /// 0 keeps the header's case.
    case: u8,
    rotation: usize,
    /// A title, empty rows, empty columns, decimal commas.
    extras: [bool; 4],
    /// Plain, with a BOM, as UTF-16, gzipped.
    coding: u8,
}

impl Style {
    fn any() -> impl Strategy<Value = Self> {
        let separators = prop::sample::select(&b",;\t"[..]);
        let line_ends = prop::sample::select(&["\n", "\r\n", "\r"][..]);
        (separators, line_ends, 0..3u8, 0..3u8, 0..30usize, any::<[bool; 4]>(), 0..4u8).prop_map(
            |(separator, line_end, quotes, case, rotation, extras, coding)| Self {
                separator,
                line_end,
                quotes,
                case,
                rotation,
                extras,
                coding,
            },
        )
    }

    fn save(&self, clean: &str) -> Vec<u8> {
        use csv::QuoteStyle::{Always, Necessary, NonNumeric};
        let [title, empty_rows, empty_columns, commas] = self.extras;
        let mut writer = csv::WriterBuilder::new();
        writer.delimiter(self.separator).flexible(true);
        writer.quote_style([Always, Necessary, NonNumeric][usize::from(self.quotes)]);
        let mut writer = writer.from_writer(Vec::new());
        if title {
            writer.write_record(["Kernel times, second run", ""]).unwrap();
        }
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(clean.as_bytes());
        for (index, record) in reader.records().enumerate() {
            let spell = |cell: &str| match (index, self.case) {
                (0, 1) => cell.to_uppercase(),
                (0, 2) => cell.to_lowercase().replace('_', " "),
                _ if commas && self.separator == b';' => cell.replace('.', ","),
                _ => cell.into(),
            };
            let mut cells: Vec<_> = record.unwrap().iter().map(spell).collect();
            let count = cells.len();
            cells.rotate_left(self.rotation % count);
            cells.resize(count + 2 * usize::from(empty_columns), String::new());
            writer.write_record(&cells).unwrap();
            if empty_rows {
                writer.write_record(vec![""; cells.len()]).unwrap();
            }
        }
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        encode(&text.replace('\n', self.line_end), self.coding)
    }
}

fn encode(text: &str, coding: u8) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match coding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => gzip(marked),
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_table_reads_the_same_however_it_is_saved(style in Style::any(), which in 0..3usize) {
        let clean = [KERNELS_CSV, MARKERS_CSV, COUNTERS_CSV][which];
        let saved = Imported::from_bytes(style.save(clean)).unwrap();
        prop_assert_eq!(&saved.notes, &[""; 0]);
        prop_assert_eq!(saved.everything(), Imported::from_bytes(clean).unwrap().everything());
    }
}

#[test]
fn json_reads_the_same_however_it_is_saved() {
    let clean = Imported::from_bytes(PYTORCH).unwrap().everything();
    let quoted = PYTORCH.replace("1419247333430.849", "\"1419247333430.849\"");
    let reshaped = [PYTORCH.replace('\n', "\r\n"), PYTORCH.replace("}\n]", "},\n]"), quoted];
    let coded = (1..4).map(|coding| encode(PYTORCH, coding));
    for saved in reshaped.into_iter().map(String::into_bytes).chain(coded) {
        assert_eq!(Imported::from_bytes(saved).unwrap().everything(), clean);
    }
}

/// With each whole number spelled by `spell`.
fn respelled(value: Value, spell: fn(u64) -> Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|it| respelled(it, spell)).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, it)| (key, respelled(it, spell))).collect()
        }
        value => value.as_u64().map_or(value, spell),
    }
}

#[test]
fn rocprofv3s_json_may_have_its_numbers_in_quotes_or_with_a_point() {
    let (first, mut text) = (Imported::from_bytes(KERNELS_CSV).unwrap(), Vec::new());
    write_json(&first.trace, &Options::default(), &mut text).unwrap();
    let clean = Imported::from_bytes(&text).unwrap();
    assert_eq!(clean.rows(KERNELS, "device"), ["2", "2", "3"]);
    let with_point = |it| if it < 1 << 32 { Value::from(it as f64) } else { Value::from(it) };
    for spell in [|it: u64| it.to_string().into(), with_point] {
        let saved = respelled(serde_json::from_slice(&text).unwrap(), spell).to_string();
        assert_eq!(Imported::from_bytes(saved).unwrap().everything(), clean.everything());
    }
}

#[test]
fn rocprofv3s_bare_quotes_stay_in_the_message() {
    for message in [r#"say "hi", twice"#, r#"a","b"#, r#"5" disk"#, r#""quoted""#, r#"ends ""#] {
        let imported = Imported::from_bytes(MARKERS_CSV.replace("saved", message)).unwrap();
        let rows = imported.rows(MARKERS, "kind name");
        assert_eq!((rows.len(), &rows[0]), (4, &format!("mark|{message}")));
    }
}

#[test]
fn joined_files_may_repeat_their_header() {
    let joined = [MARKERS_CSV, &MARKERS_CSV.replace(",70,", ",80,")].concat();
    assert_eq!(Imported::from_bytes(joined).unwrap().rows(PROCESSES, "pid"), ["70", "80"]);
}
