//! How a call ends, and the text that says why.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use xesim::Arch;
use xesim::block::{Descriptor, Violation};

use crate::FlatDescriptor;

/// How a call ended. The values are the exit statuses of the `xesim` command.
pub type Status = i32;
/// The call did its job, and found no error.
pub const XESIM_OK: Status = 0;
/// The descriptor breaks a rule, or is not the expected one.
pub const XESIM_FAULTY: Status = 1;
/// An argument makes no sense.
pub const XESIM_UNUSABLE: Status = 2;

/// A failed check. It is put into words only when asked for, which keeps the check fast.
struct Illegal(FlatDescriptor, Arch, Option<Range<u64>>);

thread_local! {
    /// The latest failure, if that was a check's. Any other is in `WHY`.
    static ILLEGAL: Cell<Option<Illegal>> = const { Cell::new(None) };
    static WHY: Cell<Option<String>> = const { Cell::new(None) };
    static TEXT: RefCell<CString> = RefCell::default();
}

/// A failure that has been recorded for `xesim_last_error`.
pub(crate) struct Failed(Status);

impl Failed {
    #[inline(always)]
    pub(crate) fn illegal(d: &FlatDescriptor, arch: Arch, allocation: Option<Range<u64>>) -> Self {
        ILLEGAL.with(|last| last.set(Some(Illegal(*d, arch, allocation))));
        Self(XESIM_FAULTY)
    }

    pub(crate) fn faulty(why: String) -> Self {
        Self::new(XESIM_FAULTY, why)
    }

    #[cold]
    fn new(status: Status, why: String) -> Self {
        ILLEGAL.set(None);
        // A thread that is ending has nowhere to keep the reason.
        let _ = WHY.try_with(|last| last.set(Some(why)));
        Self(status)
    }
}

impl<E: Display> From<E> for Failed {
    #[cold]
    fn from(why: E) -> Self {
        Self::new(XESIM_UNUSABLE, why.to_string())
    }
}

/// Runs the body of an exported function, and stops any panic.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failed>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    match outcome.unwrap_or_else(|_| Err("xesim has a bug: see standard error".into())) {
        Ok(()) => XESIM_OK,
        Err(Failed(status)) => status,
    }
}

/// A broken rule, with its notes and help.
pub fn explain(violation: &Violation) -> String {
    let Violation { severity, rule, .. } = violation;
    let notes = violation.notes().into_iter().map(|note| format!("\n  = note: {note}"));
    let help = violation.help().into_iter().map(|help| format!("\n  = help: {help}"));
    format!("{severity}[{rule}]: {violation}{}", notes.chain(help).collect::<String>())
}

impl Illegal {
    fn explain(self) -> Result<String, Failed> {
        let Self(flat, arch, allocation) = self;
        let descriptor = Descriptor::try_from(&flat)?;
        let mut lines = vec![format!("illegal on {arch}: {descriptor}")];
        lines.extend(descriptor.violations(arch, allocation).iter().map(explain));
        Ok(lines.join("\n"))
    }
}

/// Why this thread's latest failed call failed: each broken rule with its cure, each field that
/// differs, or the unusable argument. Never NULL. The text lasts until the thread asks again.
#[unsafe(no_mangle)]
pub extern "C" fn xesim_last_error() -> *const c_char {
    let mut pointer = c"".as_ptr();
    guard(|| {
        let illegal = ILLEGAL.take().map(Illegal::explain).transpose()?;
        let fresh = illegal.or(WHY.try_with(Cell::take)?).map(CString::new).transpose()?;
        pointer = TEXT.try_with(|text| {
            if let Some(fresh) = fresh {
                text.replace(fresh);
            }
            text.borrow().as_ptr()
        })?;
        Ok(())
    });
    pointer
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard(|| panic!("planted")), XESIM_UNUSABLE);
        // SAFETY: the text is terminated, and lasts until the next call.
        let text = unsafe { CStr::from_ptr(xesim_last_error()) };
        assert_eq!(text, c"xesim has a bug: see standard error");
    }
}
