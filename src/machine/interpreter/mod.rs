//! Runs a thread: the run loop, which also enters generated code, and the actions that both tiers
//! leave to it.

mod action;
mod atomic;
mod block;
mod branch;
mod context;
mod dpas;
mod image;
mod instrumented;
mod message;
mod observed;
mod run;
mod space;
mod tlb;
mod untyped;
mod usage;
mod vector;

pub use action::MAX_POLL_COUNT;
pub use context::{ExecutionContext, Suspension};
