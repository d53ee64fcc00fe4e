//! Analyses of a function. Each gives a side table, and changes nothing in the IR.

mod byte_set;
mod def_use;
mod liveness;
mod loops;
mod needs;
mod provenance;
mod read_modify_write;
mod spin_wait;
mod sub_group_block;
mod table_offset;
mod unused;

pub use byte_set::RegisterByteSet;
pub use def_use::{AnalyzedFunction, is_input_byte_used};
pub use liveness::Liveness;
pub use needs::{OpUse, ResultUse};
pub use provenance::TermSetId;
