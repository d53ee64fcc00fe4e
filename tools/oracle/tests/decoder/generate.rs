//! Seeded instructions: random bits under each opcode.

use fastrand::Rng;
use xesim::{Arch, isa};

const COMPACT: u128 = 1 << 29;

/// Code with `count` instructions that we decode, and among them near misses that we refuse.
pub fn code(arch: Arch, count: usize) -> Vec<u8> {
    let mut rng = Rng::with_seed(arch as u64);
    let mut code = Vec::new();
    let mut decoded = 0;
    for opcode in (0..128).cycle() {
        let size = if rng.u8(..3) == 0 { COMPACT } else { 0 };
        let mut candidates = (0..200).map(|_| bits(&mut rng) & !(COMPACT | 0x7f) | size | opcode);
        match candidates.find(|word| isa::decode(arch, &word.to_le_bytes()).is_ok()) {
            Some(word) => {
                push(&mut code, word);
                push(&mut code, word ^ 1 << rng.u32(..128));
                decoded += 1;
            }
            // Ask now and then about an opcode or form that we never accept.
            None if rng.u8(..16) == 0 => push(&mut code, size | opcode),
            None => {}
        }
        if decoded == count {
            break;
        }
    }
    code
}

/// Random bits, some words sparse, since reserved values are mostly the high ones.
fn bits(rng: &mut Rng) -> u128 {
    (0..rng.u8(1..=3)).fold(u128::MAX, |bits, _| bits & rng.u128(..))
}

fn push(code: &mut Vec<u8>, word: u128) {
    code.extend(&word.to_le_bytes()[..if word & COMPACT == 0 { 16 } else { 8 }]);
}
