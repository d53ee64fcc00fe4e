//! Any batch buffer reads as commands, or is refused. The first byte is the chip.
#![no_main]

use xesim_node::command::{MAX_BYTES, length, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [chip, batch @ ..] = bytes else { return };
    let (arch, mut batch) = (xesim_fuzz::chip(*chip), batch);
    while let Ok(command) = read(arch, batch) {
        let len = length(u32::from_le_bytes(*batch.first_chunk().unwrap()));
        assert!((4..=MAX_BYTES).contains(&len));
        // A command does not depend on what follows it.
        assert_eq!(read(arch, batch.split_off(..len).unwrap()), Ok(command));
    }
});
