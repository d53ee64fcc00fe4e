use std::fs;

use xesim::trace::{Body, Reader, Writer};

use crate::Bench;

#[test]
fn a_gemms_trace_comes_back_equal() {
    let bench = Bench::new();
    bench.xesim("gemm 40 72 48 --trace ours.jsonl --trace-dpas").expect(0, &[]);
    bench.on_cpu("replay ours.jsonl -o cpu.jsonl").expect(0, &["an emulation on"]);
    bench.simulated("bmg", "level-zero", "replay ours.jsonl -o gpu.jsonl.zst").expect(0, &[]);
    for theirs in ["cpu.jsonl", "gpu.jsonl.zst"] {
        let text = bench.xesim(&format!("diff ours.jsonl {theirs}")).expect(0, &["dpas"]);
        assert!(!text.contains("left out"), "{text}");
    }
}

#[test]
fn results_come_from_the_device_and_not_from_the_trace() {
    let bench = Bench::new();
    bench.xesim("gemm 40 72 48 --trace ours.jsonl --trace-dpas").expect(0, &[]);
    let ours = Reader::open(bench.path("ours.jsonl")).unwrap();
    let mut wiped = Writer::create(bench.path("wiped.jsonl"), ours.header()).unwrap();
    for mut record in ours.map(Result::unwrap) {
        let result = match &mut record.body {
            Body::Dpas(dpas) => &mut dpas.d,
            Body::Block(block) if block.message.op == Default::default() => {
                &mut block.registers.bytes
            }
            Body::Block(block) => &mut block.memory.bytes,
            Body::LeftOut(why) => panic!("{why}"),
        };
        *result = vec![0x55; result.len()].into();
        wiped.write(&record).unwrap();
    }
    wiped.finish().unwrap();
    bench.xesim("diff ours.jsonl wiped.jsonl").expect(1, &[]);
    bench.simulated("bmg", "opencl", "replay wiped.jsonl -o back.jsonl").expect(0, &[]);
    bench.xesim("diff ours.jsonl back.jsonl").expect(0, &[]);
}

#[test]
fn illegal_messages_are_sent_only_on_request() {
    let bench = Bench::new();
    bench.xesim("gemm 8 32 34 --trace ours.jsonl").expect(1, &["pitch-alignment"]);
    // `xesim exec` would exit 1 if an illegal message reached the device.
    let replay = "replay ours.jsonl -o back.jsonl";
    bench.simulated("bmg", "opencl", replay).expect(0, &["left out: it breaks the rule pitch"]);
    bench.xesim("diff ours.jsonl back.jsonl").expect(0, &["left out"]);

    let done = bench.simulated("bmg", "opencl", &format!("{replay} --illegal"));
    let text = done.expect(1, &["error[pitch-alignment]"]);
    assert!(!text.contains("left out") && !text.contains("[allocation]"), "{text}");
    assert!(!bench.xesim("diff ours.jsonl back.jsonl").expect(0, &[]).contains("left out"));
}

#[test]
fn a_trace_is_never_overwritten_and_stays_cut_short() {
    let bench = Bench::new();
    bench.xesim("gemm 32 32 32 --trace ours.jsonl").expect(0, &[]);
    let whole = fs::read(bench.path("ours.jsonl")).unwrap();
    bench.on_cpu("replay ours.jsonl -o ./ours.jsonl").expect(2, &["would replace the input"]);
    assert_eq!(fs::read(bench.path("ours.jsonl")).unwrap(), whole);

    fs::write(bench.path("half.jsonl"), &whole[..whole.len() / 2]).unwrap();
    bench.on_cpu("replay half.jsonl -o back.jsonl").expect(0, &["cut short"]);
    bench.xesim("diff back.jsonl back.jsonl").expect(1, &["cut short"]);
}
