//! Local arguments with exact bounds. A launch adds a tag to the offset that it passes for each but
//! the first, and the tag stays in every address that derives from it. The compiler replaces the first
//! one's offset with a constant, so that one shares tag 0 with the kernel's own local variables.

use std::ops::Range;
use std::sync::Arc;

pub(super) const TAG_SHIFT: u32 = 20;
pub(super) const TAG_COUNT: usize = 16;
/// The bits of a local address that are below its tag.
pub(crate) const OFFSET_MASK: u64 = (1 << TAG_SHIFT) - 1;

/// The part of local memory that addresses with one tag may reach.
#[derive(Clone, Debug)]
pub struct LocalArgument {
    /// What findings call it.
    pub name: Arc<str>,
    /// Its offsets in local memory.
    pub extent: Range<usize>,
}

impl LocalArgument {
    /// By tag, the parts for a kernel's local `arguments`. There are none, and no offset has a tag,
    /// if there is only one argument or if there are more than tags.
    pub(crate) fn assign_tags(mut arguments: Vec<Self>) -> Vec<Self> {
        if !(2..=TAG_COUNT).contains(&arguments.len()) {
            return Vec::new();
        }
        let first = &mut arguments[0];
        if std::mem::take(&mut first.extent.start) != 0 {
            first.name = format!("the local variables and {}", first.name).into();
        }
        arguments
    }

    /// The argument `index`, called `name` if that is not empty.
    pub(crate) fn new(index: usize, name: &str, extent: Range<usize>) -> Self {
        let name = match name {
            "" => format!("local argument {index}"),
            name => format!("local argument {index} ({name})"),
        };
        Self { name: name.into(), extent }
    }

    /// What to pass for the argument at `offset` that has this `tag`.
    pub(crate) fn add_tag(offset: u32, tag: usize) -> u32 {
        offset | (tag as u32) << TAG_SHIFT
    }
}

/// The tag of a local `address`, which may be a little below its argument's offset.
#[inline(always)]
pub(super) fn get_tag(address: u64) -> usize {
    (address.wrapping_add(OFFSET_MASK / 2) >> TAG_SHIFT) as usize % TAG_COUNT
}
