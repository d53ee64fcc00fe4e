//! The stored trace fits the schema. `tests/trace` holds the writer to that trace, byte for byte.

use std::collections::BTreeSet;

use boon::{Compiler, Schemas};
use serde_json::{Value, json};

const SCHEMA: &str = include_str!("../../../spec/trace.schema.json");
const TRACE: &str = include_str!("../../../tests/trace/version-1.jsonl");

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn validator() -> impl Fn(&Value) -> Result<(), String> {
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    compiler.add_resource("trace.schema.json", parse(SCHEMA)).unwrap();
    let index = compiler.compile("trace.schema.json", &mut schemas).unwrap();
    move |line| schemas.validate(line, index).map_err(|error| format!("{error:#}"))
}

fn keys(object: &Value) -> BTreeSet<String> {
    object.as_object().into_iter().flat_map(|object| object.keys().cloned()).collect()
}

#[test]
fn every_line_of_the_stored_trace_is_valid() {
    let validate = validator();
    TRACE.lines().for_each(|line| assert_eq!(validate(&parse(line)), Ok(()), "{line}"));
}

#[test]
fn the_stored_trace_uses_every_field_of_every_line() {
    let schema = parse(SCHEMA);
    for kind in keys(&schema["oneOf"][1]["properties"]) {
        let used: BTreeSet<_> = TRACE.lines().flat_map(|line| keys(&parse(line)[&kind])).collect();
        assert_eq!(used, keys(&schema["$defs"][&kind]["properties"]), "{kind}");
    }
}

#[test]
fn malformed_lines_are_invalid() {
    let (validate, at) = (validator(), json!({"group": [0, 0, 0], "thread": 0, "step": 1}));
    for line in [
        json!({"xesim_trace": 1, "tool": "t", "source": {"kind": "native"}}),
        json!({"block": {"site": 0, "at": at, "payload": [1, 2, 3]}}),
        json!({"end": {"records": -1}}),
        json!({"ending": {"records": 1}}),
    ] {
        assert!(validate(&line).is_err(), "{line}");
    }
}
