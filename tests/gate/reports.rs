//! `--report`. `tools/schema` validates SARIF against its schema.

use roxmltree::Document;
use serde_json::Value;

use crate::{Project, format_launch};

const ALL_REPORTS: &str = "--report junit=r.xml --report sarif=r.sarif --report github=-";

#[test]
fn users_text_stays_text_in_every_format() {
    let test = "t.py::test[<a href=\"x\">&amp;]]>\x1b{0}[x](1)%0A\n::error::injected]";
    let project = Project::new();
    let line = format!("run bmg.zebin {} {ALL_REPORTS}", format_launch("two_lines", 256));
    let output = project.run_with(&line, &[("XESIM_TEST", test)]);
    output.assert(1, "error[out-of-bounds]");
    assert!(!output.stderr.contains('\x1b'));

    let xml = project.read("r.xml");
    let xml = Document::parse(&xml).unwrap();
    let cases = Vec::from_iter(xml.descendants().filter(|node| node.has_tag_name("testcase")));
    let [case] = cases[..] else { panic!("{xml:?}") };
    let name = case.attribute("name").unwrap();
    assert!(name.starts_with("test[<a href=\"x\">&amp;]]>\u{fffd}{0}"), "{name}");
    let failure = case.first_element_child().unwrap();
    assert_eq!(failure.attribute("type"), Some("out-of-bounds"));
    assert!(failure.text().unwrap().contains("  a[n] = 3;"));
    assert_eq!(xml.root_element().attribute("failures"), Some("1"));

    let sarif: Value = serde_json::from_str(&project.read("r.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["properties"]["tests"][0], test);
    assert!(result["message"]["text"].as_str().unwrap().contains("{{0}}[x] (1)"), "{result}");
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "gate.cl");

    let [annotation] = Vec::from_iter(output.stdout.lines())[..] else { panic!("{output:?}") };
    let prefix = "::error title=xesim%3A out-of-bounds in two_lines,file=gate.cl,line=";
    assert!(annotation.starts_with(prefix) && annotation.contains("%250A%0A"), "{annotation}");
}

#[test]
fn a_clean_or_suppressed_run_has_a_passing_case() {
    let project = Project::new();
    for (n, annotation) in [(0, "matched nothing"), (256, "1 finding suppressed")] {
        let output = project.launch("copy", n, &format!("--allow out-of-bounds {ALL_REPORTS}"));
        assert!(output.status == 0 && output.stdout.starts_with("::notice "), "{output:?}");
        assert!(output.stdout.contains(annotation), "{output:?}");
        let xml = project.read("r.xml");
        let totals = Document::parse(&xml).unwrap();
        let totals = ["tests", "failures"].map(|key| totals.root_element().attribute(key).unwrap());
        assert_eq!(totals, ["1", "0"], "{xml}");
    }
}

#[test]
fn a_report_is_refused_before_the_run_if_it_would_replace_an_input() {
    let project = Project::new();
    project.write("k.cl", "\u{feff} #  include \"first.h\"\r\n");
    project.write("first.h", "#include <second.h>\n#include \"first.h\"\n");
    std::fs::create_dir(project.0.path().join("inc")).unwrap();
    project.write("inc/second.h", "");
    for (options, expected) in [
        ("--report junit=first.h", "would replace the input"),
        ("--trace inc/second.h --options=-Iinc", "would replace the input"),
        ("--report junit=r --report sarif=r", "are the same file"),
        ("--report html=r", "the formats are junit, sarif and github"),
        ("--report junit", "FORMAT=FILE"),
        ("--report junit=missing/r", "missing/r: No such file"),
    ] {
        project.run(&format!("run k.cl --global 1 {options}")).assert(2, expected);
    }
}
