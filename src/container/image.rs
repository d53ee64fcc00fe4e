//! A device image: SPIR-V, a zebin, or ocloc's archive of both, possibly compressed with zstd.

use std::borrow::Cow;
use std::io::Read;

use object::read::elf::ElfFile64;
use object::{LittleEndian as Le, Object, ObjectSection};

use crate::zebin::{self, MAX_BINARY_BYTES, SPIRV_MAGIC};

const ZSTD_MAGIC: [u8; 4] = 0xfd2f_b528u32.to_le_bytes();
/// `ET_OPENCL_OBJECTS`, the ELF type of an archive's `generic_ir` member.
const ELF_TYPE_INTERMEDIATE: [u8; 2] = 0xff02u16.to_le_bytes();
/// `ET_OPENCL_EXECUTABLE`: the patch-token format, which only GPUs before Xe-HPC need.
const ELF_TYPE_PATCH_TOKENS: [u8; 2] = 0xff04u16.to_le_bytes();

/// One module of an image.
#[derive(Clone, Copy)]
pub(super) enum Member<'i> {
    Zebin(&'i [u8]),
    /// In an archive, it comes with the options that ocloc was given.
    Spirv {
        module: &'i [u8],
        options: Option<&'i [u8]>,
    },
}

pub(super) fn decompress(image: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let mut image = Cow::from(image);
    if image.starts_with(&ZSTD_MAGIC) {
        let mut bytes = Vec::new();
        zstd::Decoder::with_buffer(&*image)
            .and_then(|decoder| decoder.take(MAX_BINARY_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot decompress it: {error}"))?;
        image = bytes.into();
    }
    if image.len() > MAX_BINARY_BYTES { Err(zebin::Error::TooLarge.to_string()) } else { Ok(image) }
}

pub(super) fn split(image: &[u8]) -> Result<Vec<Member<'_>>, String> {
    let files = zebin::split_archive(image).map_err(|error| error.to_string())?;
    let is_archive = image.starts_with(&object::archive::MAGIC);
    let mut members = Vec::new();
    for file in files {
        let elf_type = file.get(16..).and_then(<[u8]>::first_chunk);
        match elf_type {
            _ if file.starts_with(&SPIRV_MAGIC) => {
                members.push(Member::Spirv { module: file, options: None });
            }
            Some(&ELF_TYPE_INTERMEDIATE) => members.extend(
                read_intermediate(file)
                    .map_err(|error| format!("malformed generic_ir: {error}"))?,
            ),
            Some(&ELF_TYPE_PATCH_TOKENS) if is_archive => {}
            _ => members.push(Member::Zebin(file)),
        }
    }
    Ok(members)
}

/// The SPIR-V in an archive's `generic_ir` member, unless that holds LLVM bitcode.
fn read_intermediate(bytes: &[u8]) -> object::Result<Option<Member<'_>>> {
    let file = ElfFile64::<Le>::parse(bytes)?;
    let read_section = |name| file.section_by_name(name).map(|section| section.data()).transpose();
    let options = read_section("BuildOptions")?.and_then(|text| text.split(|&b| b == 0).next());
    Ok(read_section("SPIRV Object")?.map(|module| Member::Spirv { module, options }))
}
