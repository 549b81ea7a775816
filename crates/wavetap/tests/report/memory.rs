//! `report --memory`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use wavetap_analysis::memory::Pool;
use wavetap_trace::schema::*;
use wavetap_trace::{Trace, TraceWriter};

use crate::{Folder, names};

/// The time, the process, the operation, the address, the bytes and the marker path.
fn change(
    w: &mut TraceWriter,
    (time_ns, process, operation, address, bytes, path): (i64, i64, &str, i64, i64, &str),
) {
    let [operation, marker_path, stack] =
        names(w, [operation, path, "main\ntrain.py:3\ncudaMalloc"]);
    let (device, address, bytes) = (Some(0), Some(address), Some(bytes));
    let row =
        AllocationRow { time_ns, process, operation, address, bytes, device, ..Default::default() };
    w.push(&AllocationRow { marker_path, stack, ..row }).unwrap();
}

#[test]
fn the_peak_and_the_failure_say_what_was_live() {
    let folder = Folder::with(|w| {
        let [name] = names(w, ["void at::native::fill()"]);
        w.push(&KernelRow { name, ..Default::default() }).unwrap();
        w.push(&ProcessRow { process: 2, end_ns: Some(5), ..Default::default() }).unwrap();
        for row in [
            (63, 1, "free", 1, 1000, ""),
            (0, 2, "allocate", 1, 2000, "earlier process"),
            (8, 1, "allocate", 1, 1000, "weights"),
            (16, 1, "allocate", 2, 3000, "step 1\nforward"),
            (24, 1, "map", 3, 4000, "step 2\nforward"),
            (32, 1, "free", 2, 3000, ""),
            (33, 1, "free", 99, 5, ""),
            (40, 1, "fail", 0, 9000, "step 2\nbackward"),
        ] {
            change(w, row);
        }
    });
    let text = folder.stdout("report t.wavetap --memory");
    let expected = "\
MEMORY       peak  allocations  failed
device 0  8.00 kB            4       1
PyTorch's caching allocator hides single tensors: these are the blocks that it took from the driver,
  each under the code that first needed it.

Memory of device 0 over 63ns, with a peak of 8.00 kB at 24ns:
|▂▂▂▂▂▂  ▁▁▁▁▁▁▁▁▄▄▄▄▄▄▄▄█████████▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅▅|
1 free had no allocation in the trace, so more was in use than is shown.

At 40ns, with 5.00 kB live, a request for 9.00 kB failed in step N > backward at train.py:3.

LIVE AT THE FAILURE, BY MARKER  share    bytes  count
step N > forward                80.0%  4.00 kB      1
weights                         20.0%  1.00 kB      1

LIVE AT THE FAILURE, BY STACK  share    bytes  count
train.py:3                      100%  5.00 kB      2

LIVE AT THE PEAK, BY MARKER  share    bytes  count
step N > forward             87.5%  7.00 kB      2
";
    assert!(text.contains(expected), "{text}");
    let report: Value =
        serde_json::from_str(&folder.stdout("report t.wavetap --memory --format json")).unwrap();
    let failure = &report["pools"][0]["failure"];
    let found = json!([report["caching_allocator"], failure["bytes"], failure["request"]["bytes"]]);
    assert_eq!(found, json!(["PyTorch", 5000, 9000]));
    assert_eq!(folder.run("report t.wavetap --memory --format csv").0, 2);
}

#[test]
fn a_single_allocation_fills_the_whole_chart() {
    let folder = Folder::with(|w| change(w, (7, 1, "allocate", 1, 100, "")));
    let pools = Pool::all(&Trace::open(folder.join("t.wavetap")).unwrap()).unwrap();
    assert_eq!(pools[0].bytes_over_time, [100; 64]);
}

#[test]
fn a_trace_with_no_allocations_says_so() {
    assert!(
        Folder::with(|_| {}).stdout("report t.wavetap --memory").contains("has no allocations")
    );
}

proptest! {
    #![proptest_config(Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_peak_is_the_most_that_was_live_at_any_time(
        lives in prop::collection::vec((0..500i64, 1..200i64, 1..1000i64), 1..30),
    ) {
        let folder = Folder::with(|w| {
            for (&(start, time, bytes), address) in lives.iter().zip(0..) {
                change(w, (2 * (start + time) - 1, 1, "free", address, 0, ""));
                change(w, (2 * start, 1, "allocate", address, bytes, &format!("m{}", address % 3)));
            }
        });
        let pool = Pool::all(&Trace::open(folder.join("t.wavetap")).unwrap()).unwrap().remove(0);
        let live = |at| lives.iter().filter(|it| it.0 <= at && at < it.0 + it.1).map(|it| it.2 as u64).sum::<u64>();
        let most = (0..700).map(live).max().unwrap();
        prop_assert_eq!((pool.peak.bytes, live(pool.peak.time_ns / 2)), (most, most));
        prop_assert_eq!(pool.peak.live.iter().map(|it| it.bytes).sum::<u64>(), most);
        prop_assert_eq!(pool.bytes_over_time.iter().max(), Some(&most));
    }
}
