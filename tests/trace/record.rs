//! What `--trace` records of a run.

use std::collections::BTreeSet;
use std::fs;

use xesim::trace::{Dpas, Ending};

use super::*;

/// Runs `waits` in 24 groups. Flag 24 is what the last of them waits for.
fn waits(folder: &Folder, last_flag: u8, options: &str) -> (i32, String) {
    fs::write(folder.path("flags.bin"), [&[0; 96][..], &[last_flag, 0, 0, 0]].concat()).unwrap();
    folder.xesim(&format!(
        "run @/trace/kernels/bin/waits.bmg.zebin --global 768 --local 32 \
         --arg zeros:u32:1024x16 --arg flags.bin --arg i32:40 {options}"
    ))
}

#[test]
fn groups_that_finish_last_first_are_traced_in_order_with_their_data() {
    let folder = Folder::new();
    for threads in [1, 2, 5] {
        assert_eq!(waits(&folder, 1, &format!("--threads {threads} --trace {threads}")).0, 0);
    }
    let [one, two, five] = ["1", "2", "5"].map(|name| fs::read(folder.path(name)).unwrap());
    assert!(one == two && one == five);

    let records = read(folder.path("5"));
    assert_eq!(records.len(), 24 * 2 * 80);
    for (record, index) in records.iter().zip(0u32..) {
        let (at, block, step) = (record.position, block(record).unwrap(), index % 80 + 1);
        assert_eq!(
            (at.group, at.thread, at.step),
            ([index / 160, 0, 0], index / 80 % 2, step.into())
        );
        assert_eq!(block.payload.dwords()[2..7], [63, 1023, 63, 0, index / 80 * 8]);
        let values = (step / 2).to_le_bytes().repeat(128);
        assert!(*block.memory.bytes == values && *block.registers.bytes == values);
        assert_eq!(record.place.as_ref().unwrap().line, Some(if step % 2 == 1 { 10 } else { 12 }));
    }
    assert_eq!(String::from_utf8(one).unwrap().matches("{\"data\"").count(), 41);
}

#[test]
fn a_run_that_hangs_leaves_its_records_and_finding_and_is_cut_short() {
    let folder = Folder::new();
    assert_eq!(waits(&folder, 0, "--trace t.zst").0, 1);
    let mut reader = Reader::open(folder.path("t.zst")).unwrap();
    assert_eq!(reader.by_ref().map(Result::unwrap).count(), 24 * 2 * 2);
    assert_eq!((reader.ending(), reader.findings().len()), (Ending::CutShort, 1));
}

#[test]
fn every_message_and_dpas_of_a_product_is_there_and_follows_from_its_inputs() {
    let folder = Folder::new();
    for options in ["--arch pvc", "--type int8", "--type tf32 --transpose-b", "--check all"] {
        let (_, report) =
            folder.xesim(&format!("gemm 37 140 50 --pad --json --trace t --trace-dpas {options}"));
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        let mut counts = [0; 4];
        for record in read(folder.path("t")) {
            match &record.body {
                Body::Block(block) => {
                    counts[block.message.op as usize] += 1;
                    assert_images_match(block, record.launch.arch);
                }
                Body::Dpas(dpas) => {
                    counts[3] += 1;
                    assert_eq!(
                        Dpas::simulate(dpas.form, &dpas.a, &dpas.b, &dpas.c).as_ref(),
                        Ok(dpas)
                    );
                }
                Body::LeftOut(_) => panic!("the simulator leaves nothing out"),
            }
        }
        let names = ["block_loads", "block_stores", "block_prefetches", "dpas"];
        assert_eq!(
            counts,
            names.map(|name| report["statistics"][name].as_u64().unwrap()),
            "{options}"
        );
    }
}

fn assert_images_match(block: &Block, arch: Arch) {
    let (d, mut memory) =
        (block.descriptor(), vec![0; block.buffer.as_ref().unwrap().bytes as usize]);
    let mut bytes = &block.memory.bytes[..];
    for span in block.spans(arch) {
        let row = bytes.split_off(..span.len).unwrap();
        memory[(span.address - d.base) as usize..][..span.len].copy_from_slice(row);
    }
    let (mut memory_after, mut registers_after) = (memory.clone(), block.registers.bytes.to_vec());
    match d.op {
        Operation::Store => reference::store(&d, arch, d.base, &mut memory_after, &registers_after),
        _ => reference::load(&d, arch, d.base, &memory, &mut registers_after),
    }
    assert!(
        bytes.is_empty() && memory_after == memory && registers_after == *block.registers.bytes,
        "{d}"
    );
}

#[test]
fn filters_keep_exactly_what_they_name() {
    let folder = Folder::new();
    let traced = |filters: &str| {
        folder.expect(format!("gemm 256 384 32 --trace t {filters}").trim(), 0, "");
        read(folder.path("t"))
    };
    let all = traced("");
    let those =
        |keep: &dyn Fn(&Record) -> bool| Vec::from_iter(all.iter().filter(|r| keep(r)).cloned());
    let place = |record: &Record| record.place.clone().unwrap();
    let (offset, line) = (place(&all[9]).offset, place(all.last().unwrap()).line);
    let sites = format!("--trace-site {offset:#X} --trace-site gemm.cl:{}", line.unwrap());
    assert!(traced(&sites) == those(&|r| place(r).offset == offset || place(r).line == line));
    let groups = |filters| BTreeSet::from_iter(traced(filters).iter().map(|r| r.position.group));
    assert_eq!(
        groups("--trace-group 1-2,1 --trace-group 0"),
        [[0, 0, 0], [1, 1, 0], [2, 1, 0]].into()
    );
    assert!(traced("--trace-group 2,*") == those(&|r| r.position.group[0] == 2));
    assert!(traced("--trace-kernel g*_*16") == all);
    for name in ["gemm", "*_f16", "gemm_bf16*6"] {
        folder.expect(&format!("gemm 32 32 32 --trace t --trace-kernel {name}"), 0, "no records");
    }
}

#[test]
fn findings_are_kept_and_bytes_past_a_buffer_are_undefined() {
    let folder = Folder::new();
    let run =
        "run @/run/kernels/bin/tile.bmg.zebin --global 16 --arg zeros:u32:6x16 --arg zeros:u32:16";
    folder.expect(&format!("{run} --arg i32:64 --trace t"), 1, "error[allocation]");
    let mut reader = Reader::open(folder.path("t")).unwrap();
    let records = Vec::from_iter(reader.by_ref().map(Result::unwrap));
    let load = block(&records[0]).unwrap();
    for image in [&load.memory, &load.registers] {
        assert_eq!((image.get(383), image.get(384), image.bytes.len()), (Some(0), None, 512));
    }
    assert_eq!(
        (reader.findings()[0].rule.as_str(), reader.ending()),
        ("allocation", Ending::Whole)
    );
}

#[test]
fn unusable_options_are_refused_with_the_cause() {
    for (options, cause) in [
        ("--trace nowhere/t", "nowhere/t: "),
        ("--trace-dpas", "--trace <FILE>"),
        ("--trace t --trace-group 3-1", "FIRST-LAST"),
        ("--trace t --trace-group 0,0,0,0", "three axes"),
        ("--trace t --trace-site gemm.cl", "FILE:LINE"),
    ] {
        Folder::new().expect(&format!("gemm 32 32 32 {options}"), 2, cause);
    }
}
