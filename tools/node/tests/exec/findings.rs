//! Faulty programs, whose own exit status is 0.

use crate::exec;

#[test]
fn a_finding_names_the_kernel_the_line_and_the_buffer() {
    let ended = exec("python faults.py cl_mem 1000 1000");
    let message =
        "4-byte store at offset 4000 of cl_mem #2 (argument 0, out), which has 4000 bytes";
    let finding = ended.finding();
    assert_eq!(finding["message"], message);
    assert_eq!((&finding["kernel"], &finding["source"]["line"]), (&"mark".into(), &3.into()));
    assert!(ended.err.contains(message) && ended.err.contains("3 |     out[at] = 1;"), "{ended:?}");
    assert_eq!(ended.out, "");
}

#[test]
fn every_kind_of_memory_ends_where_the_program_asked() {
    // Sizes that fill their pages would let an overrun land in the next buffer.
    let cases = [
        ("bmg", "cl_mem 16384 16384", "cl_mem #2", 65536),
        ("pvc", "cl_mem 2097152 2097152 32", "cl_mem #2", 8 << 20),
        ("ptl", "cl_mem 16384 16384", "cl_mem #2", 65536),
        ("lnl", "cl_mem 1000 1000 8", "cl_mem #2", 4000),
        ("lnl", "cl_mem 1008 1008 8", "cl_mem #2", 4032),
        ("bmg", "svm", "SVM #1", 4000),
        ("bmg", "usm Device 524288", "device USM #2", 2 << 20),
        ("pvc", "usm Shared 1000", "shared USM #2", 4000),
        ("ptl", "usm Host 16384", "host USM #2", 65536),
        ("bmg", "local_memory", "local memory", 64),
    ];
    for (chip, fault, name, bytes) in cases {
        let ended = exec(&format!("--arch {chip} python faults.py {fault}"));
        let finding = ended.finding();
        assert_eq!(
            (&finding["rule"], &finding["buffer"]["bytes"]),
            (&"out-of-bounds".into(), &bytes.into())
        );
        assert!(finding["buffer"]["name"].as_str().unwrap().starts_with(name), "{finding}");
    }
}

#[test]
fn use_after_free() {
    let ended = exec("python faults.py use_after_free");
    assert_eq!(
        ended.finding()["message"],
        "store at offset 0 of device USM #2, which has been freed"
    );
}

#[test]
fn child_processes_report_once_even_if_their_output_is_hidden() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.jsonl");
    let twice = "for i in 1 2; do python faults.py pitch 72 2>/dev/null; done";
    let ended =
        crate::exec_with("python", &["--trace", trace.to_str().unwrap(), "sh", "-c", twice]);
    assert_eq!(
        (&ended.finding()["rule"], &ended.finding()["count"]),
        (&"pitch-alignment".into(), &6.into())
    );
    assert_eq!(ended.err.matches("error[pitch-alignment]").count(), 1);

    let records = xesim::trace::Reader::open(trace).unwrap();
    let launches: Vec<_> = records.map(|record| record.unwrap().launch.index).collect();
    assert_eq!(launches, [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_rule_can_be_waived() {
    exec("--allow pitch-alignment python faults.py pitch 72").assert_clean();
}

#[test]
fn what_is_not_modelled_loses_the_device() {
    let cases = [
        ("faults.py image", "mipmapped images"),
        ("kernel_driver.py command", "the batch buffer command 0x7b000005"),
        ("kernel_driver.py ioctl", "the DRM ioctl 0xc010647f"),
    ];
    for (program, what) in cases {
        let ended = exec(&format!("python {program}"));
        assert_eq!((ended.status, ended.out.as_str()), (2, "lost\n"), "{}", ended.err);
        assert!(ended.err.contains(&format!("xesim does not model {what}")), "{}", ended.err);
    }
}

#[test]
fn a_forked_child_leaves_its_parents_device_alone() {
    exec("python faults.py forked").assert_clean();
}

#[test]
fn a_program_gets_an_error_and_exits_after_a_lost_device() {
    for chip in ["bmg", "lnl"] {
        for scenario in ["upload_image", "release_after_loss", "level_zero_image"] {
            let ended = exec(&format!("--arch {chip} python faults.py {scenario}"));
            assert_eq!((ended.status, ended.out.as_str()), (2, "lost\n"), "{chip}: {}", ended.err);
        }
    }
}

#[test]
fn a_binary_for_a_compatible_chip_is_counted_and_bounded() {
    let zebin = tempfile::NamedTempFile::new().unwrap();
    let path = zebin.path().display();
    exec(&format!("--allow-no-kernels python faults.py save_binary {path}")).assert_clean();
    let ended = exec(&format!("--arch lnl python faults.py load_binary {path}"));
    assert_eq!(ended.finding()["buffer"]["bytes"], 4000);
    assert_eq!(ended.json["kernels"], serde_json::json!(["mark"]));
}

#[test]
fn an_unreadable_binary_is_reported() {
    let ended = exec("--allow-no-kernels python faults.py load_unreadable_binary");
    assert!(ended.status == 2 && ended.err.contains("has a SIMD size of 8"), "{ended:?}");
}
