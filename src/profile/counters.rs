//! What the profiler counts.

use std::ops::AddAssign;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Error;

macro_rules! define_counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Counts for an instruction, a line, a buffer or a kernel.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];

        impl Counters {
            /// The value of `counter`.
            pub fn get(&self, counter: Counter) -> u64 {
                [$(self.$name),*][counter.0]
            }
        }

        impl AddAssign<&Self> for Counters {
            fn add_assign(&mut self, other: &Self) {
                $(self.$name = self.$name.saturating_add(other.$name);)*
            }
        }
    };
}

define_counters! {
    /// Instructions that hardware threads ran. The next seven counters divide them by pipe.
    instructions,
    /// Those of the float pipe.
    float_instructions,
    /// Those of the integer pipe.
    integer_instructions,
    /// Those of the `f64` pipe.
    long_instructions,
    /// `math` instructions.
    math_instructions,
    /// `dpas` instructions.
    dpas_instructions,
    /// Messages.
    send_instructions,
    /// Branches, `sync` and `nop`.
    control_instructions,
    /// The widths of the instructions that the execution mask applies to, control aside.
    lane_slots,
    /// The lanes of `lane_slots` that the execution mask enabled.
    active_lanes,
    /// Float additions and multiplications in enabled lanes: two for each multiply-add.
    float_operations,
    /// Operations of `dpas`: two for each multiply-add.
    dpas_operations,
    /// Those in a row, a column or a step of K that is all zeros.
    dpas_padding_operations,
    /// Bytes that loads requested from global memory, without arguments and private memory.
    global_bytes_read,
    /// Bytes that stores wrote there.
    global_bytes_written,
    /// Bytes that prefetches requested.
    global_bytes_prefetched,
    /// Bytes of 2D loads and stores that were outside their surface.
    clipped_bytes,
    /// The distinct 64-byte lines of each global load, summed.
    cache_lines_read,
    /// The same for stores.
    cache_lines_written,
    /// The lines of gathers and scatters beyond the most that their bytes would span if consecutive.
    excess_cache_lines,
    /// The lanes of global accesses whose run of consecutive bytes starts off a 4-byte boundary.
    misaligned_accesses,
    /// The lines of `cache_lines_written` that their store wrote only a part of.
    partial_line_stores,
    /// Distinct lines that were prefetched, and never loaded in the same launch.
    unused_prefetch_lines,
    /// Bytes read from and written to scratch and private memory.
    spill_bytes,
    /// Bytes loaded from local memory.
    local_bytes_read,
    /// Bytes stored to local memory.
    local_bytes_written,
    /// The cycles that messages to local memory take beyond their minimum, under the bank model.
    bank_conflicts,
    /// The lanes of atomics, in global or local memory.
    atomics,
    /// Barrier signals: one for each hardware thread that reaches a barrier.
    barriers,
}

impl Counters {
    /// The share of `lane_slots` that was active; 1 if there are none.
    pub fn get_lane_use(&self) -> f64 {
        if self.lane_slots == 0 { 1.0 } else { self.active_lanes as f64 / self.lane_slots as f64 }
    }

    /// The share of `dpas_operations` that is padding.
    pub fn get_padding_share(&self) -> f64 {
        self.dpas_padding_operations as f64 / self.dpas_operations.max(1) as f64
    }
}

/// One field of [`Counters`]. Parse it from its name, in which `-` may stand for `_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub struct Counter(usize);

impl Counter {
    /// Every counter, in the order of the fields.
    pub fn list_all() -> impl Iterator<Item = Self> {
        (0..NAMES.len()).map(Self)
    }

    /// Its key in JSON.
    pub fn get_name(self) -> &'static str {
        NAMES[self.0]
    }
}

impl From<Counter> for &'static str {
    fn from(counter: Counter) -> Self {
        counter.get_name()
    }
}

impl FromStr for Counter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().replace('-', "_");
        let index = NAMES.iter().position(|known| known.eq_ignore_ascii_case(&name));
        let create_error =
            || Error::UnknownName { noun: "counter", name: text.into(), choices: NAMES.into() };
        index.map(Self).ok_or_else(create_error)
    }
}

impl TryFrom<String> for Counter {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
