//! A kernel that Intel's driver has loaded, recognised by its code.

use std::ops::Range;
use std::sync::Arc;

use super::{LaunchArgument, Place};
use crate::host::{SharedBytes, SharedBytesMut};
use crate::machine::{Dispatch, LocalArgument, Memory, OFFSET_MASK, Outcome};
use crate::zebin::{Kernel, Module, ParameterKind, Section};

/// The symbol that the driver patches with the size of the implicit arguments, which precede the
/// cross-thread data.
const CROSS_THREAD_OFFSET: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";

/// One of a module's kernels, at a guest address.
pub struct Resident {
    module: Arc<Module>,
    index: usize,
    start: u64,
    /// The offset of the cross-thread data in the indirect data.
    cross_thread_offset: usize,
}

impl Resident {
    /// What places call the text that a program gave the driver to compile, which has no file.
    pub const SOURCE: &str = "<source>";

    /// The module's kernels that `code`, at the entry point `entry`, may be.
    pub fn find(module: &Arc<Module>, entry: u64, code: &[u8]) -> impl Iterator<Item = Self> {
        module.kernels.iter().enumerate().filter_map(move |(index, kernel)| {
            // A walker holds its entry point in units of 64 bytes, which nGEN's prologue does not fill.
            let prologue =
                usize::from(kernel.info.execution_env.offset_to_skip_per_thread_data_load & !63);
            let section = &module.sections[kernel.section];
            let skipped = [0, prologue].into_iter().find(|&offset| holds(section, offset, code))?;
            let cross_thread_offset = (section.relocations.iter())
                .filter(|relocation| module.symbols[relocation.symbol].name == CROSS_THREAD_OFFSET)
                .find_map(|relocation| {
                    let bytes =
                        code.get(relocation.offset.checked_sub(skipped)?..)?.first_chunk()?;
                    Some(u32::from_le_bytes(*bytes).wrapping_sub(relocation.addend as u32) as usize)
                })
                .unwrap_or(0);
            let start = entry.wrapping_sub(skipped as u64);
            Some(Self { module: module.clone(), index, start, cross_thread_offset })
        })
    }

    fn kernel(&self) -> &Kernel {
        &self.module.kernels[self.index]
    }

    /// Its parameters.
    pub fn get_parameters(&self) -> &[crate::zebin::Parameter] {
        &self.kernel().parameters
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.kernel().name
    }

    /// Gives `dispatch` what only the binary says of the kernel.
    pub fn describe_dispatch(&self, dispatch: &mut Dispatch, indirect: SharedBytes<'_>) {
        dispatch.has_work_item_lanes = self.kernel().has_work_item_lanes();
        dispatch.data_segments = self.module.list_data_segments(self.kernel(), |field| {
            self.read_pointer(field.place(), dispatch, indirect)
        });
    }

    /// Its bytes of local memory, unless arguments add to them.
    pub fn local_bytes(&self) -> Option<u32> {
        let Kernel { parameters, local_bytes, .. } = self.kernel();
        let takes_more = parameters.iter().any(|parameter| parameter.kind == ParameterKind::Local);
        Some(*local_bytes).filter(|&bytes| bytes > 0 && !takes_more)
    }

    /// Gives `dispatch` the bounds of the local arguments, and tags their offsets in the cross-thread
    /// data. `get_size` gives the bytes of each by index; one with none extends to the next.
    pub fn bound_local_arguments(
        &self,
        dispatch: &mut Dispatch,
        indirect: SharedBytesMut<'_>,
        get_size: impl Fn(usize) -> Option<u64>,
    ) -> Option<()> {
        let Kernel { info, parameters, local_bytes, .. } = self.kernel();
        // Either the code or the driver puts the arguments after the kernel's own local memory.
        let bias = if info.execution_env.slm_alloc_mode == 1 { 0 } else { *local_bytes as usize };
        let (mut arguments, mut fields, mut end) =
            (Vec::new(), Vec::new(), dispatch.local_bytes as usize);
        let is_local = |&index: &usize| parameters[index].kind == ParameterKind::Local;
        for index in (0..parameters.len()).rev().filter(is_local) {
            let field =
                info.payload_arguments.iter().find(|field| field.parameter() == Some(index))?;
            let bytes = *self.read_field(field.place(), dispatch, *indirect)?.first_chunk()?;
            // An earlier run of the same commands has left its tag.
            let offset = u32::from_le_bytes(bytes) & OFFSET_MASK as u32;
            let start = Some(bias + offset as usize).filter(|&start| start <= end)?;
            let size = get_size(index).unwrap_or(u64::MAX).min((end - start) as u64) as usize;
            arguments
                .insert(0, LocalArgument::new(index, &parameters[index].name, start..start + size));
            fields.insert(0, (field.place().start, offset));
            end = start;
        }
        dispatch.local_bytes = arguments.last()?.extent.end as u32;
        dispatch.local_arguments = LocalArgument::assign_tags(arguments);
        let inline = dispatch.inline_data.as_mut().map_or(&mut [][..], |bytes| bytes);
        for (tag, (start, offset)) in (0..dispatch.local_arguments.len()).zip(fields) {
            for (index, byte) in (start..).zip(LocalArgument::add_tag(offset, tag).to_le_bytes()) {
                match index.checked_sub(inline.len()) {
                    None => inline[index] = byte,
                    Some(index) => indirect.write(index + self.cross_thread_offset, &byte),
                }
            }
        }
        Some(())
    }

    /// The index and the value of each buffer argument that a launch passes as an address.
    pub fn list_buffer_pointers(
        &self,
        dispatch: &Dispatch,
        indirect: SharedBytes<'_>,
    ) -> impl Iterator<Item = (usize, u64)> {
        let Kernel { info, parameters, .. } = self.kernel();
        let fields = info.payload_arguments.iter().filter(|field| !field.is_buffer_extent());
        fields.filter_map(move |field| {
            let index = field
                .parameter()
                .filter(|&index| parameters[index].kind == ParameterKind::Buffer)?;
            Some((index, self.read_pointer(field.place(), dispatch, indirect)?))
        })
    }

    /// Whether it may read outside an image through a sampler that clamps to the border.
    pub fn may_sample_border(&self) -> bool {
        self.kernel().may_sample_border()
    }

    /// Describes the instruction at `address`, which `bytes` start with, if the module has it.
    pub fn locate(&self, address: u64, bytes: &[u8]) -> Option<Place> {
        let (sections, own) = (&self.module.sections, self.kernel().section);
        let (section, offset) = match address.wrapping_sub(self.start) {
            offset if offset < sections[own].size => (own, offset as usize),
            // The driver may put shared functions anywhere.
            _ => {
                let code = sections.iter().enumerate().filter(|(_, section)| section.is_code());
                let shared = code
                    .filter(|(index, _)| self.module.kernels.iter().all(|k| k.section != *index));
                let places = shared.flat_map(|(index, s)| {
                    (0..s.bytes.len()).step_by(8).map(move |at| (index, at))
                });
                let mut alike = places.filter(|&(index, at)| holds(&sections[index], at, bytes));
                alike.next().filter(|_| alike.next().is_none())?
            }
        };
        let mut place = Place::in_module(&self.module, section, offset as u64, bytes);
        // The compiler calls text without a file by a number, or `<stdin>`.
        let is_unnamed = |name: &str| name == "<stdin>" || name.parse::<u64>().is_ok();
        let unnamed = place.source.as_mut().filter(|at| is_unnamed(&at.file.to_string_lossy()));
        unnamed.into_iter().for_each(|at| at.file = Self::SOURCE.into());
        Some(place)
    }

    /// The address of its private memory in a launch with that indirect data.
    pub fn private_memory(&self, dispatch: &Dispatch, indirect: SharedBytes<'_>) -> Option<u64> {
        let mut fields = self.kernel().info.payload_arguments.iter();
        let field = fields.find(|field| field.arg_type == "private_base_stateless")?;
        self.read_pointer(field.place(), dispatch, indirect)
    }

    /// Adds to each buffer in a launch's findings the argument that points into it.
    pub fn name_buffers(
        &self,
        outcome: &mut Outcome,
        dispatch: &Dispatch,
        indirect: SharedBytes<'_>,
    ) {
        let Kernel { info, parameters, .. } = self.kernel();
        for fault in outcome.findings.iter_mut().map(|finding| &mut finding.fault) {
            let Some(buffer) = fault.buffer.as_mut().filter(|buffer| buffer.address > OFFSET_MASK)
            else {
                continue;
            };
            let argument = info.payload_arguments.iter().find_map(|field| {
                let pointer = self.read_pointer(field.place(), dispatch, indirect)?;
                field.parameter().filter(|_| pointer.wrapping_sub(buffer.address) < buffer.size)
            });
            let name = match argument.map(|index| (index, parameters[index].name.as_str())) {
                None => continue,
                Some((index, "")) => format!("{} (argument {index})", buffer.name),
                Some((index, name)) => format!("{} (argument {index}, {name})", buffer.name),
            };
            fault.headline = fault.headline.replacen(&*buffer.name, &name, 1);
            buffer.name = name.into();
        }
    }

    /// The arguments of a launch with that indirect data. `memory` names the buffers.
    pub fn list_arguments(
        &self,
        dispatch: &Dispatch,
        indirect: SharedBytes<'_>,
        memory: &Memory<'_>,
    ) -> Vec<LaunchArgument> {
        let Kernel { info, parameters, .. } = self.kernel();
        let format_pointer = |address| {
            let allocation = memory.find(address)?;
            let (name, size) = (&allocation.name, allocation.bytes.len());
            Some(match address - allocation.address {
                0 => format!("{name} of {size} bytes"),
                offset => format!("offset {offset} in {name} of {size} bytes"),
            })
        };
        let arguments = parameters.iter().enumerate().map(|(index, parameter)| {
            let fields =
                info.payload_arguments.iter().filter(|field| field.parameter() == Some(index));
            let pieces: Vec<_> = fields
                .filter(|field| !field.is_buffer_extent())
                .filter_map(|field| {
                    Some((
                        field.piece_offset().unwrap_or(0),
                        self.read_field(field.place(), dispatch, indirect)?,
                    ))
                })
                .filter(|(_, bytes)| !bytes.is_empty())
                .collect();
            let to_address = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_le_bytes);
            let format_piece = |bytes: &[u8]| to_address(bytes).and_then(format_pointer);
            let format_value = |bytes: &[u8]| LaunchArgument::from_bytes(parameter, bytes).value;
            let value = match (&parameter.kind, &pieces[..]) {
                (ParameterKind::Local, _) => "local memory".into(),
                (ParameterKind::Image, _) => "image".into(),
                (ParameterKind::Sampler, _) => "sampler".into(),
                (_, []) => "unused".into(),
                (ParameterKind::Buffer, _) => {
                    match pieces.iter().find_map(|it| to_address(&it.1)) {
                        None => "buffer".into(),
                        Some(0) => "null".into(),
                        Some(address) => format_pointer(address).unwrap_or(format!("{address:#x}")),
                    }
                }
                (_, [(0, bytes)]) => format_piece(bytes).unwrap_or_else(|| format_value(bytes)),
                // The compiler passes only the used members of a structure or a vector.
                _ => {
                    let members = pieces.iter().map(|(offset, bytes)| {
                        let value = format_piece(bytes).unwrap_or_else(|| format_value(bytes));
                        format!("+{offset}: {value}")
                    });
                    format!("{{{}}}", Vec::from_iter(members).join(", "))
                }
            };
            LaunchArgument { name: parameter.name.clone(), value }
        });
        arguments.collect()
    }

    fn read_pointer(
        &self,
        range: Range<usize>,
        dispatch: &Dispatch,
        indirect: SharedBytes<'_>,
    ) -> Option<u64> {
        self.read_field(range, dispatch, indirect)?.try_into().ok().map(u64::from_le_bytes)
    }

    /// A range of the cross-thread data, which starts inline and continues in the indirect data.
    fn read_field(
        &self,
        range: Range<usize>,
        dispatch: &Dispatch,
        indirect: SharedBytes<'_>,
    ) -> Option<Vec<u8>> {
        let inline = dispatch.inline_data.as_ref().map_or(&[][..], |bytes| bytes);
        let read_byte = |index: usize| {
            inline.get(index).copied().or_else(|| {
                let offset = index - inline.len() + self.cross_thread_offset;
                (offset < indirect.len()).then(|| indirect.read(offset))
            })
        };
        range.map(read_byte).collect()
    }
}

/// Whether a section has `code` at `offset`, but for relocations, as far as the shorter goes.
fn holds(section: &Section, offset: usize, code: &[u8]) -> bool {
    let is_patched = |at: usize| section.relocations.iter().any(|r| at.wrapping_sub(r.offset) < 8);
    let own = section.bytes.get(offset..).unwrap_or_default();
    let mut pairs = own.iter().zip(code).zip(offset..);
    !own.is_empty() && pairs.all(|((own, loaded), at)| own == loaded || is_patched(at))
}
