//! What `wavetap sdk install` writes, against the interface tables.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use wavetap_testbed::rocprofiler::{Field, Interface};
use wavetap_testbed::{Amd, needs, repository, stdout_of};

use crate::Sdk;
use crate::profiled::{text, wavetap};

/// A program that compiles and succeeds only if the headers agree with `tables`.
fn comparison(tables: &Interface) -> String {
    fn fields(record: &str, path: &str, start: usize, all: &[Field], to: &mut String) {
        for Field { name, offset, size, bits, members, .. } in all {
            let (field, at) = (format!("{path}{name}"), start + offset);
            match bits {
                Some((bit, width)) => {
                    writeln!(to, "BITS({record}, {field}, {}, {width});", 8 * at + bit)
                }
                None => writeln!(to, "FIELD({record}, {field}, {at}, {size});"),
            }
            .unwrap();
            fields(record, &format!("{field}."), at, members, to);
        }
    }
    let mut checks = String::new();
    for (name, value) in tables.enums.iter().flat_map(|(_, values)| values) {
        writeln!(checks, "SAME({name}, {value});").unwrap();
    }
    for (name, record) in &tables.records {
        writeln!(checks, "SAME(sizeof({name}), {});", record.size).unwrap();
        writeln!(checks, "SAME(__alignof__({name}), {});", record.align).unwrap();
        fields(name, "", 0, &record.fields, &mut checks);
    }
    checks
}

#[test]
fn every_value_size_and_offset_in_the_headers_is_that_of_the_tables() {
    let (Some(sdk), Some(data), Some(_)) = (Sdk::install(), needs::shared_data(), needs::amd())
    else {
        return;
    };
    let checks = comparison(&Interface::load(&data).unwrap());
    assert!(checks.lines().count() > 5000);
    fs::write(sdk.run.path("checks.h"), checks).unwrap();
    let (folder, hip, hsa) = (sdk.run.path(""), Amd::headers(), Amd::folder().join("env/include"));
    let rocm = ["-DWITH_ROCM", "-isystem", text(&hip), "-idirafter", text(&hsa)];
    for (compiler, flags) in
        [("gcc", &["-DWAVETAP_NO_ROCM_HEADERS"][..]), ("gcc", &rocm), ("g++", &rocm)]
    {
        let mut compile = Command::new(compiler);
        compile.args(["-Wall", "-Wextra", "-Werror", "-I", text(&folder)]).args(flags);
        compile
            .arg("-I")
            .arg(sdk.path("include"))
            .arg(repository().join("testbed/rocprofiler/layout.c"));
        compile.arg(sdk.path("lib/librocprofiler-sdk.so.1")).arg("-Wl,-rpath").arg(sdk.path("lib"));
        stdout_of(compile.arg("-o").arg(folder.join("layout")));
        stdout_of(&mut Command::new(folder.join("layout")));
    }
}

#[test]
fn every_function_is_exported_and_documented_but_the_tools_own() {
    let (Some(sdk), Some(data)) = (Sdk::install(), needs::shared_data()) else { return };
    let exports = |files: &[&str]| {
        let mut nm = Command::new("nm");
        nm.args(["-D", "--defined-only", "--format=just-symbols"]);
        let names = stdout_of(nm.args(files.iter().map(|file| sdk.path("lib").join(file))));
        Vec::from_iter(names.lines().map(str::to_owned))
    };
    let libraries = exports(&["librocprofiler-sdk.so.1", "librocprofiler-sdk-roctx.so.1"]);
    let page = fs::read_to_string(repository().join("docs/c-interface.md")).unwrap();
    for exported in [libraries, exports(&["wavetap/libwavetap_probe.so"])] {
        for name in Interface::load(&data).unwrap().exports() {
            assert!(exported.iter().any(|it| it == name), "{name}");
            assert!(
                page.contains(&format!("`{}`", name.trim_start_matches("rocprofiler_"))),
                "{name}"
            );
        }
        assert!(!exported.iter().any(|it| it == "rocprofiler_configure"));
    }
}

#[test]
fn pkg_config_and_cmake_find_an_installation_that_was_moved() {
    let (Some(sdk), Some(_)) = (Sdk::install(), needs::clients()) else { return };
    let (prefix, sources) = (sdk.run.path("moved"), repository().join("testbed/rocprofiler"));
    fs::rename(sdk.path(""), &prefix).unwrap();

    let mut ask = Command::new("pkg-config");
    ask.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    let flags =
        stdout_of(ask.args(["--cflags", "--libs", "rocprofiler-sdk", "rocprofiler-sdk-roctx"]));
    let flags = flags.split_whitespace().chain(["-DPROGRAM", "-DNAME=\"own\""]);
    sdk.cc.compile(sources.join("marks.c"), sdk.run.path("marks"), flags);

    let build = sdk.run.path("build");
    let mut cmake = Command::new("cmake");
    stdout_of(cmake.env("CMAKE_PREFIX_PATH", &prefix).arg("-S").arg(sources).arg("-B").arg(&build));
    stdout_of(Command::new("cmake").arg("--build").arg(&build));

    for program in [sdk.run.path("marks"), build.join("marks")] {
        assert!(stdout_of(Command::new(program).arg("it")).contains("own sees it"));
    }
}

#[test]
fn only_an_installation_of_ours_is_replaced_unasked() {
    let Some(sdk) = Sdk::install() else { return };
    let install = |flags: &[&str]| {
        wavetap()
            .args(["sdk", "install", "--prefix"])
            .arg(sdk.path(""))
            .args(flags)
            .output()
            .unwrap()
    };
    assert!(install(&[]).status.success());

    let library = sdk.path("lib/librocprofiler-sdk.so.1");
    fs::remove_dir_all(sdk.path("lib/wavetap")).unwrap();
    fs::write(&library, "AMD's").unwrap();
    let refused = install(&[]);
    assert_eq!(refused.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("--force"));
    assert_eq!(fs::read(&library).unwrap(), b"AMD's");
    assert!(install(&["--force"]).status.success());
    assert!(fs::read(&library).unwrap().starts_with(b"\x7fELF"));
}
