//! Which records to keep.

use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Place;
use crate::kernel_name::matches_wildcard;
use crate::parse_number;

/// What to trace. A record must match one entry of each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    /// Whether to trace `dpas` as well as 2D messages.
    pub dpas: bool,
    /// Kernels' names, in which `*` stands for any text.
    pub kernels: Vec<String>,
    /// Work-groups.
    pub groups: Vec<Groups>,
    /// Instructions.
    pub sites: Vec<Sites>,
}

impl Filter {
    /// Whether it keeps anything of this kernel.
    pub fn keeps_kernel(&self, name: &str) -> bool {
        allows(&self.kernels, |pattern| matches_wildcard(pattern, name))
    }

    pub(super) fn keeps_group(&self, id: [u32; 3]) -> bool {
        allows(&self.groups, |groups| groups.0.iter().zip(id).all(|(axis, id)| axis.contains(&id)))
    }

    pub(super) fn keeps_site(&self, place: &Place) -> bool {
        allows(&self.sites, |sites| match sites {
            Sites::Offset(offset) => place.offset == *offset,
            Sites::Line { file, line } => {
                let in_file = |path: &String| Path::new(path).ends_with(file);
                place.line == Some(*line) && place.file.as_ref().is_some_and(in_file)
            }
        })
    }
}

fn allows<T>(list: &[T], matches: impl Fn(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

/// A box of work-groups, written `X[,Y[,Z]]`. An axis is `N`, `FIRST-LAST` or `*`; one that is left
/// out is 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups(pub [RangeInclusive<u32>; 3]);

impl FromStr for Groups {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut axes, number) = ([0..=0, 0..=0, 0..=0], |text| parse_number(text).ok());
        for (index, text) in text.split(',').map(str::trim).enumerate() {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let ends =
                if text == "*" { Some((0, u32::MAX)) } else { number(first).zip(number(last)) };
            *axes.get_mut(index).ok_or("a work-group has three axes at most")? = match ends {
                Some((first, last)) if first <= last => first..=last,
                _ => return Err(format!("`{text}` is not N, FIRST-LAST or *")),
            };
        }
        Ok(Self(axes))
    }
}

/// Instructions, written `OFFSET` or `FILE:LINE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sites {
    /// The one at this offset, as `xesim disasm` lists it.
    Offset(u64),
    /// Those compiled from a line.
    Line {
        /// The end of the file's path.
        file: String,
        /// The line's number.
        line: u32,
    },
}

impl FromStr for Sites {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sites = match text.rsplit_once(':') {
            Some((file, line)) => {
                parse_number(line).map(|line| Self::Line { file: file.into(), line })
            }
            None => parse_number(text).map(Self::Offset),
        };
        sites.map_err(|_| "give an instruction's offset, as in 0x1a0, or FILE:LINE")
    }
}
