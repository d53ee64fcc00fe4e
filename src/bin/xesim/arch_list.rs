//! `--arch` with several chips.

use std::error::Error;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use xesim::Arch;
use xesim::zebin::{self, Module};

use crate::binary::Binary;
use crate::console;

const ALL: &str = "all";

/// Chips separated by commas, without repeats, or `all`.
#[derive(Clone)]
pub struct ArchList {
    pub archs: Vec<Arch>,
    pub is_all: bool,
}

impl ArchList {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case(ALL) {
            return Ok(Self { archs: Arch::SIMULATED.into(), is_all: true });
        }
        let mut archs = Vec::new();
        for name in text.split(',') {
            let arch = name.trim().parse().map_err(|_| {
                format!("{}; separate several with commas, or give all", Arch::NAME_ERROR)
            })?;
            archs.extend(Some(arch).filter(|arch| !archs.contains(arch)));
        }
        Ok(Self { archs, is_all: false })
    }
}

/// The whole list in [`Binary`]'s `--arch`, which itself keeps only the first chip. The command must
/// apply [`extend_argument`](Self::extend_argument), and have this before the `Binary`.
pub struct BinaryArchs(pub Option<ArchList>);

impl BinaryArchs {
    pub fn extend_argument(argument: Arg) -> Arg {
        argument
            .value_name("CHIP,...")
            .value_parser(|text: &str| ArchList::parse(text).map(|list| list.archs[0]))
    }

    /// Reads or compiles the file for each chip. `all` means those that a binary has code for.
    pub fn load_modules(&self, binary: &mut Binary) -> Result<Vec<Module>, Box<dyn Error>> {
        let Some(ArchList { archs, is_all }) = self.0.as_ref().filter(|list| list.archs.len() > 1)
        else {
            return Ok(vec![binary.module()?]);
        };
        let (bytes, mut modules) = (binary.read_file()?, Vec::new());
        for &arch in archs {
            binary.arch = Some(arch);
            let zebin = binary.build_zebin(bytes.clone())?;
            match Module::parse_for(&zebin, Some(arch)) {
                Err(zebin::Error::Choice { .. }) if *is_all => {
                    console::err(&format!(
                        "note: {arch} is skipped: the binary has no code for it\n"
                    ));
                }
                module => modules.push(module.map_err(|error| binary.blame(error))?),
            }
        }
        if modules.is_empty() {
            return Err(binary.blame("it has no code for a chip that xesim runs"));
        }
        Ok(modules)
    }
}

impl FromArgMatches for BinaryArchs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let text = matches.get_raw("arch").and_then(|mut values| values.next()?.to_str());
        Ok(Self(text.and_then(|text| ArchList::parse(text).ok())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|archs| *self = archs)
    }
}

impl Args for BinaryArchs {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
