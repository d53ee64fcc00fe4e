//! `spec/` and the manual's rule table say what the code does. `XESIM_BLESS=1` rewrites them.

use std::collections::BTreeMap;
use std::{env, fs};

use serde::Serialize;
use serde_json::{Value, json};
use xesim::Arch;
use xesim::block::{Descriptor, Limits, Message, Payload, Rule};

fn assert_file(path: &str, expected: &str) {
    if env::var_os("XESIM_BLESS").is_some() {
        fs::write(path, expected).unwrap();
    }
    let actual = fs::read_to_string(path).unwrap();
    assert!(actual == expected, "{path} is stale: run `XESIM_BLESS=1 cargo test --test block`");
}

fn assert_json(path: &str, value: &impl Serialize) {
    assert_file(path, &(serde_json::to_string_pretty(value).unwrap() + "\n"));
}

#[test]
fn the_rule_table_is_current() {
    let rules: Vec<_> = Rule::ALL.iter().map(|rule| rule.describe()).collect();
    assert_json("spec/rules.json", &rules);
    assert_json("spec/chips.json", &BTreeMap::from(Arch::ALL.map(|arch| (arch, Limits::of(arch)))));
}

#[test]
fn the_manual_lists_every_rule() {
    const HEADER: &str = "| Rule | Field | What it asks | Evidence |\n|---|---|---|---|\n";
    let row = |rule: &Rule| {
        format!("| `{rule}` | `{}` | {} | {} |\n", rule.field(), rule.summary(), rule.evidence())
    };
    let page = fs::read_to_string("docs/rules.md").unwrap();
    let (before, rest) = page.split_once(HEADER).unwrap();
    let after: String =
        rest.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
    let rows: String = Rule::ALL.iter().map(row).collect();
    assert_file("docs/rules.md", &[before, HEADER, &rows, &after].concat());
}

/// Finds each field's bits by flipping one bit at a time, and seeing what decodes differently.
/// A flip after which `decode` gives nothing is of a bit that makes it a 2D block message.
fn probe(bits: usize, decode: impl Fn(Option<usize>) -> Option<Descriptor>) -> Value {
    let fields = |mut d: Descriptor| {
        // Offsets are named once, and absent members are told from zero.
        d.x -= i64::from(d.encoding.immediate_x);
        d.y -= i64::from(d.encoding.immediate_y);
        let mut fields: BTreeMap<String, Value> = serde_json::from_value(json!(d)).unwrap();
        fields.remove("encoding");
        fields.extend(serde_json::from_value::<BTreeMap<_, _>>(json!(d.encoding)).unwrap());
        fields
    };
    let start = fields(decode(None).unwrap());
    let mut owners: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for bit in 0..bits {
        let owner = match decode(Some(bit)).map(fields) {
            Some(now) => {
                now.into_iter().find(|(name, value)| start[name] != *value).map(|(name, _)| name)
            }
            None => Some("fixed".into()),
        };
        if let Some(owner) = owner {
            owners.entry(owner).or_default().push(bit);
        }
    }
    let ranges = |bits: &[usize]| {
        let runs = bits.chunk_by(|low, high| low + 1 == *high);
        runs.map(|run| format!("{}:{}", run[run.len() - 1], run[0])).collect::<Vec<_>>().join(" ")
    };
    owners.into_iter().map(|(name, bits)| (name, ranges(&bits))).collect()
}

#[test]
fn the_bit_layouts_are_current() {
    const SEND: u64 = 0x0230_0003;
    const SENDG: u64 = 0x8003;
    let flip = |bit: Option<usize>| bit.map_or(0, |bit| 1u64 << bit);
    let with_payload =
        |message: Option<Message>| Some(Descriptor::new(&message?, &Payload::default()));
    let payload = probe(256, |bit| {
        let dwords = std::array::from_fn(|index| {
            flip(bit.filter(|bit| bit / 32 == index).map(|bit| bit % 32)) as u32
        });
        Some(Descriptor::new(&Message::default(), &Payload::from_dwords(dwords)))
    });
    let layouts = json!({
        "payload": payload,
        "send_desc": probe(32, |bit| with_payload(Message::from_send((SEND ^ flip(bit)) as u32, 0, 3))),
        "send_exdesc": probe(32, |bit| with_payload(Message::from_send(SEND as u32, flip(bit) as u32, 0))),
        "sendg_desc": probe(64, |bit| with_payload(Message::from_sendg(SENDG ^ flip(bit), false, 0))),
        "byte_load_of_3_registers": { "send_desc": format!("{SEND:#x}"), "sendg_desc": format!("{SENDG:#x}") },
    });
    assert_json("spec/bits.json", &layouts);
}
