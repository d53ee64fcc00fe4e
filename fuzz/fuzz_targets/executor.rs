//! Any code runs, or is refused. The first two bytes pick the kernel whose code it replaces, and
//! whether every check is made.
#![no_main]

use xesim_fuzz::{KERNELS, launch};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [kernel, checks, code @ ..] = bytes else { return };
    let mut module = KERNELS[usize::from(*kernel) % KERNELS.len()].clone();
    let section = &mut module.sections[module.kernels[0].section];
    (section.bytes, section.size) = (code.into(), code.len() as u64);
    section.relocations.retain(|relocation| relocation.offset + 8 <= code.len() as _);
    launch(module, checks & 1 == 1, None);
});
