//! 2D block messages: their bits, rules and engine, and `xesim check`.

mod bits;
mod command;
mod engine;
mod launches;
mod rules;
mod seed;
mod spec;
mod testing;
mod xetla;

use serde_json::Value;
use xesim::block::{Descriptor, ElementSize};

/// The lines of a file in `spec/vectors`.
fn vectors(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("spec/vectors/{name}.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A load that is legal on every chip, for tests to vary.
fn legal() -> Descriptor {
    Descriptor {
        element: ElementSize::D16,
        base: 0x1000_0000,
        width_bytes: 128,
        height: 64,
        pitch_bytes: 128,
        block_width: 16,
        block_height: 8,
        array_len: 1,
        ..Descriptor::default()
    }
}
