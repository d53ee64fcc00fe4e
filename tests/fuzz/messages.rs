//! Campaigns of random messages.

use serde_json::Value;
use xesim::Arch;
use xesim::block::{Operation, Rule, reference};
use xesim::trace::{Body, Ending, Reader};

use crate::{assert_refused, json, shell};

fn counts(summary: &Value) -> Vec<u64> {
    let tables = ["rules", "classes"].map(|key| summary[key].as_object().unwrap().values());
    tables.into_iter().flatten().map(|count| count.as_u64().unwrap()).collect()
}

#[test]
fn a_campaign_reaches_every_rule_and_class() {
    let (status, output, _) = shell("xesim fuzz --cases 100_000");
    let rules = Rule::ALL.len();
    let end = format!(
        "reached {rules} of {rules} rules and 280 of 280 shape classes\n0 of 100000 messages failed\n"
    );
    assert!(status == 0 && output.ends_with(&end), "{output}");
}

#[test]
fn a_chip_is_held_only_to_its_own_rules() {
    let rules = &json("xesim fuzz --arch pvc --cases 5000", 0)["rules"];
    assert!(rules["vnni-width"].as_u64().unwrap() > 0 && rules["immediate-erratum"].is_null());
}

#[test]
fn a_campaign_splits_into_jobs() {
    let run = |options: &str| counts(&json(&format!("xesim fuzz {options}"), 0));
    let whole = run("--seed 9 --cases 9000");
    let start = run("--seed 9 --cases 2501 --threads 1");
    let rest = run("--seed 9 --first 2501 --cases 6499 --threads 3 --simd portable");
    assert_eq!(whole, Vec::from_iter(start.iter().zip(rest).map(|(a, b)| a + b)));
    assert_ne!(whole, run("--seed 10 --cases 9000"));
}

#[test]
fn a_trace_holds_legal_messages_that_replay() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fuzz.jsonl");
    json(&format!("xesim fuzz --arch ptl --cases 500 --trace '{}'", path.display()), 0);
    let mut reader = Reader::open(&path).unwrap();
    for record in &mut reader {
        let Body::Block(block) = record.unwrap().body else { panic!("not a message") };
        let (d, buffer) = (block.descriptor(), block.buffer.as_ref().unwrap());
        assert!(d.faults(Arch::Ptl, Some(buffer.extent())).errors.is_empty(), "{d}");
        if d.op != Operation::Load {
            continue;
        }
        let (mut memory, mut rows) = (vec![0; buffer.bytes as usize], &block.memory.bytes[..]);
        for span in block.spans(Arch::Ptl) {
            let row = rows.split_off(..span.len).unwrap();
            memory[(span.address - d.base) as usize..][..span.len].copy_from_slice(row);
        }
        let mut registers = vec![0; block.registers.bytes.len()];
        reference::load(&d, Arch::Ptl, d.base, &memory, &mut registers);
        assert_eq!(registers, *block.registers.bytes, "{d}");
    }
    assert!(reader.records() > 250 && reader.ending() == Ending::Whole);
}

#[test]
fn mistakes_are_named() {
    assert_refused("xesim fuzz --cases 0", "a whole number from 1");
    assert_refused("xesim fuzz --first 0xffffffffffffffff", "pass 2^64");
    assert_refused("xesim fuzz --let n=1..4", "FILE");
    assert_refused("xesim fuzz --allow width-min", "FILE");
    assert_refused("xesim fuzz --trace no/such/folder/t.jsonl", "no/such/folder");
}
