//! Any message and payload is explained, and runs as the reference and the properties say.
#![no_main]

use xesim::block::{Descriptor, Message};
use xesim::fuzz::message::Case;
use xesim::host::Simd;
use xesim_fuzz::{Send, chip};
use zerocopy::FromBytes;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((send, _)) = Send::read_from_prefix(bytes) else { return };
    let message = Message::from_send(send.desc.get(), send.exdesc.get(), send.src1_len);
    let Some(message) = message else { return };
    let (d, arch) = (Descriptor::new(&message, &send.payload), chip(send.chip));
    for violation in d.violations(arch, Some(d.base..d.base.saturating_add(4096))) {
        std::hint::black_box((violation.to_string(), violation.help()));
    }
    let case = Case::around(d, arch, send.seed.get());
    for simd in Simd::available() {
        assert_eq!(case.judge(&case.run(simd), simd), Ok(()), "{case:?}");
    }
});
