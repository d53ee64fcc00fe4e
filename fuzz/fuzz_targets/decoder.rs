//! Any code decodes and lists, or is refused. The first byte is the chip.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [chip, code @ ..] = bytes else { return };
    for (offset, decoded) in xesim::isa::instructions(xesim_fuzz::chip(*chip), code) {
        std::hint::black_box(match decoded {
            Ok(each) => {
                format!("{0} {0:#} {1:?}", each.listing(offset), each.targets(offset).max())
            }
            Err(error) => error.to_string(),
        });
    }
});
