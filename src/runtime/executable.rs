//! A loaded and linked binary.

use super::{Error, image};
use crate::{machine, report, zebin};

/// A binary that is loaded and linked. Its program-scope variables persist across launches.
pub struct Executable {
    pub(super) module: zebin::Module,
    pub(super) image: image::Image,
    pub(super) program: machine::Program,
    pub(super) sources: report::Sources,
}

impl Executable {
    /// Loads a zebin.
    pub fn load(zebin: &[u8]) -> Result<Self, Error> {
        Self::new(zebin::Module::parse(zebin)?)
    }

    /// Loads a parsed zebin.
    pub fn new(module: zebin::Module) -> Result<Self, Error> {
        let (program, sources) = Default::default();
        Ok(Self { image: image::Image::link(&module)?, module, program, sources })
    }

    /// Sets where findings get their source lines, besides the paths that the compiler recorded.
    pub fn with_sources(self, sources: report::Sources) -> Self {
        Self { sources, ..self }
    }

    /// Where findings get their source lines.
    pub fn sources(&self) -> &report::Sources {
        &self.sources
    }

    /// The binary's chip, kernels and sections.
    pub fn module(&self) -> &zebin::Module {
        &self.module
    }
}
