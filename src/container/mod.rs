//! Finds the kernels in a SYCL executable or shared library.
//!
//! ```no_run
//! use xesim::container::Container;
//! use xesim::runtime::Executable;
//!
//! let library = Container::open("libkernels.so")?;
//! for (name, targets) in library.list_kernels() {
//!     println!("{name}: {targets:?}");
//! }
//! let build = library.extract_zebin(Some("Scale<float>"), None, "")?;
//! let executable = Executable::load(&build.zebin)?;
//! let kernel = executable.kernel("Scale<float>")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod descriptor;
mod error;
mod host_binary;
mod image;
mod index;
mod spirv;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use descriptor::Descriptor;
pub use error::Error;
use host_binary::HostBinary;
pub use host_binary::is_host_binary;
use image::Member;
pub use index::Target;
use index::{Index, Location};
use spirv::Interface;

use crate::toolchain::{self, Build};
use crate::zebin::MAX_BINARY_BYTES;
use crate::{Arch, zebin};

/// The largest executable or shared library that is read, in bytes.
pub const MAX_HOST_BINARY_BYTES: u64 = 8 << 30;
/// The images may total this many times the file's size, or [`MAX_BINARY_BYTES`] if that is more.
const MAX_EXPANSION: usize = 256;

/// A SYCL executable or shared library, with an index of its kernels.
pub struct Container {
    binary: HostBinary,
    descriptors: Vec<Descriptor>,
    index: Index,
}

impl Container {
    /// Reads and indexes a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(read_file(path.as_ref())?)
    }

    /// Indexes a file's contents. This needs no compiler.
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Error> {
        let mut remaining_bytes = bytes.len().saturating_mul(MAX_EXPANSION).max(MAX_BINARY_BYTES);
        let binary = HostBinary::parse(bytes)?;
        let descriptors = Descriptor::find_all(&binary)?;
        let mut index = Index::default();
        for (image_index, descriptor) in descriptors.iter().enumerate() {
            let to_error = |cause| Error::Image { index: image_index, cause };
            let image = descriptor.read_image(&binary).map_err(to_error)?;
            remaining_bytes = remaining_bytes.checked_sub(image.len()).ok_or_else(|| {
                to_error(format!("the images exceed {MAX_EXPANSION} times the file's size"))
            })?;
            let members = image::split(&image).map_err(to_error)?;
            for (member_index, member) in members.into_iter().enumerate() {
                let location = Location { image_index, member_index };
                index.insert(member, location, descriptor.is_ahead_of_time).map_err(to_error)?;
            }
        }
        if index.kernels.is_empty() {
            return Err(Error::NoKernels);
        }
        Ok(Self { binary, descriptors, index })
    }

    /// Each kernel's symbol name and targets, in the order of the names.
    pub fn list_kernels(&self) -> impl ExactSizeIterator<Item = (&str, Vec<Target>)> {
        self.index.kernels.iter().map(|(name, all)| (name.as_str(), all.keys().copied().collect()))
    }

    /// Returns the zebin that holds `kernel`, which is named as for [`zebin::Module::kernel`].
    ///
    /// If there is no machine code for `arch`, the kernel's SPIR-V is compiled with the options that
    /// the file records, followed by `options`. With no `arch`, this takes the only architecture
    /// that the kernel has machine code for, or else bmg.
    pub fn extract_zebin(
        &self,
        kernel: Option<&str>,
        arch: Option<Arch>,
        options: &str,
    ) -> Result<Build, Error> {
        let names: Vec<_> = self.index.kernels.keys().map(String::as_str).collect();
        let targets = &self.index.kernels[names[zebin::select_kernel(&names, kernel)?]];
        let native: Vec<_> = (Arch::ALL.into_iter())
            .filter(|&arch| targets.contains_key(&Target::Native(arch)))
            .collect();
        let selected = arch.unwrap_or(if let [only] = native[..] { only } else { Arch::Bmg });
        let location = targets.get(&Target::Native(selected)).or(targets.get(&Target::Spirv));
        let Location { image_index, member_index } = *location.ok_or(match native[..] {
            [] => zebin::Error::OtherChip("another Intel GPU".into()),
            _ => zebin::Error::Choice { held: native, wanted: arch },
        })?;

        let descriptor = &self.descriptors[image_index];
        let to_error = |cause| Error::Image { index: image_index, cause };
        let image = descriptor.read_image(&self.binary).map_err(to_error)?;
        match image::split(&image).map_err(to_error)?[member_index] {
            Member::Zebin(_) if !options.is_empty() => Err(Error::AlreadyCompiled(selected)),
            Member::Zebin(zebin) => Ok(Build { zebin: zebin.into(), log: String::new() }),
            Member::Spirv { module, options: archive_options } => {
                let mut recorded = descriptor.get_options(&self.binary, selected)?;
                recorded.extend(archive_options.map(|text| String::from_utf8_lossy(text).into()));
                recorded.push(options.into());
                let modules = self.collect_dependencies(module, image_index)?;
                Ok(toolchain::build_spirv(&modules, selected, &recorded.join(" "))?)
            }
        }
    }

    /// `module`, from image `image_index`, and the images that define what it imports.
    fn collect_dependencies(
        &self,
        module: &[u8],
        image_index: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let (mut modules, mut visited) = (Vec::new(), HashSet::from([image_index]));
        let mut pending = vec![(image_index, module.to_vec())];
        while let Some((index, module)) = pending.pop() {
            let interface =
                Interface::parse(&module).map_err(|cause| Error::Image { index, cause })?;
            for &index in interface.imports.iter().filter_map(|name| self.index.exports.get(name)) {
                if visited.insert(index) {
                    let image = self.descriptors[index].read_image(&self.binary);
                    pending.push((
                        index,
                        image.map_err(|cause| Error::Image { index, cause })?.into(),
                    ));
                }
            }
            modules.push(module);
        }
        Ok(modules)
    }
}

/// Reads a file of kernels, and refuses one past the size limit for its kind.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    const ELF_HEADER_BYTES: u64 = 64;
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(ELF_HEADER_BYTES).read_to_end(&mut bytes)?;
    let (limit, too_large) = match is_host_binary(&bytes) {
        true => (MAX_HOST_BINARY_BYTES, Error::TooLarge),
        false => (MAX_BINARY_BYTES as u64, zebin::Error::TooLarge.into()),
    };
    let size = file.metadata()?.len();
    if size <= limit {
        bytes.try_reserve_exact(size as usize).map_err(io::Error::from)?;
        file.take(limit).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > limit { Err(too_large) } else { Ok(bytes) }
}
