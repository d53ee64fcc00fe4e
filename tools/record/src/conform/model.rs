//! What xesim's engine makes of a record's inputs.

use xesim::Arch;
use xesim::block::{Operation, Site, Span};
use xesim::host::Simd;
use xesim::trace::{Block, Body, Dpas};

use crate::replay::{Registers, UNTOUCHED};

/// The record with the engine's results in place of its own.
pub fn simulate(body: &Body, arch: Arch) -> Result<Body, String> {
    Ok(match body {
        Body::Block(block) => Body::Block(message(block, arch)),
        Body::Dpas(Dpas { form, a, b, c, .. }) => Body::Dpas(Dpas::simulate(*form, a, b, c)?),
        Body::LeftOut(_) => body.clone(),
    })
}

fn message(block: &Block, arch: Arch) -> Block {
    let site = Site::new(block.message, &block.payload, arch, Simd::best());
    let access = site.access(&block.payload);
    let spans: Vec<_> = block.spans(arch).collect();
    let first = spans.first().map_or(0, |span| span.address);
    let place =
        |span: &Span| (span.address - first) as usize..(span.address - first) as usize + span.len;
    let mut memory = vec![0; spans.last().map_or(0, |span| place(span).end)];
    let mut registers: Registers = [UNTOUCHED; _];
    let registers = &mut registers[..site.register_bytes().min(size_of::<Registers>())];

    let rows =
        |memory: &[u8]| spans.iter().flat_map(|span| &memory[place(span)]).copied().collect();
    let moved: Vec<u8> = match block.message.op {
        Operation::Load => {
            let places = spans.iter().flat_map(place);
            places.zip(&*block.memory.bytes).for_each(|(at, byte)| memory[at] = *byte);
            access.load(first, memory[..].into(), registers);
            rows(&memory)
        }
        Operation::Store => {
            registers.iter_mut().zip(&*block.registers.bytes).for_each(|(to, from)| *to = *from);
            access.store(first, memory.as_mut_slice().into(), registers);
            rows(&memory)
        }
        Operation::Prefetch => Vec::new(),
    };
    Block::new((block.message, block.payload), arch, block.buffer.clone(), &moved, registers)
}
