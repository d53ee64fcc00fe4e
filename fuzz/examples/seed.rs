//! Fills `corpus/`, in the current folder, from the project's own binaries and generators.

use std::error::Error;
use std::fs;
use std::path::Path;

use xesim::Arch;
use xesim::fuzz::message::Campaign;
use xesim::trace::{Filter, Header, Recording, Source, Writer};
use xesim_fuzz::{BINARIES, KERNELS, Send, launch};
use zerocopy::IntoBytes;

type Seeds = Result<Vec<Vec<u8>>, Box<dyn Error>>;

/// Longer seeds slow the fuzzer more than they teach it.
const MAX_BYTES: usize = 1 << 15;

fn main() -> Result<(), Box<dyn Error>> {
    let code = || KERNELS.iter().map(|module| (module.arch, module.code(&module.kernels[0])));
    let pieces = code().flat_map(|(arch, code)| {
        code.chunks(256).step_by(4).map(move |piece| [&[arch as u8], piece].concat())
    });
    let programs = code().zip(0..).map(|((_, code), index)| [&[index, index / 2], code].concat());
    let corpora = [
        ("block", sends()),
        ("commands", commands()),
        ("decoder", pieces.collect()),
        ("executor", programs.collect()),
        ("trace", traces()?),
        ("zebin", BINARIES.map(Vec::from).into()),
    ];
    for (target, seeds) in corpora {
        let folder = Path::new("corpus").join(target);
        fs::create_dir_all(&folder)?;
        for (index, seed) in seeds.iter().filter(|seed| seed.len() <= MAX_BYTES).enumerate() {
            fs::write(folder.join(format!("seed-{index}")), seed)?;
        }
    }
    Ok(())
}

fn sends() -> Vec<Vec<u8>> {
    let campaign = Campaign { seed: 0, cases: 0..500, arch: None };
    let send = |index| {
        let case = campaign.case(index);
        let (message, payload) = (case.drawn.message(), case.payload());
        let (desc, exdesc) = message.to_send().ok()?;
        let (chip, src1_len) = (case.arch as u8, message.registers?);
        let (desc, exdesc, seed) = (desc.into(), exdesc.into(), index.into());
        Some(Send { chip, src1_len, desc, exdesc, payload, seed }.as_bytes().into())
    };
    campaign.cases.clone().filter_map(send).collect()
}

/// Each opcode that the reader knows, followed by zeros.
fn commands() -> Vec<Vec<u8>> {
    let opcodes = (0..0x6000).step_by(0x40).chain(0x6000..0x8000);
    let batches = opcodes.map(|opcode: u32| [&[opcode << 16 | 0x26][..], &[0; 40]].concat());
    let known = batches.filter(|b| xesim_node::command::read(Arch::Bmg, b.as_bytes()).is_ok());
    known.map(|batch| [&[Arch::Bmg as u8], batch.as_bytes()].concat()).collect()
}

fn traces() -> Seeds {
    let mut seeds = Vec::new();
    let mut keep = |path: &Path| {
        let mut bytes = fs::read(path)?;
        bytes.truncate(MAX_BYTES / 2);
        seeds.push([&bytes[..], b"\x0c", &bytes].concat());
        seeds.push(bytes);
        fs::remove_file(path)
    };
    for (seed, name) in (0..8).zip(["seed.jsonl", "seed.jsonl.zst"].iter().cycle()) {
        Campaign { seed, cases: 0..3, arch: None }.trace(Arch::Pvc, Path::new(name))?;
        keep(Path::new(name))?;
    }
    for module in [KERNELS.first(), KERNELS.last()].into_iter().flatten() {
        let writer = Writer::create("seed.jsonl", &Header::new(Source::Simulator))?;
        let mut recording = Recording::new(writer, Filter { dpas: true, ..Filter::default() });
        launch(module.clone(), false, Some(&mut recording));
        recording.finish()?;
        keep(Path::new("seed.jsonl"))?;
    }
    Ok(seeds)
}
