//! The host's floating-point control register.
//!
//! Threads of a program built by Intel's C++ compiler start with flush-to-zero on, which would
//! change the guest's results.

use std::arch::asm;
use std::marker::PhantomData;

/// While it lives, this thread rounds to nearest and keeps denormals.
pub struct DefaultFloatControl {
    saved: u64,
    this_thread: PhantomData<*const ()>,
}

impl DefaultFloatControl {
    /// Sets the default, until the value is dropped.
    pub fn enter() -> Self {
        Self { saved: swap(DEFAULT), this_thread: PhantomData }
    }
}

impl Drop for DefaultFloatControl {
    fn drop(&mut self) {
        swap(self.saved);
    }
}

const DEFAULT: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

fn swap(new: u64) -> u64 {
    let mut old = DEFAULT;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this sets either the environment that Rust assumes or the one that it found.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        asm!("mrs {}, fpcr", "msr fpcr, {}", inout(reg) old, in(reg) new, options(nostack));
    }
    old
}
