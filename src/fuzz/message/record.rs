//! A campaign's cases as a trace, for a device to replay.

use std::path::Path;
use std::sync::Arc;

use super::Campaign;
use crate::Arch;
use crate::block::Operation;
use crate::host::Simd;
use crate::trace::{Block, Body, Buffer, Error, Header, Launch, Record, Source, Writer};

impl Campaign {
    /// Traces the cases that are safe to send to an `arch`: the legal ones whose memory runs from
    /// the surface's base. Case `n` is message `n + 1`. Returns how many there are.
    pub fn trace(&self, arch: Arch, path: &Path) -> Result<u64, Error> {
        let mut header = Header::new(Source::Simulator);
        header.notes.insert("seed".into(), self.seed.to_string());
        let mut writer = Writer::create(path, &header)?;
        let launch = Arc::new(Launch { index: 0, kernel: "fuzz".into(), arch });
        let (campaign, mut count) = (Self { arch: Some(arch), ..self.clone() }, 0);
        for index in self.cases.clone() {
            let case = campaign.case(index);
            let (address, written) = (case.allocation.start, case.run(Simd::best()));
            if !case.is_sound() || address != case.drawn.base {
                continue;
            }
            let (memory, registers) = match case.drawn.op {
                Operation::Store => (&written[..], case.registers()),
                _ => (case.memory(), &written[..]),
            };
            let buffer = Buffer { name: "surface".into(), address, bytes: memory.len() as u64 };
            let bits = (case.drawn.message(), case.payload());
            let block = Block::capture(bits, arch, &Arc::new(buffer), memory, registers);
            writer.write(&Record::standalone(&launch, index + 1, Body::Block(block)))?;
            count += 1;
        }
        writer.finish().map(|()| count)
    }
}
