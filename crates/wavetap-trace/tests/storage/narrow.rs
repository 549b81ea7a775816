//! A narrowed trace gives the rows that a plain filter would.

use std::collections::BTreeSet;
use std::fs;

use wavetap_trace::schema::{
    API_CALLS, ApiCallRow, COLLECTIVES, COUNTERS, ClockRow, CollectiveRow, CounterRow, KERNELS,
    KernelRow, LOSSES, LossRow, MARKERS, MarkerRow, Table,
};
use wavetap_trace::{Selection, Trace, TraceWriter, Window};

use crate::scratch;

fn ints(trace: &Trace, table: &'static Table, column: &str) -> Vec<i64> {
    let batches = trace.scan(table, &[column]).map(|rows| rows.unwrap().ints(0).to_vec());
    let values: Vec<_> = batches.flatten().flatten().collect();
    assert_eq!(trace.rows(table), values.len() as u64);
    values
}

fn during(window: Window) -> Selection {
    Selection { window: Some(window), ..Selection::default() }
}

#[test]
fn any_selection_gives_the_rows_that_overlap_it_on_the_common_clock() {
    let (_folder, path) = scratch();
    let mut random = fastrand::Rng::with_seed(3);
    let mut writer = TraceWriter::create(&path).unwrap();
    let hosts = [writer.name("a"), writer.name("b")].map(Some);
    writer.push(&ClockRow { host: hosts[1], offset_ns: 700, ..Default::default() }).unwrap();
    let mut written = Vec::new();
    for id in 0..15_000 {
        let (process, start_ns) = (random.i64(0..4), id + random.i64(0..50));
        let end_ns = (id % 4001 != 4000).then(|| start_ns + random.i64(0..30));
        let (host, name) = (hosts[process as usize % 2], writer.name(&format!("n{}", id / 100)));
        let row = MarkerRow { host, process, start_ns, end_ns, ..Default::default() };
        writer.push(&MarkerRow { name: Some(name), external_id: Some(id), ..row }).unwrap();
        let offset_ns = process % 2 * 700;
        written.push((process, start_ns + offset_ns, end_ns.map_or(i64::MAX, |it| it + offset_ns)));
        if id % 6000 == 5999 {
            writer.flush().unwrap();
        }
    }
    writer.finish().unwrap();

    let mut trace = Trace::open(&path).unwrap();
    for _ in 0..20 {
        let from = random.i64(-100..16_000);
        let window = from..from + (1 << random.u32(0..14));
        let processes: BTreeSet<_> = (0..4).filter(|_| random.u8(..4) > 0).collect();
        let expected = (0..).zip(&written).filter(|(_, (process, start, end))| {
            let overlaps = window.contains(start) || (*start < from && from < *end);
            processes.contains(process) && overlaps
        });
        let expected: Vec<i64> = expected.map(|(id, _)| id).collect();
        let selection = Selection { processes: Some(processes), ..during(Window::Time(window)) };
        trace.narrow(&selection).unwrap();
        assert_eq!(ints(&trace, MARKERS, "external_id"), expected, "{selection:?}");

        let names = trace.scan(MARKERS, &["name"]).map(Result::unwrap);
        let names: BTreeSet<_> = names.flat_map(|it| it.texts(0).distinct().to_vec()).collect();
        assert_eq!(names, expected.iter().map(|id| format!("n{}", id / 100).into()).collect());
    }
    trace.narrow(&Selection::default()).unwrap();
    assert_eq!(ints(&trace, MARKERS, "external_id").len(), written.len());
}

#[test]
fn rows_without_times_follow_their_kernel_or_call() {
    let (_folder, path) = scratch();
    let mut writer = TraceWriter::create(&path).unwrap();
    // Launch N is called at 10 N and runs 20 later. The third is untimed, the fourth has no call.
    for id in 1..=5 {
        let (correlation_id, dispatch_id) = (Some(id), Some(id));
        let call =
            ApiCallRow { start_ns: 10 * id, end_ns: Some(10 * id + 5), ..Default::default() };
        if id != 4 {
            writer.push(&ApiCallRow { correlation_id, ..call }).unwrap();
        }
        let start_ns = (id != 3).then_some(10 * id + 20);
        let kernel =
            KernelRow { start_ns, end_ns: start_ns.map(|it| it + 5), ..Default::default() };
        writer.push(&KernelRow { correlation_id, dispatch_id, ..kernel }).unwrap();
        writer.push(&CounterRow { dispatch_id, ..Default::default() }).unwrap();
        writer.push(&CollectiveRow { correlation_id, ..Default::default() }).unwrap();
    }
    writer.push(&LossRow { count: Some(9), ..Default::default() }).unwrap();
    writer.finish().unwrap();

    let mut trace = Trace::open(&path).unwrap();
    let launches = Window::Launches([(0, vec![58..61, 18..31])].into());
    for (window, calls, kernels, collectives) in [
        (Window::Time(28..38), &[3][..], &[1, 3][..], &[1, 3][..]),
        (launches, &[2, 3], &[2, 3, 4], &[2, 3, 4]),
    ] {
        trace.narrow(&Selection { processes: Some([0].into()), ..during(window) }).unwrap();
        assert_eq!(ints(&trace, API_CALLS, "correlation_id"), calls);
        assert_eq!(ints(&trace, KERNELS, "dispatch_id"), kernels);
        assert_eq!(ints(&trace, COUNTERS, "dispatch_id"), kernels);
        assert_eq!(ints(&trace, COLLECTIVES, "correlation_id"), collectives);
        assert_eq!(ints(&trace, LOSSES, "count"), [9]);
    }
}

#[test]
fn a_row_group_outside_the_window_or_the_wanted_values_is_not_read() {
    let (_folder, path) = scratch();
    let mut writer = TraceWriter::create(&path).unwrap();
    for start_ns in [10, 1000] {
        // A column with one value would be taken from the footer.
        for start_ns in [start_ns, start_ns + 1] {
            let end_ns = Some(start_ns + 5);
            writer.push(&MarkerRow { start_ns, end_ns, ..Default::default() }).unwrap();
        }
        writer.flush().unwrap();
    }
    writer.finish().unwrap();
    let mut trace = Trace::open(&path).unwrap();
    // The pages are at the front of the file, and the footer with its length at the back.
    let part = path.join("markers/r0-000001.parquet");
    let mut bytes = fs::read(&part).unwrap();
    let tail = bytes.len() - 8;
    let footer = tail - u32::from_le_bytes(bytes[tail..][..4].try_into().unwrap()) as usize;
    bytes[4..footer].fill(0xff);
    fs::write(&part, bytes).unwrap();

    let firsts = |wanted| {
        let scan = trace.scan(MARKERS, &["start_ns"]).wanting(&[wanted]);
        scan.map(|rows| rows.map(|rows| rows.first())).collect::<Result<Vec<_>, _>>().ok()
    };
    assert_eq!(firsts(("end_ns", 17..=i64::MAX)), Some(vec![2]));
    assert_eq!(firsts(("depth", 0..=9)), Some(vec![]));
    assert_eq!(firsts(("end_ns", 16..=16)), None);

    trace.narrow(&during(Window::Time(900..2000))).unwrap();
    assert_eq!(ints(&trace, MARKERS, "start_ns"), [1000, 1001]);
    assert!(trace.narrow(&during(Window::Time(0..2000))).is_err());
}
