//! The command reader, on bytes that no driver would write.

use xesim::Arch;
use xesim_node::command::{self, Error};

#[test]
fn any_header_is_read_or_refused_and_needs_all_of_its_bytes() {
    let (mut bytes, mut accepted) = ([0; command::MAX_BYTES], 0);
    let mut random = fastrand::Rng::with_seed(1);
    for opcode in 0..=u16::MAX {
        for low in [0, 1, 3, 38, random.u16(..)] {
            let header = u32::from(opcode) << 16 | u32::from(low);
            let (length, arch) = (command::length(header), random.choice(Arch::ALL).unwrap());
            random.fill(&mut bytes[..length.min(256)]);
            bytes[..4].copy_from_slice(&header.to_le_bytes());
            accepted += usize::from(command::read(arch, &bytes[..length]).is_ok());
            assert_eq!(command::read(arch, &bytes[..length - 1]), Err(Error::Truncated));
        }
    }
    assert!(accepted > 1000);
}
