//! SARIF reports fit the 2.1.0 schema, which the `serde-sarif` package carries.

use std::fs;
use std::path::Path;
use std::process::Command;

use boon::{Compiler, Schemas};
use serde_json::{Value, json};
use xesim::report::{Finding, Report, ReportFormat, Session, Sources};
use xesim::runtime::{Argument, Executable, Grid, Options};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/gate/kernels");

fn read_schema() -> Value {
    let output =
        Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|p| p["name"] == "serde-sarif");
    let manifest = Path::new(package.unwrap()["manifest_path"].as_str().unwrap());
    serde_json::from_slice(&fs::read(manifest.with_file_name("src/schema.json")).unwrap()).unwrap()
}

/// An error, a warning, a suppressed error, a finding with no location, and an incomplete run.
fn create_session() -> Session {
    let zebin = fs::read(format!("{KERNELS}/bin/gate.bmg.zebin")).unwrap();
    let sources = Sources::default().with_folder(KERNELS);
    let executable = Executable::load(&zebin).unwrap().with_sources(sources);
    let options = Options { allow: "out-of-bounds@copy".parse().unwrap(), ..Options::default() };
    let mut session = Session::new(options.allow.clone());
    for kernel in ["rows", "prefetch_or_store", "copy", "_ZTSN4demo4GemmILi16EPfEE"] {
        let (mut a, mut b) = ([0u32; 64], [0u32; 64]);
        let arguments = [Argument::buffer(&mut a), Argument::buffer(&mut b), Argument::value(64)];
        let report =
            executable.kernel(kernel).unwrap().launch(&Grid::new([16]), &arguments, &options);
        session.add_report(&report.unwrap());
    }
    let findings = Vec::from_iter(Finding::failed_assertions("n > 0"));
    session.add_report(&Report { findings, ..Report::new("asserts", xesim::Arch::Pvc) });
    session.mark_incomplete("the device was lost".into());
    session
}

#[test]
fn reports_are_valid() {
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    compiler.enable_format_assertions();
    compiler.add_resource("sarif.json", read_schema()).unwrap();
    let index = compiler.compile("sarif.json", &mut schemas).unwrap();
    let validate = |log: &Value| schemas.validate(log, index).map_err(|error| format!("{error:#}"));
    let export = |session: Session| -> Value {
        serde_json::from_str(&session.export(ReportFormat::Sarif)).unwrap()
    };
    assert_eq!(validate(&export(Session::default())), Ok(()));

    let mut log = export(create_session());
    assert_eq!(validate(&log), Ok(()));
    let results = log["runs"][0]["results"].as_array_mut().unwrap();
    let levels = Vec::from_iter(results.iter().map(|result| &result["level"]));
    assert_eq!(levels, ["error", "warning", "note", "error", "error"]);
    results[0]["level"] = json!("fatal");
    assert!(validate(&log).is_err());
}
