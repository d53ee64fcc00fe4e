//! Which image holds each kernel and each exported function.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::image::Member;
use super::spirv::Interface;
use crate::{Arch, zebin};

/// A form in which a file holds a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Machine code for an architecture that xesim knows.
    Native(Arch),
    /// Machine code for another Intel GPU.
    Other,
    /// SPIR-V, which Intel's compiler can compile for any architecture.
    Spirv,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native(arch) => arch.fmt(f),
            Self::Other => f.write_str("other"),
            Self::Spirv => f.write_str("spirv"),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Location {
    pub image_index: usize,
    pub member_index: usize,
}

#[derive(Default)]
pub(super) struct Index {
    pub kernels: BTreeMap<String, BTreeMap<Target, Location>>,
    /// The index of the SPIR-V image that exports each symbol.
    pub exports: HashMap<String, usize>,
}

impl Index {
    pub fn insert(
        &mut self,
        member: Member,
        location: Location,
        is_ahead_of_time: bool,
    ) -> Result<(), String> {
        let (target, names) = match member {
            Member::Zebin(bytes) => {
                let (arch, names) =
                    zebin::list_kernels(bytes).map_err(|error| error.to_string())?;
                (arch.map_or(Target::Other, Target::Native), names)
            }
            Member::Spirv { module, .. } => {
                let interface = Interface::parse(module)?;
                for name in interface.exports.into_iter().filter(|_| !is_ahead_of_time) {
                    // DPC++ adds two bf16 libraries. These GPUs get the one with native conversions.
                    if interface.has_bf16_conversions || !self.exports.contains_key(&name) {
                        self.exports.insert(name, location.image_index);
                    }
                }
                (Target::Spirv, interface.kernels)
            }
        };
        for name in names {
            let targets = self.kernels.entry(name).or_default();
            // An archive's SPIR-V is already linked, so it takes precedence over a SPIR-V image.
            if is_ahead_of_time || !targets.contains_key(&target) {
                targets.insert(target, location);
            }
        }
        Ok(())
    }
}
