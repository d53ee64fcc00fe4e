//! The input of a translation.

use super::window::EntryAllocator;
use crate::machine::analysis::{AnalyzedFunction, Liveness};
use crate::machine::jit::instrumentation::Instrumentation;
use crate::machine::jit::profile::Profile;

/// What to translate, and what may be assumed of it.
pub struct Request<'a> {
    pub function: &'a AnalyzedFunction,
    pub liveness: &'a Liveness,
    pub entries: &'a EntryAllocator,
    pub profile: &'a Profile,
    /// The first instruction, and the most that the segment may have.
    pub start: usize,
    pub max_length: usize,
    pub version: usize,
    /// Whether to assume the profile's execution mask and address patterns.
    pub speculates: bool,
    pub lane_count: usize,
    pub instrumentation: Instrumentation,
}
