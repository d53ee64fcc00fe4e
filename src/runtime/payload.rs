//! What a thread starts with: cross-thread data, and its local ids.

use zerocopy::IntoBytes;

use super::argument::{Bindings, Bound, Window};
use super::grid::{Part, Shape};
use super::space::Slot;
use super::{Error, implicit, surface, texture};
use crate::arch::REGISTER_BYTES;
use crate::machine::{Allocation, LocalIds};
use crate::zebin::Kernel;
use crate::zebin::info::PayloadArgument;

/// Zeros after the indirect data, since prologues load whole registers, several at a time.
const OVER_READ_BYTES: usize = 512;

fn cross_thread_bytes(kernel: &Kernel) -> usize {
    let ends = kernel.info.payload_arguments.iter().map(|field| field.place().end);
    ends.max().unwrap_or(0).next_multiple_of(32)
}

/// The cross-thread bytes that are not inline, which the local ids follow in memory.
pub(super) fn indirect_bytes(kernel: &Kernel) -> usize {
    let inline = kernel.info.execution_env.inline_data_payload_size;
    cross_thread_bytes(kernel).saturating_sub(inline.into())
}

fn get_sampler_index(field: &PayloadArgument) -> usize {
    field.sampler_index.and_then(|index| index.try_into().ok()).unwrap_or(0)
}

/// The inputs of one dispatch's payload.
pub(super) struct Inputs<'a> {
    pub kernel: &'a Kernel,
    pub bindings: &'a Bindings<'a>,
    /// The module's own allocations.
    pub image: &'a [Allocation<'a>],
    pub shape: Shape,
    pub part: Part,
    /// The version of the implicit-argument structure, if the kernel needs one.
    pub implicit: Option<u32>,
}

/// One dispatch's payload.
pub(super) struct Payload {
    /// The implicit arguments, the cross-thread data that is not inline, and any local ids.
    pub indirect: Vec<u8>,
    pub inline: Option<Vec<u8>>,
    pub surfaces: surface::Heap,
    /// The local ids, if the hardware generates them and so the prologue's start is skipped.
    pub generated_ids: Option<LocalIds>,
}

impl Inputs<'_> {
    pub fn payload(&self) -> Result<Payload, Error> {
        let info = &self.kernel.info;
        let mut surfaces = surface::Heap::new(self.count_samplers());
        for declared in &info.inline_samplers {
            surfaces.set_sampler(
                declared.sampler_index.into(),
                &texture::convert_inline_sampler(declared),
            );
        }
        let mut data = vec![0; cross_thread_bytes(self.kernel)];
        for field in &info.payload_arguments {
            // A value fills as much of its field as it can, as a 3-axis size does a 1-axis field.
            let value = self.value(field, &mut surfaces)?;
            data[field.place()].iter_mut().zip(value).for_each(|(place, byte)| *place = byte);
        }
        for entry in &info.binding_table_indices {
            let state = self.add_state(Some(entry.arg_index), &mut surfaces);
            surfaces.bind(entry.bti_value, state);
        }
        let inline = match usize::from(info.execution_env.inline_data_payload_size) {
            0 => None,
            size @ (32 | 64) => {
                data.resize(data.len().max(size), 0);
                Some(data.drain(..size).collect())
            }
            size => return Err(self.unmodelled(&format!("{size} bytes of inline data"))),
        };

        let ids = self.local_ids()?;
        let skippable = info.execution_env.offset_to_skip_per_thread_data_load != 0;
        let generated_ids = (skippable && self.kernel.simd > 1).then_some(ids);
        if generated_ids.is_none() {
            let channels = ids.channels.iter().filter(|&&on| on).count();
            data.extend(self.id_table(&ids, channels, REGISTER_BYTES));
        }
        data.resize(data.len().next_multiple_of(REGISTER_BYTES) + OVER_READ_BYTES, 0);

        let indirect = match self.implicit {
            None => data,
            Some(version) => {
                let encode = |table| {
                    implicit::encode(version, self.kernel.simd, &self.shape, &self.part, table)
                };
                let table = Slot::IndirectData.address() + (encode(0).len() + data.len()) as u64;
                [encode(table), data, self.id_table(&ids, 3, 1), vec![0; OVER_READ_BYTES]].concat()
            }
        };
        Ok(Payload { indirect, inline, surfaces, generated_ids })
    }

    fn unmodelled(&self, what: &str) -> Error {
        Error::Feature(format!("kernel `{}` needs {what}", self.kernel.name))
    }

    fn value(
        &self,
        field: &PayloadArgument,
        surfaces: &mut surface::Heap,
    ) -> Result<Vec<u8>, Error> {
        let absent = Bound::default();
        let argument = field.parameter().map_or(&absent, |index| &self.bindings.arguments[index]);
        let number = |value: u64| value.to_le_bytes().into();
        let bindless = field.addrmode == "bindless";
        let sampler_index = get_sampler_index(field);
        let mut segment = |slot: Slot| {
            let allocation = self.image.iter().find(|each| each.address == slot.address());
            let len = allocation.map_or(0, |allocation| allocation.bytes.len() as u64);
            let window = Window { base: slot.address(), len, offset: 0 };
            if let Some(index) = field.bti_value.and_then(|index| index.try_into().ok()) {
                let state = surfaces.add(window);
                surfaces.bind(index, state);
            }
            number(if bindless { surfaces.add(window).into() } else { window.base })
        };
        Ok(match field.arg_type.as_str() {
            "const_base" => segment(Slot::Constants),
            "global_base" => segment(Slot::Globals),
            "inline_sampler" => {
                number(u64::from(surface::SAMPLER_TABLE) + 16 * sampler_index as u64)
            }
            "arg_bypointer"
                if let Some(sampler) =
                    argument.sampler.filter(|_| field.addrspace == "sampler") =>
            {
                number(u64::from(match bindless {
                    true => surfaces.add_sampler(&sampler),
                    false => surfaces.set_sampler(sampler_index, &sampler),
                }))
            }
            "arg_bypointer" if bindless => {
                number(self.add_state(field.parameter(), surfaces).into())
            }
            _ if let Some(value) =
                argument.image.and_then(|it| texture::describe_image(&it, field)) =>
            {
                number(value)
            }
            _ if let Some(value) =
                argument.sampler.and_then(|it| texture::describe_sampler(&it, field)) =>
            {
                number(value)
            }
            "arg_bypointer" | "buffer_address" => argument.bytes.clone(),
            "arg_byvalue" => {
                argument.bytes.get(field.piece_offset().unwrap_or(0)..).unwrap_or_default().into()
            }
            "buffer_offset" => number(argument.window.offset),
            "buffer_size" => number(argument.window.len - argument.window.offset),
            "work_dimensions" => number(self.shape.dimensions.into()),
            "global_id_offset" => self.shape.offset.as_bytes().into(),
            "global_size" => self.shape.global.as_bytes().into(),
            "group_count" => self.shape.groups().as_bytes().into(),
            "enqueued_local_size" => self.shape.local.as_bytes().into(),
            "local_size" => self.part.local.as_bytes().into(),
            "private_base_stateless" => number(Slot::Private.address()),
            "printf_buffer" => number(Slot::Printf.address()),
            "assert_buffer" => number(Slot::Assert.address()),
            "sync_buffer" => number(Slot::Sync.address()),
            "implicit_arg_buffer" | "indirect_data_pointer" => number(Slot::IndirectData.address()),
            "scratch_pointer" => number(surface::SCRATCH.into()),
            other => return Err(self.unmodelled(&format!("the implicit argument `{other}`"))),
        })
    }

    fn count_samplers(&self) -> usize {
        let info = &self.kernel.info;
        let fields = info.payload_arguments.iter().filter(|field| field.addrspace == "sampler");
        let inline = info.inline_samplers.iter().map(|sampler| sampler.sampler_index.into());
        fields.map(get_sampler_index).chain(inline).max().map_or(0, |index| index + 1)
    }

    /// Adds the surface state of a buffer or an image, and gives its offset.
    fn add_state(&self, parameter: Option<usize>, surfaces: &mut surface::Heap) -> u32 {
        match parameter.and_then(|index| self.bindings.arguments.get(index)?.image) {
            Some(image) => surfaces.add_image(&image),
            None => surfaces.add(self.surface_of(parameter)),
        }
    }

    /// What an argument's surface covers: its whole buffer, if the kernel adds the offset itself.
    fn surface_of(&self, parameter: Option<usize>) -> Window {
        let argument = parameter.and_then(|index| self.bindings.arguments.get(index));
        let window = argument.map_or(Window::default(), |argument| argument.window);
        let mut fields = self.kernel.info.payload_arguments.iter();
        let adds = fields.any(|f| f.arg_type == "buffer_offset" && f.parameter() == parameter);
        if adds { Window { offset: 0, ..window } } else { window }
    }

    fn local_ids(&self) -> Result<LocalIds, Error> {
        let info = &self.kernel.info;
        let mut channels = 0;
        for field in &info.per_thread_payload_arguments {
            channels = match field.arg_type.as_str() {
                "local_id" => usize::from(field.size) / REGISTER_BYTES,
                "packed_local_ids" => 3,
                other => return Err(self.unmodelled(&format!("the per-thread argument `{other}`"))),
            };
        }
        // The binary lists the axes that it cares about, fastest first, and pads with zeros.
        let listed = info.execution_env.work_group_walk_order_dimensions;
        let mut walk_order = [0, 1, 2];
        walk_order.sort_by_key(|axis| listed.iter().position(|each| each == axis).unwrap_or(3));
        let channels = [0, 1, 2].map(|axis| axis < channels);
        Ok(LocalIds { size: self.part.local, walk_order, channels })
    }

    /// Each thread's ids in turn, with each axis padded to a multiple of `alignment` bytes.
    /// A SIMD 1 thread's axes are packed, and padded together.
    fn id_table(&self, ids: &LocalIds, channels: usize, alignment: usize) -> Vec<u8> {
        let simd = self.kernel.simd;
        let mut table = Vec::new();
        for thread in 0..ids.size.iter().product::<u32>().div_ceil(simd) {
            for (axis, lanes) in ids.of_thread(thread, simd).iter().enumerate().take(channels) {
                table.extend(lanes[..simd as usize].as_bytes());
                if simd > 1 || axis == 2 {
                    table.resize(table.len().next_multiple_of(alignment), 0);
                }
            }
        }
        table
    }
}
