//! The file: what version 1 says, and what becomes of damage.

use std::fs;
use std::io::Cursor;

use xesim::Severity;
use xesim::isa::{Precision, Type};
use xesim::trace::{Device, Dpas, DpasForm, Ending, Finding, Image, Place, Position};

use super::*;

/// Neither file may ever change: every release must open them.
const STORED: &str = include_str!("version-1.jsonl");
const STORED_COMPRESSED: &[u8] = include_bytes!("version-1.jsonl.zst");

fn stored_contents() -> (Header, Vec<Record>, Finding) {
    let device = Device { name: "no real device".into(), driver: "a test's".into() };
    let notes = [("seed".into(), "1".into())].into();
    let header = Header { source: Source::Emulation(device), tool: "xesim 0.1.0".into(), notes };
    let place = Place {
        code: Some("example".into()),
        offset: 0x130,
        instruction: Some("send.ugm".into()),
        file: Some("example.cl".into()),
        line: Some(6),
    };
    let row = Descriptor { block_height: 2, ..tile() };
    let mut store = run(Descriptor { op: Operation::Store, x: 24, ..row }, Arch::Bmg);
    (store.strays, store.memory.undefined) = (vec![-2], vec![0..1, 4..6]);
    let (a, c) = (Precision::S8, Type::D);
    let form = DpasForm { rows: 1, a, b: a, c, d: c, keeps_denormals: true, is_scaled: false };
    let [a, b, c, d] =
        [vec![2; 32], vec![3; 512], vec![0; 64], [192, 0, 0, 0].repeat(16)].map(Arc::from);
    let mut records = series([
        Body::Block(run(Descriptor { vnni: true, ..row }, Arch::Bmg)),
        Body::Block(store),
        Body::Block(run(Descriptor { op: Operation::Prefetch, y: -1, ..row }, Arch::Bmg)),
        Body::LeftOut("illegal".into()),
        Body::Dpas(Dpas { form, a, b, c, d }),
    ]);
    records[0].place = Some(place.clone().into());
    records[4].position = Position { group: [3, 2, 1], thread: 7, step: 4, dpas: 1 };
    let finding = Finding {
        kernel: "series".into(),
        rule: "pitch-alignment".into(),
        severity: Severity::Error,
        message: "an example".into(),
        count: 2,
        place: Some(place),
        group: Some([0, 0, 0]),
        thread: Some(0),
        help: vec!["none".into()],
    };
    (header, records, finding)
}

fn open(bytes: impl Into<Vec<u8>>) -> Result<Reader, xesim::trace::Error> {
    Reader::new("t", Cursor::new(bytes.into()))
}

#[test]
fn version_1_opens_plain_compressed_and_as_an_editor_saves_it() {
    let (header, records, finding) = stored_contents();
    let edited = STORED.replace('\n', "\r\n\r\n").replace("\":", "\": ");
    for bytes in [STORED.as_bytes(), STORED_COMPRESSED, edited.as_bytes(), STORED.trim().as_bytes()]
    {
        let mut reader = open(bytes).unwrap();
        assert_eq!(Vec::from_iter(reader.by_ref().map(Result::unwrap)), records);
        assert_eq!((reader.header(), reader.ending()), (&header, Ending::Whole));
        assert_eq!(reader.findings(), std::slice::from_ref(&finding));
    }
}

#[test]
fn the_writer_gives_the_stored_trace() {
    let (folder, (header, records, finding)) = (Folder::new(), stored_contents());
    for name in ["t.jsonl", "t.ZST"] {
        let mut writer = Writer::create(folder.path(name), &header).unwrap();
        records.iter().for_each(|record| writer.write(record).unwrap());
        writer.finding(finding.clone()).unwrap();
        writer.finish().unwrap();
    }
    assert_eq!(fs::read_to_string(folder.path("t.jsonl")).unwrap(), STORED);
    let compressed = fs::File::open(folder.path("t.ZST")).unwrap();
    assert_eq!(zstd::decode_all(compressed).unwrap(), STORED.as_bytes());
}

#[test]
fn a_trace_cut_anywhere_is_read_that_far_and_is_not_whole() {
    let (records, header_len) = (stored_contents().1, STORED.find('\n').unwrap());
    for len in header_len..STORED.trim_end().len() {
        let mut reader = open(&STORED[..len]).unwrap();
        let read = Vec::from_iter(reader.by_ref().map(Result::unwrap));
        let is_record = |line: &&str| {
            line.contains("\"at\":") && serde_json::from_str::<serde_json::Value>(line).is_ok()
        };
        assert_eq!(read, records[..STORED[..len].lines().filter(is_record).count()]);
        assert_eq!(reader.ending(), Ending::CutShort, "at {len}");
    }
    let mut opened = 0;
    for mut reader in (0..STORED_COMPRESSED.len()).flat_map(|len| open(&STORED_COMPRESSED[..len])) {
        assert!(records.starts_with(&Vec::from_iter(reader.by_ref().map(Result::unwrap))));
        assert_eq!(reader.ending(), Ending::CutShort);
        opened += 1;
    }
    assert!(opened > STORED_COMPRESSED.len() / 2);
}

#[test]
fn a_trace_that_is_not_whole_never_equals_itself() {
    let folder = Folder::new();
    for name in ["t.jsonl", "t.zst"] {
        let mut writer =
            Writer::create(folder.path(name), &Header::new(Source::Simulator)).unwrap();
        writer.write(&stored_contents().1[0]).unwrap();
        writer.flush().unwrap();
        drop(writer);
        folder.expect(&format!("diff {name} {name}"), 1, "1 of 1 messages agree; A is cut short");
    }
    let thinned: String =
        STORED.split_inclusive('\n').filter(|line| !line.contains("left_out")).collect();
    fs::write(folder.path("thin"), thinned).unwrap();
    folder.expect("diff thin thin", 1, "A is altered");
}

#[test]
fn damage_is_refused_with_its_line() {
    let long = format!("\"reason\":\"{}\"", "x".repeat(1 << 20));
    let deep = format!("\"reason\":{}", "[".repeat(500_000));
    for (old, new, cause) in [
        ("\"xesim_trace\":1", "\"xesim_trace\":2", "t:1: the trace has version 2"),
        ("\"xesim_trace\"", "\"other\"", "t:1: this is not the header of a trace"),
        ("{\"launch\"", "{\"lunch\"", "t:2: unknown variant `lunch`"),
        ("\"memory\":0", "\"memory\":99", "data 99 is not defined"),
        ("{\"data\":{\"id\":1", "{\"data\":{\"id\":2", "id 2 stands where 1 is due"),
        ("\"base64\":\"", "\"base64\":\"!", "base64"),
        ("\"end\":6", "\"end\":6000", "lie within their image"),
        ("{\"dpas\":{\"site\":4", "{\"dpas\":{\"site\":0", "another kind"),
        ("\"reason\":\"illegal\"", &long, "limit of 1 MiB"),
        ("\"reason\":\"illegal\"", &deep, "expected a string"),
        ("{\"finding\"", "{\"end\":{\"records\":5}}\n{\"finding\"", "more follows the end"),
    ] {
        assert!(STORED.contains(old), "{old}");
        let outcome = open(STORED.replacen(old, new, 1)).and_then(Result::<Vec<_>, _>::from_iter);
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(cause), "`{error}` lacks `{cause}`");
    }
    Folder::new().expect("diff @/trace/main.rs none", 2, "not the header of a trace");
}

#[test]
fn no_changed_character_makes_a_comparison_or_page_panic() {
    let mut compared = 0;
    for (at, _) in STORED.match_indices(|c: char| c.is_ascii_digit()) {
        for digits in ["", "9", "255", "4294967295"] {
            let text = [&STORED[..at], digits, &STORED[at + 1..]].concat();
            let Ok(changed) = open(text) else { continue };
            compared += usize::from(xesim::trace::page(changed, open(STORED).ok()).is_ok());
        }
    }
    assert!(compared > 100);
}

#[test]
fn repeated_data_is_stored_once_until_it_is_out_of_reach() {
    let (folder, model) = (Folder::new(), run(tile(), Arch::Bmg));
    let numbered = |number: u32| {
        let registers = Image::from(&number.to_le_bytes().repeat(512)[..]);
        Body::Block(Block { registers, memory: Image::default(), ..model.clone() })
    };
    // Each image weighs 2176, so 30,840 are in reach.
    let numbers = (0..30_000).chain([0, 1]).chain(30_000..31_000).chain([0, 29_999]);
    let records = series(numbers.map(numbered));
    let path = folder.write("t", &records);
    assert_eq!(fs::read_to_string(&path).unwrap().matches("{\"data\"").count(), 31_001);
    assert!(read(&path) == records);
}

#[test]
fn parts_join_as_further_launches_and_pass_on_being_cut_short() {
    let folder = Folder::new();
    for (second, ending) in
        [(STORED, Ending::Whole), (&STORED[..STORED.len() - 5], Ending::CutShort)]
    {
        let mut writer = Writer::create(folder.path("t"), &Header::new(Source::Simulator)).unwrap();
        [STORED, second].into_iter().for_each(|part| writer.append(open(part).unwrap()).unwrap());
        writer.finish().unwrap();
        let mut reader = Reader::open(folder.path("t")).unwrap();
        let launches = Vec::from_iter(reader.by_ref().map(|record| record.unwrap().launch.index));
        assert_eq!(launches, [[0; 5], [1; 5]].concat());
        assert_eq!((reader.findings().len(), reader.ending()), (2, ending));
    }
}
