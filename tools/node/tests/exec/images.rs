//! Images and samplers. The host program compares their results with NumPy and Intel's CPU runtime.

use crate::{ROOT, exec, exec_with};

#[test]
fn every_reported_format_is_read_and_written() {
    exec("python images.py formats").assert_clean();
}

#[test]
fn every_kind_of_image_is_loaded_stored_queried_copied_filled_and_mapped() {
    for chip in ["bmg", "lnl", "ptl"] {
        exec(&format!("--arch {chip} python images.py kinds,blocks")).assert_clean();
    }
}

#[test]
fn every_sampler_agrees_with_the_cpu_runtime() {
    let peers = format!("{ROOT}/tools/peers");
    exec_with("intel-cpu", &[&peers, "python", "python", "images.py", "samplers"]).assert_clean();
}

#[test]
fn level_zero_copies_images_on_both_engines_and_samples_them() {
    for chip in ["bmg", "ptl"] {
        exec(&format!("--arch {chip} --check all python images.py level_zero")).assert_clean();
    }
}

#[test]
fn bounds_definedness_and_races_apply_to_images() {
    exec("--check all python images.py faults 0").assert_clean();
    let ended = exec("--check all python images.py faults 1");
    let expected = [
        ("store", "store at texel (-1, 0) of image #1, which has 32x8 texels"),
        ("unwritten", "data from an unwritten part of image #1 reaches a store"),
        ("load", "load at texel (0, 8) of image #1, which has 32x8 texels"),
        ("race", "of image #1 races with another"),
    ];
    let findings = ended.json["findings"].as_array().unwrap();
    assert_eq!(findings.len(), expected.len(), "{}", ended.err);
    for (finding, (kernel, message)) in findings.iter().zip(expected) {
        assert_eq!(finding["kernel"], kernel);
        assert!(finding["message"].as_str().unwrap().contains(message), "{}", ended.err);
    }
}
