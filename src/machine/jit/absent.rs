//! A host with no back end has no cache, and interprets everything.

use std::sync::Arc;

use super::frame::{Exit, Frame, Workspace};
use super::instrumentation::Instrumentation;
use super::profile::Profile;
use crate::host::Simd;
use crate::machine::analysis::Liveness;
use crate::machine::ir::Function;

#[derive(Default)]
pub struct SharedCode;

pub enum CodeCache {}

pub fn prepare_compiler(_: Simd) {}

impl CodeCache {
    pub fn new(_: &Function, _: Simd, _: Instrumentation, _: Arc<SharedCode>) -> Option<Self> {
        None
    }

    pub fn run(&self, _: Exit, _: &mut Frame, _: &mut Workspace) -> Exit {
        match *self {}
    }

    pub fn with_profile<T>(&self, _: Exit, _: impl FnOnce(Option<&mut Profile>) -> T) -> T {
        match *self {}
    }

    pub fn count_execution(&self, _: Exit) -> u32 {
        match *self {}
    }

    pub fn compile_if_hot(&self, _: Exit, _: &Function, _: &Liveness, _: u32) -> bool {
        match *self {}
    }
}
