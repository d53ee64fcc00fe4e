//! Any trace reads and compares, or is refused. A second trace may follow a form feed.
#![no_main]

use std::io::Cursor;

use xesim::trace::{Reader, compare};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (first, second) = match bytes.windows(2).position(|pair| pair == b"\n\x0c") {
        Some(at) => (&bytes[..=at], &bytes[at + 2..]),
        None => (bytes, bytes),
    };
    let open = |bytes: &[u8]| Reader::new("input", Cursor::new(bytes.to_vec()));
    let comparison = open(first).and_then(|first| compare(first, open(second)?));
    std::hint::black_box(comparison.map_or_else(|error| error.to_string(), |c| c.to_string()));
});
