//! Any file loads, links and launches, or is refused.
#![no_main]

use xesim::zebin::Module;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = Module::parse(bytes).map_err(|error| error.to_string()) else { return };
    for kernel in &module.kernels {
        std::hint::black_box(module.source_line(kernel.section, 64));
    }
    xesim_fuzz::launch(module, false, None);
});
