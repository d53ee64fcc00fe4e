//! The profile of a whole run, and its file.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::advice::list_advice;
use super::{Counters, Error, KernelProfile};
use crate::host::output::replace_file;

/// The profiles of any number of kernels. It serialises to the `profile` of `--json`, and displays as text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The counts of all kernels.
    pub totals: Counters,
    /// One for each kernel and chip, in the order of their first launches.
    pub kernels: Vec<KernelProfile>,
}

impl Profile {
    /// Adds launches of one kernel.
    pub fn add_kernel(&mut self, added: KernelProfile) {
        self.totals += &added.totals;
        let is_same =
            |known: &KernelProfile| (&known.kernel, known.arch) == (&added.kernel, added.arch);
        let index = self.kernels.iter().position(is_same).unwrap_or(self.kernels.len());
        match self.kernels.get_mut(index) {
            Some(known) => known.merge(added),
            None => self.kernels.push(added),
        }
        self.kernels[index].advice = list_advice(&self.kernels[index]);
    }

    /// Adds the launches of `other`.
    pub fn merge(&mut self, other: Self) {
        other.kernels.into_iter().for_each(|kernel| self.add_kernel(kernel));
    }

    /// Reads what [`write`](Self::write) wrote, or any JSON object that has it as its `profile`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|cause| Error::File { path: path.into(), cause })?;
        let parse = || {
            let mut object: serde_json::Value = serde_json::from_reader(BufReader::new(file))?;
            let profile = object.get_mut("profile").map(serde_json::Value::take);
            serde_json::from_value(profile.unwrap_or(object))
        };
        parse().map_err(|cause| Error::Format { path: path.into(), cause })
    }

    /// Replaces a file with its JSON.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let written = replace_file(path, |file| writeln!(file, "{}", serde_json::to_string(self)?));
        written.map_err(|cause| Error::File { path: path.into(), cause })
    }
}
