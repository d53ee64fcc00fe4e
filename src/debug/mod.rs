//! Explains wrong values: which store wrote one, where a NaN came from, and what a line computed.

mod argument_type;
mod expectation;
mod host_array;
mod matrix;
mod nan;
mod pattern;
mod print;
mod printout;
mod selection;
mod shown_record;
mod writers;

pub(crate) use argument_type::check_argument_types;
pub(crate) use expectation::ExpectationCheck;
pub use host_array::{Expected, HostArray, Tolerance};
pub use matrix::Matrix;
pub(crate) use nan::NanChecker;
pub(crate) use print::Printer;
pub use printout::{PrintOptions, PrintRecord, Printout};
pub use shown_record::{RecordFilter, ShownRecord, TypedMatrix, list_shown_records};
