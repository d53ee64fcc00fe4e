//! Engines: each queue has a thread that executes its batches.

mod context;
mod queue;
mod registers;
mod state;
mod streamer;
mod submitter;

pub use context::EngineContext;
pub use queue::Queue;
pub use streamer::Batch;
