//! The surface heap: a binding table, and the states of buffers, images and samplers.

use zerocopy::IntoBytes;

use super::argument::Window;
use crate::image::{Sampler, Surface};

pub(super) const STATE_BYTES: usize = 64;
/// The heap starts with the binding table: a state's offset for each index.
const TABLE_BYTES: usize = 256 * 4;
/// The offset that stands for scratch memory's state.
pub(super) const SCRATCH: u32 = TABLE_BYTES as u32;
/// The offset of the samplers' states, of 16 bytes each.
pub(super) const SAMPLER_TABLE: u32 = SCRATCH + STATE_BYTES as u32;

const BUFFER: u32 = 4;
const SCRATCH_SPACE: u32 = 6;
const NULL: u32 = 7;
const RAW_FORMAT: u32 = 0x1ff;

pub(super) struct Heap(pub Vec<u8>);

impl Heap {
    /// A heap with `sampler_count` sampler states.
    pub fn new(sampler_count: usize) -> Self {
        let mut heap = Self(vec![0; TABLE_BYTES]);
        heap.push(SCRATCH_SPACE, 0, 0);
        heap.0.resize(heap.0.len() + (16 * sampler_count).next_multiple_of(STATE_BYTES), 0);
        heap
    }

    /// Sets the state of the sampler at `index`, and gives its offset.
    pub fn set_sampler(&mut self, index: usize, sampler: &Sampler) -> u32 {
        let offset = SAMPLER_TABLE as usize + 16 * index;
        self.0[offset..][..16].copy_from_slice(sampler.encode().as_bytes());
        offset as u32
    }

    /// Adds a state for a bindless sampler argument, whose index may also be that of an inline one.
    pub fn add_sampler(&mut self, sampler: &Sampler) -> u32 {
        let offset = self.0.len();
        self.0.extend(sampler.encode().as_bytes());
        self.0.resize(offset + STATE_BYTES, 0);
        offset as u32
    }

    /// Adds a state for an image, and gives the state's offset.
    pub fn add_image(&mut self, image: &Surface) -> u32 {
        self.0.extend(image.encode().as_bytes());
        (self.0.len() - STATE_BYTES) as u32
    }

    /// Adds a state for the buffer from where `window` points, and gives the state's offset.
    pub fn add(&mut self, window: Window) -> u32 {
        // The driver rounds sizes up to whole dwords. The field holds one less, in 32 bits.
        match (window.len - window.offset).next_multiple_of(4).min(1 << 32) {
            0 => self.push(NULL, 0, 0),
            size => self.push(BUFFER, window.address(), (size - 1) as u32),
        }
    }

    /// Enters the offset of a `state` in the binding table.
    pub fn bind(&mut self, index: u8, state: u32) {
        self.0[4 * usize::from(index)..][..4].copy_from_slice(state.as_bytes());
    }

    fn push(&mut self, kind: u32, address: u64, last_byte: u32) -> u32 {
        let mut state = [0u32; STATE_BYTES / 4];
        state[0] = kind << 29 | RAW_FORMAT << 18;
        // A buffer's size is spread over the width, height and depth fields: 7, 14 and 11 bits.
        state[2] = last_byte & 0x7f | (last_byte >> 7 & 0x3fff) << 16;
        state[3] = last_byte >> 21 << 21;
        [state[8], state[9]] = [address as u32, (address >> 32) as u32];
        let offset = self.0.len() as u32;
        self.0.extend(state.as_bytes());
        offset
    }
}
