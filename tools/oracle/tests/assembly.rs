//! Holds the checked-in code of `tests/instructions` to Intel's assembler.

#[expect(dead_code, reason = "only the assembler is needed here")]
#[path = "decoder/iga.rs"]
mod iga;

use rayon::prelude::*;

#[test]
fn iga64_gives_the_checked_in_bytes() {
    let table = include_str!("../../../tests/instructions/assembled.tsv");
    assert!(!table.is_empty());
    table.par_lines().for_each(|row| {
        let [arch, text, code] = row.split('\t').collect::<Vec<_>>().try_into().unwrap();
        let assembled = iga::assemble(arch.parse().unwrap(), &text.replace(" ; ", "\n"));
        assert_eq!(hex::encode(assembled), code, "{text}");
    });
}
