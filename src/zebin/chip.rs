//! The chip that a binary is for, from its compatibility notes.

use std::collections::HashMap;

use object::LittleEndian as Le;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;

use super::Error;
use crate::Arch;

const PRODUCT_FAMILY: u32 = 1;
const CORE_FAMILY: u32 = 2;
const PRODUCT_CONFIG: u32 = 6;
const IMPLICIT_ARGUMENTS_VERSION: u32 = 8;

/// The notes whose value is one word, by type.
pub(super) struct Notes(HashMap<u32, u32>);

impl Notes {
    pub fn parse(section: &[u8]) -> Result<Self, Error> {
        // Notes are packed to 4 bytes, though nGEN's section header claims more.
        let mut notes = NoteIterator::<FileHeader64<Le>>::new(Le, 4, section)?;
        let mut words = HashMap::new();
        while let Some(note) = notes.next()? {
            if let Ok(word) = note.desc().try_into() {
                words.insert(note.n_type(Le).0, u32::from_le_bytes(word));
            }
        }
        Ok(Self(words))
    }

    /// The chip. nGEN names only a family of cores, and then `wanted` picks among its members.
    pub fn arch(&self, wanted: Option<Arch>) -> Result<Arch, Error> {
        let note = |kind| self.0.get(&kind).copied().filter(|&word| word != 0);
        let family = |core| match core {
            0x0c05 => " (Xe-HP)",
            0x0c07 => " (Xe-HPG: Alchemist, Meteor Lake or Arrow Lake)",
            0x0012 => " (Xe-LP)",
            _ => "",
        };
        let other =
            |what: String| Err(Error::OtherChip(what + note(CORE_FAMILY).map_or("", family)));
        // Every Xe3 part runs the code of the others.
        let select_member = |family| wanted.filter(|arch| arch.get_representative() == family);
        if let Some(config) = note(PRODUCT_CONFIG) {
            return match (config >> 22, config >> 14 & 0xff) {
                (12, 60 | 61) => Ok(Arch::Pvc),
                (20, 4) => Ok(Arch::Lnl),
                (20, _) => Ok(Arch::Bmg),
                (30, _) if let Some(xe3) = select_member(Arch::Ptl) => Ok(xe3),
                (30, 3) => Ok(Arch::Wcl),
                (30, 4) => Ok(Arch::NvlS),
                (30, 5) => Ok(Arch::NvlU),
                (30, _) => Ok(Arch::Ptl),
                (35, 10) => Ok(Arch::NvlP),
                (35, _) => Ok(Arch::Cri),
                (major, minor) => other(format!("graphics version {major}.{minor}")),
            };
        }
        match (note(PRODUCT_FAMILY), note(CORE_FAMILY)) {
            (Some(1271), _) | (_, Some(0x0c08)) => Ok(Arch::Pvc),
            (Some(1275 | 1276), _) => Ok(Arch::Lnl),
            (None, Some(0x0c09)) if wanted == Some(Arch::Lnl) => Ok(Arch::Lnl),
            (Some(1274), _) | (_, Some(0x0c09)) => Ok(Arch::Bmg),
            (Some(1300), _) | (_, Some(0x1e00)) => {
                Ok(select_member(Arch::Ptl).unwrap_or(Arch::Ptl))
            }
            (Some(1360), _) => Ok(Arch::NvlP),
            (None, Some(0x2300)) if wanted == Some(Arch::NvlP) => Ok(Arch::NvlP),
            (Some(1380), _) | (_, Some(0x2300)) => Ok(Arch::Cri),
            (_, Some(core)) => other(format!("core family {core:#x}")),
            (Some(product), None) => other(format!("product family {product}")),
            (None, None) => Err(Error::Malformed("its notes name no chip".into())),
        }
    }

    pub fn implicit_arguments_version(&self) -> u32 {
        self.0.get(&IMPLICIT_ARGUMENTS_VERSION).copied().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A note as nGEN writes it: the core family alone.
    fn ngen(core: u32) -> Notes {
        let header = [8u32, 4, 2].map(u32::to_le_bytes).concat();
        Notes::parse(&[&header, &b"IntelGT\0"[..], &core.to_le_bytes()].concat()).unwrap()
    }

    #[test]
    fn a_core_family_alone_names_the_chip() {
        assert_eq!(ngen(0xc08).arch(None), Ok(Arch::Pvc));
        assert_eq!(ngen(0xc09).arch(None), Ok(Arch::Bmg));
        assert_eq!(ngen(0xc09).arch(Some(Arch::Lnl)), Ok(Arch::Lnl));
        assert_eq!(ngen(0x1e00).arch(Some(Arch::Lnl)), Ok(Arch::Ptl));
        assert!(ngen(0xc07).arch(None).unwrap_err().to_string().contains("Alchemist"));
    }
}
