//! Whether a device replays records with native instructions or with the emulation.

use xesim::Arch;

#[derive(Clone, Copy)]
pub enum Method {
    Native { chip: Arch, has_dpas: bool, sends_illegal: bool },
    Emulation,
}

impl Method {
    pub fn chip(self) -> Option<Arch> {
        match self {
            Self::Native { chip, .. } => Some(chip),
            Self::Emulation => None,
        }
    }
}
