//! Why bits are undefined, and the findings that name that.

use crate::machine::fault::Fault;
use crate::machine::memory::Buffer;
use crate::machine::site::Site;

/// An index into a group's [`Origins`].
pub type OriginId = u16;

/// The memory that belongs to one work-group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShadowSpace {
    Local,
    /// Of the thread with this number.
    Scratch(u32),
    Private,
}

impl ShadowSpace {
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local memory",
            Self::Scratch(_) | Self::Private => "private memory",
        }
    }
}

/// Why some bits are undefined.
#[derive(Clone, PartialEq, Eq)]
pub enum Origin {
    /// Nothing has written the register. An instruction may have read it since.
    Register(Option<Site>),
    /// A load read memory that nothing has written.
    Memory(Site, ShadowSpace),
    /// A load read bytes of a buffer that nothing has written.
    Unwritten(Site, Buffer),
    /// A load read a little past the end of a buffer.
    OverRead(Site, Buffer),
    /// A 2D load left the end of a register as it was.
    Padding(Site),
    /// In a replay, a load read bytes that another thread races to write.
    Race(Site),
}

/// What undefined data must not reach.
#[derive(Clone, Copy, strum::Display)]
pub enum Sink {
    #[strum(to_string = "an address")]
    Address,
    #[strum(to_string = "a 2D block descriptor")]
    Descriptor,
    #[strum(to_string = "a branch")]
    Branch,
    #[strum(to_string = "a store")]
    Store,
}

impl Origin {
    fn site(&self) -> Option<Site> {
        match self {
            Self::Register(site) => *site,
            Self::Memory(site, _)
            | Self::Unwritten(site, _)
            | Self::OverRead(site, _)
            | Self::Padding(site)
            | Self::Race(site) => Some(*site),
        }
    }

    pub fn rule(&self) -> &'static str {
        if matches!(self, Self::OverRead(..)) { "out-of-bounds" } else { "uninitialised" }
    }

    pub fn fault(&self, sink: Sink) -> Fault {
        let (what, origin, buffer) = match self {
            Self::Register(_) => (
                "an uninitialised value".into(),
                "it was read here from a register that nothing has written",
                None,
            ),
            Self::Race(_) => ("data from a racing load".into(), "it was loaded here", None),
            Self::Memory(_, memory) => {
                (format!("uninitialised {}", memory.name()), "it was loaded here", None)
            }
            Self::Unwritten(_, buffer) => (
                format!("data from an unwritten part of {}", buffer.name),
                "it was loaded here",
                Some(buffer.clone()),
            ),
            Self::Padding(_) => {
                ("register padding".into(), "this load leaves the padding undefined", None)
            }
            Self::OverRead(_, buffer) => (
                format!("data from past the end of {}", buffer.name),
                "it was loaded here",
                Some(buffer.clone()),
            ),
        };
        let other = self.site().map(|site| (site, origin.into()));
        let fault =
            Fault { buffer, other, ..Fault::error(self.rule(), format!("{what} reaches {sink}")) };
        match self {
            Self::Register(None) => fault.note("it comes from a register that nothing has written"),
            _ => fault,
        }
    }
}

/// The origins in one work-group, one for each instruction and kind.
#[derive(Default)]
pub struct Origins(Vec<Origin>);

impl Origins {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, origin: Origin) -> OriginId {
        let address = |origin: &Origin| origin.site().map(|site| site.address);
        let same =
            |known: &Origin| address(known) == address(&origin) && known.rule() == origin.rule();
        let index = self.0.iter().position(same).unwrap_or_else(|| {
            self.0.push(origin);
            self.0.len() - 1
        });
        OriginId::try_from(index + 1).unwrap_or(0)
    }

    /// Id 0 is a register that nothing has written or read.
    pub fn get(&self, id: OriginId) -> &Origin {
        usize::from(id).checked_sub(1).map_or(&Origin::Register(None), |index| &self.0[index])
    }
}
