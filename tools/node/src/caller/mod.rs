//! The caller of an API function: its backtrace and its current test.

mod backtrace;
mod current_test;
mod modules;
mod python;
mod symbols;

pub use backtrace::Backtrace;
pub use current_test::get_current_test;
