//! How tools are found, started and ended, and what they are refused.

use std::path::PathBuf;
use std::process::Command;

use wavetap_testbed::rocprofiler::Interface;
use wavetap_testbed::{needs, stdout_of};

use crate::profiled::{text, wavetap};
use crate::{Printed, Sdk};

fn marks(sdk: &Sdk, name: &str, flags: &[&str]) -> PathBuf {
    let define = format!("-DNAME=\"{name}\"");
    sdk.build("rocprofiler/marks.c", name, &[&[define.as_str()], flags].concat())
}

#[test]
fn tools_start_in_order_once_each_and_end_on_their_own() {
    let Some(sdk) = Sdk::install() else { return };
    let [a, declines, b] = ["a", "declines", "b"].map(|it| marks(&sdk, it, &["-shared", "-fPIC"]));
    let list = [text(&a), "missing.so", text(&declines), text(&b), text(&a)].join(":");
    let program = marks(&sdk, "own", &["-DPROGRAM"]);
    let expected = "a is number 0,declines is number 1,b is number 2,own is number 3,\
        a starts,b starts,own starts,a sees one,b sees one,own sees one,\
        a sees b,b sees b,b ends,own sees b,a sees two,own sees two,a ends,own ends";

    for mut command in [sdk.run.record(&[], &program), Command::new(&program)] {
        let output =
            command.args(["one", "b", "two"]).env("ROCP_TOOL_LIBRARIES", &list).output().unwrap();
        let [said, warned] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{warned}");
        assert_eq!(Vec::from_iter(said.lines()), Vec::from_iter(expected.split(',')));
        assert!(warned.contains("cannot load the tool missing.so"), "{warned}");
    }
    assert_eq!(sdk.run.rows("select name from markers order by start_ns"), ["one", "b", "two"]);
    assert_eq!(sdk.run.rows("select count(*) from api_calls"), ["0"]);
}

#[test]
fn a_forked_child_is_recorded_and_leaves_its_parents_tools_alone() {
    let Some(sdk) = Sdk::install() else { return };
    let mut record = sdk.run.record(&[], marks(&sdk, "own", &["-DPROGRAM"]));
    let printed = Printed::by(record.args(["before", "fork", "after"]));
    printed.has(&["1 own starts", "1 own sees before", "1 own sees after", "1 own ends"]);
    assert_eq!(sdk.run.rows("select count(*) from markers where name = 'after'"), ["2"]);
}

#[test]
fn two_installations_share_one_engine_and_a_recording_needs_neither() {
    let (Some(one), Some(other)) = (Sdk::install(), Sdk::install()) else { return };
    let (program, tool) =
        (marks(&one, "own", &["-DPROGRAM"]), marks(&other, "a", &["-shared", "-fPIC"]));
    let mut alone = Command::new(&program);
    alone
        .env("LD_PRELOAD", other.path("lib/librocprofiler-sdk.so.1"))
        .env("ROCP_TOOL_LIBRARIES", &tool);
    Printed::by(alone.arg("it")).has(&["1 a sees it", "1 own sees it"]);

    for sdk in [&one, &other] {
        std::fs::remove_file(sdk.path("lib/librocprofiler-sdk.so.1")).unwrap();
        std::fs::remove_dir_all(sdk.path("lib/wavetap")).unwrap();
    }
    let mut recorded = one.run.record(&["--tool", text(&tool)], &program);
    Printed::by(recorded.arg("it")).has(&["1 a sees it", "1 own sees it"]);
}

#[test]
fn a_forced_tool_starts_late_and_gets_the_published_statuses_and_names() {
    let (Some(sdk), Some(data)) = (Sdk::install(), needs::shared_data()) else { return };
    let program = sdk.build("rocprofiler/rules.c", "rules", &[]);
    let tables = Interface::load(&data).unwrap();
    let functions = |table: &str| {
        let name = format!("rocprofiler_{}_id_t", table.to_lowercase());
        let (_, ids) = tables.enums.iter().find(|(other, _)| *other == name).unwrap();
        format!("1 {table} has {}", ids.iter().find(|it| it.0.ends_with("_LAST")).unwrap().1)
    };
    let tables = ["HSA_CORE_API", "HSA_AMD_EXT_API", "HIP_RUNTIME_API", "RCCL_API"].map(functions);
    for mut command in [sdk.run.record(&[], &program), Command::new(&program)] {
        let printed = Printed::by(&mut command);
        printed.has(&["1 Buffer busy", "1 finalized", "1 NONE has 0", "1 KERNEL_DISPATCH has 3"]);
        printed.has(&tables.each_ref().map(String::as_str));
    }
    // What a tool drops or pauses is its own affair.
    assert_eq!(sdk.run.rows("select count(*) from markers"), ["1003"]);
    stdout_of(wavetap().arg("check").arg(sdk.run.trace()));
}
