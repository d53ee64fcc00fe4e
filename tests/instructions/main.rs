//! Short programs in iga64's assembly, held to host arithmetic at each SIMD level.

mod assembly;
mod control;
mod float;
mod integer;
mod lanes;
mod limits;
mod math_macro;
mod messages;
mod observers;
mod operands;
mod program;
mod xe3p;
