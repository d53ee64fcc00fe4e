use std::fs;
use std::path::{Path, PathBuf};

use xesim::block::{ElementSize, Operation};
use xesim::trace::{Block, Body, Reader, Record, Source, Writer};

use crate::{Bench, RECORDER, ROOT};

fn recordings() -> PathBuf {
    Path::new(ROOT).join("tests/recordings")
}

/// Checks that a whole suite was sent and agrees, and gives what its file says made it.
fn whole_suite(bench: &Bench, text: &str) -> Source {
    let mut trace = Reader::open(bench.path("conform.jsonl.zst")).unwrap();
    assert!(!text.contains("left out"), "{text}");
    assert!(trace.by_ref().count() > 7000 && text.contains("a GEMM tile of int8"), "{text}");
    assert_order_of_risk(&bench.path("conform.jsonl.zst"));
    trace.header().source.clone()
}

/// Checks that power-of-two shapes come first, and that shapes which ESIMD refuses are only probed.
fn assert_order_of_risk(path: &Path) {
    let (mut has_other_shape, mut refused_count) = (false, 0);
    for Record { launch, body, .. } in Reader::open(path).unwrap().map(Result::unwrap) {
        let Body::Block(block) = body else { continue };
        let (d, is_probe) = (block.descriptor(), launch.kernel.starts_with("probe"));
        let is_power_of_two = d.block_width.is_power_of_two() && d.block_height.is_power_of_two();
        assert!(is_probe || !(is_power_of_two && has_other_shape), "{}: {d}", launch.kernel);
        has_other_shape |= !is_power_of_two;
        let is_refused = d.vnni && d.block_width > 16
            || d.transpose && d.element == ElementSize::D64 && d.block_width == 3;
        assert!(is_probe || !is_refused, "{}: {d}", launch.kernel);
        refused_count += u32::from(is_refused);
    }
    assert_ne!(refused_count, 0);
}

#[test]
fn a_chip_with_no_matrix_unit_is_sent_no_dpas() {
    // Intel's driver then compiles for graphics version 12.61.7, which is PVC-VG.
    let settings = ["NEOReadDebugKeys=1", "OverrideHwIpVersion=51331079"];
    let bench = Bench::new();
    bench.xesim("gemm 8 32 32 --arch pvc --trace ours.jsonl --trace-dpas").expect(0, &[]);
    let exec =
        [&["xesim", "exec", "--arch", "pvc", "--", "env"], &settings[..], &[RECORDER]].concat();
    let done = bench.command(&exec, "replay ours.jsonl -o back.jsonl");
    done.expect(0, &["left out: the device has no dpas"]);
    let bodies = Reader::open(bench.path("back.jsonl")).unwrap().map(|record| record.unwrap().body);
    let sent = Vec::from_iter(bodies.filter(|body| !matches!(body, Body::LeftOut(_))));
    assert!(!sent.is_empty() && sent.iter().all(|body| matches!(body, Body::Block(_))));
}

#[test]
fn the_emulation_agrees_on_a_cpu() {
    for chip in ["bmg", "pvc"] {
        let bench = Bench::new();
        let done = bench.on_cpu(&format!("conform --arch {chip}"));
        // The emulation adds a pair's products in the other order, and that is no disagreement.
        let text = done.expect(0, &["the emulation agrees", "2^30 + 1 - 2^30: 0 of 1 as modelled"]);
        assert!(matches!(whole_suite(&bench, &text), Source::Emulation(_)));
    }
}

fn through_driver(chip: &str, api: &str) -> String {
    let bench = Bench::new();
    let text = bench.simulated(chip, api, "conform").expect(0, &["no evidence about hardware"]);
    assert!(matches!(whole_suite(&bench, &text), Source::SimulatedDevice(_)));
    // The device is the model, so the probes must reach it unchanged: cr0's bit too.
    assert!(!text.contains("where the model has") && !text.contains("within the bound"), "{text}");
    text
}

#[test]
fn native_messages_agree_through_opencl() {
    through_driver("bmg", "opencl");
    assert!(through_driver("pvc", "opencl").contains("the undefined bytes are left alone"));
}

#[test]
fn native_messages_agree_through_level_zero() {
    through_driver("bmg", "level-zero");
    through_driver("ptl", "level-zero");
    through_driver("cri", "level-zero");
}

#[test]
fn the_engine_agrees_with_every_recording() {
    let (bench, mut judged) = (Bench::new(), 0);
    for path in fs::read_dir(recordings()).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_none_or(|ending| ending != "md") {
            bench.judge(&path).expect(0, &[]);
            judged += 1;
        }
    }
    assert_ne!(judged, 0);
}

fn flipped(bytes: &[u8], at: usize) -> Vec<u8> {
    (0..bytes.len()).map(|index| bytes[index] ^ if index == at { 0x40 } else { 0 }).collect()
}

#[test]
fn planted_errors_are_disagreements_unless_in_a_probe() {
    let trace = Reader::open(recordings().join("emulation-nvidia-h200.jsonl.zst")).unwrap();
    let header = trace.header().clone();
    let records: Vec<_> = trace.map(Result::unwrap).collect();
    let bench = Bench::new();
    let judge = |record: Record, is_whole: bool| {
        let mut writer = Writer::create(bench.path("planted.jsonl"), &header).unwrap();
        [&records[0], &record].into_iter().for_each(|record| writer.write(record).unwrap());
        if is_whole { writer.finish() } else { writer.flush() }.unwrap();
        bench.judge(&bench.path("planted.jsonl"))
    };
    let plant = |series: &str, op, change: fn(&mut Block)| {
        let planted = records[1..].iter().find_map(|record| match &record.body {
            Body::Block(block)
                if record.launch.kernel.contains(series) && block.message.op == op =>
            {
                let mut block = block.clone();
                change(&mut block);
                Some(record.with(Body::Block(block)))
            }
            _ => None,
        });
        judge(planted.unwrap(), true)
    };
    let in_registers = |b: &mut Block| b.registers.bytes = flipped(&b.registers.bytes, 2).into();
    let in_memory = |b: &mut Block| b.memory.bytes = flipped(&b.memory.bytes, 2).into();

    plant("every", Operation::Load, |_| {}).expect(0, &["2 of 2 messages"]);
    plant("every", Operation::Load, in_registers).expect(1, &["1 of 2 messages", "byte 2 ("]);
    plant("edges", Operation::Load, in_registers).expect(1, &["differs   registers"]);
    plant("every", Operation::Store, in_memory).expect(1, &["differs   memory"]);
    plant("every", Operation::Store, |b| b.strays.push(-4)).expect(1, &["outside the block"]);
    plant("probe", Operation::Load, in_registers).expect(0, &["0 of 1 as modelled"]);
    judge(records[1].clone(), false).expect(1, &["cut short"]);

    for series in ["integer dpas", "float dpas"] {
        let mut record = records.iter().find(|r| r.launch.kernel.contains(series)).unwrap().clone();
        let Body::Dpas(dpas) = &mut record.body else { panic!("{series} has a message") };
        dpas.d = flipped(&dpas.d, 7).into();
        judge(record, true).expect(1, &["0 of 1 dpas", "row 0, column 1"]);
    }
}

#[test]
fn a_device_that_is_not_there_is_named() {
    let bench = Bench::new();
    bench.on_cpu("conform --device voodoo").expect(2, &["no device is named like `voodoo`"]);
    assert!(!bench.path("conform.jsonl.zst").exists());
}
