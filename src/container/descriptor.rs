//! The record of a device image that DPC++ links into the host's data, and that its runtime calls
//! `sycl_device_binary_struct`.
//!
//! | Offset | Field |
//! |---|---|
//! | 0 | `u16` version, `u8` offload kind (4 for SYCL), `u8` format, padding |
//! | 8, 16, 24 | C strings: the target, the compile options, the link options |
//! | 32 | Before version 3, the start and end of a manifest, which move the rest by 16 |
//! | 32, 48, 64 | The start and end of the image, of its entries, and of its property sets |
//!
//! The records are found by their contents. Symbols may be stripped, builds rename the images'
//! section, and the `.tgtimg` table has neither the options nor a compressed image's size.

use std::borrow::Cow;
use std::ops::Range;

use super::host_binary::HostBinary;
use super::{Error, image};
use crate::Arch;

const OFFLOAD_KIND_SYCL: u8 = 4;
const LATEST_VERSION: u8 = 3;
const MAX_NAME_LENGTH: usize = 64;
const MAX_OPTIONS_LENGTH: usize = 1 << 16;
/// A property set is a name and the range of its properties.
const PROPERTY_SET_BYTES: usize = 24;
/// A property is a name, a pointer, a type, and the value of a 32-bit property.
const PROPERTY_BYTES: usize = 32;

pub(super) struct Descriptor {
    address: u64,
    /// The offset of the pointer to the image's start.
    image_offset: u64,
    pub is_ahead_of_time: bool,
}

impl Descriptor {
    /// The descriptors of the images for Intel GPUs. Those for CPUs and other vendors are skipped.
    pub fn find_all(binary: &HostBinary) -> Result<Vec<Self>, Error> {
        let mut descriptors = Vec::new();
        binary.iter_words().try_for_each(|(address, word)| {
            let [version @ 1..=u8::MAX, 0, OFFLOAD_KIND_SYCL, _, 0, 0, 0, 0] = word.to_le_bytes()
            else {
                return Ok(());
            };
            let is_ahead_of_time = match binary.read_string(address, 8, MAX_NAME_LENGTH) {
                Some(b"spir64") => false,
                Some(b"spir64_gen") => true,
                _ => return Ok(()),
            };
            if version > LATEST_VERSION {
                let cause = format!(
                    "its descriptor has version {version}; xesim reads 1 to {LATEST_VERSION}"
                );
                return Err(Error::Image { index: descriptors.len(), cause });
            }
            let image_offset = if version < 3 { 48 } else { 32 };
            descriptors.push(Self { address, image_offset, is_ahead_of_time });
            Ok(())
        })?;
        Ok(descriptors)
    }

    /// The image, decompressed.
    pub fn read_image<'b>(&self, binary: &'b HostBinary) -> Result<Cow<'b, [u8]>, String> {
        let addresses = binary.read_pointer_pair(self.address, self.image_offset);
        let bytes = addresses.and_then(|addresses| binary.read_range(addresses));
        image::decompress(bytes.ok_or("its address range is outside the file")?)
    }

    /// The options with which the SYCL runtime would have the driver compile the image's SPIR-V.
    pub fn get_options(&self, binary: &HostBinary, arch: Arch) -> Result<Vec<String>, Error> {
        self.read_options(binary, arch).ok_or_else(|| {
            let address = self.address;
            Error::Malformed(format!("the options of the image at {address:#x} are out of range"))
        })
    }

    fn read_options(&self, binary: &HostBinary, arch: Arch) -> Option<Vec<String>> {
        let mut options = Vec::new();
        for offset in [16, 24] {
            let text = binary.read_string(self.address, offset, MAX_OPTIONS_LENGTH)?;
            let text = String::from_utf8_lossy(text);
            let words = text.split(' ').filter_map(|word| translate_option(word, arch));
            options.extend(words.map(String::from));
        }
        let properties = self.read_misc_properties(binary)?;
        let get = |name: &str| {
            properties.iter().find_map(|&(key, value)| (key == name.as_bytes()).then_some(value))
        };
        let is_esimd = get("isEsimdImage").is_some_and(|value| value != 0);
        let implied = [
            is_esimd.then_some("-vc-codegen -disable-finalizer-msg"),
            match get("sycl-grf-size") {
                Some(256) if is_esimd => Some("-doubleGRF"),
                Some(256) => Some("-ze-opt-large-register-file"),
                Some(0) => Some("-ze-intel-enable-auto-large-GRF-mode"),
                _ => None,
            },
            (get("optLevel") == Some(0) && !is_esimd).then_some("-cl-opt-disable"),
        ];
        options.extend(implied.into_iter().flatten().map(String::from));
        Some(options)
    }

    /// The name and 32-bit value of each property in the set "SYCL/misc properties".
    fn read_misc_properties<'b>(&self, binary: &'b HostBinary) -> Option<Vec<(&'b [u8], u32)>> {
        let read_array = |address, offset, stride| {
            let addresses: Range<u64> = binary.read_pointer_pair(address, offset)?;
            let is_valid = addresses.is_empty() || binary.read_range(addresses.clone()).is_some();
            is_valid.then(|| addresses.step_by(stride))
        };
        let read_name = |address| binary.read_string(address, 0, MAX_NAME_LENGTH);
        let mut sets = read_array(self.address, self.image_offset + 32, PROPERTY_SET_BYTES)?;
        let Some(set) = sets.find(|&set| read_name(set) == Some(b"SYCL/misc properties")) else {
            return Some(Vec::new());
        };
        let properties = read_array(set, 8, PROPERTY_BYTES)?.filter_map(|property| {
            Some((read_name(property)?, binary.read_word(property, 24)? as u32))
        });
        Some(properties.collect())
    }
}

/// Resolves the options that are meant for the SYCL runtime, and which the driver does not know.
fn translate_option(option: &str, arch: Arch) -> Option<&str> {
    match option.strip_prefix("-ftarget-register-alloc-mode=") {
        Some(mode) => mode.strip_prefix("pvc:").filter(|_| arch == Arch::Pvc),
        None => Some(option).filter(|&option| option != "-ftarget-compile-fast"),
    }
}
