//! `xesim check`, as a user runs it.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::vectors;

const FAULTS: &str = "spec/vectors/field-faults.jsonl";
const LINE: &str = r#"{"id": "a", "arch": "bmg", "op": "load", "elem_bytes": 2, "base": "0x10000000", "width_bytes": 264, "height": 64, "pitch_bytes": 264, "block_width": 16, "block_height": 8}"#;

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Run {
    fn records(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
    command.arg("check").args(args.split(' ')).env("NO_COLOR", "1");
    command
}

fn check(args: &str, input: impl AsRef<[u8]>) -> Run {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_ref()).unwrap();
    stdin.rewind().unwrap();
    let output = command(args).stdin(stdin).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

#[test]
fn every_field_case_gets_its_verdict_and_fields() {
    let run = check(&format!("{FAULTS} --json"), "");
    let (cases, records) = (vectors("field-faults"), run.records());
    assert_eq!((run.status, &*run.err, cases.len(), records.len()), (1, "", 51, 51));
    for (case, record) in cases.iter().zip(records) {
        for key in ["id", "verdict", "broken"] {
            assert_eq!(record[key], case[key], "{}", case["id"]);
        }
    }
}

#[test]
fn a_finding_points_at_its_field() {
    let run = check("-", format!("\n{LINE}\n"));
    assert_eq!(run.status, 1);
    insta::assert_snapshot!(run.out);
}

#[test]
fn flags_are_explained_with_a_picture() {
    let flags = "--arch PVC --elem-bytes 2 --width 0x48 --height 3 --pitch 72 -x 32 -y -1 --block-width 6 --block-height 2 --array-len 2";
    let run = check(flags, "");
    assert_eq!(run.status, 0);
    insta::assert_snapshot!(run.out);
}

#[test]
fn pasted_dwords_are_explained() {
    let run = check("--arch bmg --desc 0x02200283 10000000 0 80 3f 7f 0 0 30f", "");
    assert_eq!(run.status, 1);
    insta::assert_snapshot!(run.out);

    let gdb = "0x7ffe10 <d>:\t0x10000000\t0x0\t0x80\t0x3f\n0x7ffe20 <d+16>:\t0x7f\t0x0\t0x0\t0x30f";
    let xetla = "$1={0x10000000,0,0x80,0x3F,0x7F,0,0,0x30F,1,2,3,4,5,6,7,8}";
    for dump in [gdb, xetla] {
        let output = command("--arch bmg --desc 02200283").arg(dump).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), run.out, "{dump}");
    }
}

#[test]
fn no_negative_size_or_address_is_legal() {
    let flags = "--elem-bytes=2 --base=0 --width=64 --height=8 --pitch=64 --block-width=16 \
                 --block-height=8 --array-len=1 --allocation-bytes=512";
    assert_eq!(check(flags, "").status, 0);
    for flag in flags.split(' ') {
        let negative = format!("{}=-64", flag.split_once('=').unwrap().0);
        let others = flags.split(' ').filter(|other| *other != flag && !other.contains("alloc"));
        let line = others.chain([&*negative]).collect::<Vec<_>>().join(" ");
        assert_ne!(check(&line, "").status, 0, "{line}");
    }
    assert_eq!(check("--elem-bytes 2 ffffffc0 ffffffff 7f 3f 7f 0 0 70f", "").status, 1);
}

#[test]
fn a_rule_can_be_waived_and_the_chip_replaced() {
    assert_eq!(check("- --allow pitch-alignment", LINE).status, 0);
    assert_eq!(check("- --allow width-min", LINE).status, 1);
    let run = check("- --arch pvc --json", LINE);
    let record = &run.records()[0];
    assert_eq!(
        (run.status, &record["broken"], &record["findings"][0]["severity"]),
        (0, &json!([]), &json!("warning"))
    );
    assert_eq!(check("--rules --json", "").records().len(), xesim::block::Rule::ALL.len());
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let expected = check("- --json", LINE).out;
    let variants = [
        format!("\u{feff}\r\n  {LINE} \r\n\r\n"),
        LINE.to_uppercase().replace("\"A\"", "\"a\""),
        LINE.replace("264", "\"0x108\""),
        LINE.replace("264", "\" 264\""),
        LINE.replace("264", "264.0"),
        LINE.replace("\"0x10000000\"", "268435456"),
        LINE.replace(
            '}',
            r#", "vnni": "False", "transpose": 0, "allocation_bytes": null, "x": "0xFFFFFFFC"}"#,
        ),
        LINE.replace(r#""arch": "bmg", "#, ""),
    ];
    for variant in variants {
        let run = check("- --json", &variant);
        assert_eq!((&run.out, &*run.err), (&expected, ""), "{variant}");
    }
    let misspelt = check("-", LINE.replace('}', r#", "tranpose": true}"#));
    assert!(misspelt.err.contains(r#"ignored the unknown field "tranpose""#));
}

#[test]
fn a_malformed_line_is_named_and_the_rest_are_checked() {
    let cases = [
        (LINE[..40].into(), "not one whole JSON object"),
        (format!("{LINE} {LINE}"), "trailing characters"),
        (format!("[{LINE}]"), "one JSON object on each line"),
        (LINE.replace("\"0x10000000\"", "0x10000000"), "a hex number needs quotes"),
        (LINE.replace(r#""height": 64, "#, ""), "missing `height`"),
        (LINE.replace(" 64", " \"tall\""), "`height` is \"tall\", but must be a whole number"),
        (LINE.replace(" 64", " 64.5"), "`height` is 64.5"),
        (LINE.replace(" 64", " 1e30"), "`height` is 1e+30"),
        (LINE.replace(r#""0x10000000""#, "-64"), "`base` is -64, but must be from 0"),
        (LINE.replace("0x1", "-0x1"), "must be from 0 to 2^64 - 1"),
        (LINE.replace("16,", "-16,"), "`block_width` is -16"),
        (LINE.replace("2,", "3,"), "`elem_bytes` is 3, but must be 1, 2, 4 or 8"),
        (LINE.replace("bmg", "dg2"), "`arch` is \"dg2\", but must be pvc, bmg"),
        (LINE.replace("load", "copy"), "load, store or prefetch"),
        (LINE.replace('}', r#", "Height": 1}"#), "`height` is given twice"),
    ];
    for (line, cause) in cases {
        let run = check("- --json", format!("{LINE}\n{line}\n{LINE}"));
        assert_eq!((run.status, run.records().len()), (2, 2), "{line}");
        assert!(
            run.err.starts_with("error: <stdin>, line 2: ") && run.err.contains(cause),
            "{}",
            run.err
        );
    }
}

#[test]
fn unusable_input_is_named() {
    let (long, junk) = (vec![b' '; 2 << 20], "junk\n".repeat(1000));
    let cases: [(&str, &[u8], &str); _] = [
        ("no-such.jsonl", b"", "cannot read no-such.jsonl"),
        ("spec", b"", "cannot read spec"),
        ("-", b"\n", "holds no descriptor"),
        ("-", b"\xff\xfe{\0", "line 1: not UTF-8"),
        ("-", &long, "longer than 1 MiB"),
        ("-", junk.as_bytes(), "after 20 malformed lines"),
        ("- --allow pitch", b"", "no rule is named `pitch`"),
        (
            "--elem-bytes 2 --width 64",
            b"",
            "missing --height, --pitch-bytes, --block-width, --block-height",
        ),
        ("0 0 7f 3f 7f 0 0 70f", b"", "give --elem-bytes, or --desc"),
        ("--elem-bytes 2 0 0 7f 3f 7f 0 0", b"", "8 dwords, or XeTLA's 16"),
        ("--elem-bytes 2 0 0 7g 3f 7f 0 0 70f", b"", "32-bit hex numbers"),
        ("--desc 0x08200580 0 0 7f 3f 7f 0 0 70f", b"", "the descriptor of a 2D block message"),
    ];
    for (args, input, cause) in cases {
        let run = check(args, input);
        assert!(run.status == 2 && run.err.contains(cause), "{args}: {}", run.err);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command(FAULTS).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(1), &b""[..]));
}
