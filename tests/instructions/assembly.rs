//! The bytes of each program's text. `assembled.tsv` holds what iga64 made of them, so that these
//! tests do not need it. With `XESIM_ASSEMBLE=1`, iga64 adds the programs that the table lacks.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use xesim::{Arch, toolchain};

const TABLE: &str = "tests/instructions/assembled.tsv";

/// By chip and text, which a tab parts: the code in hex.
static ROWS: LazyLock<Mutex<BTreeMap<String, String>>> = LazyLock::new(|| {
    let text = std::fs::read_to_string(TABLE).unwrap();
    let rows = text.lines().map(|row| row.rsplit_once('\t').unwrap());
    Mutex::new(rows.map(|(key, code)| (key.into(), code.into())).collect())
});

/// The code of `text`, whose statements each end at a line's end or at ` ; `.
pub fn assemble(arch: Arch, text: &str) -> Vec<u8> {
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = text.trim().lines().map(words).collect::<Vec<_>>().join(" ; ");
    let key = format!("{arch}\t{text}");
    let known = ROWS.lock().unwrap().get(&key).cloned();
    known.map(|code| hex::decode(code).unwrap()).unwrap_or_else(|| {
        assert!(std::env::var_os("XESIM_ASSEMBLE").is_some(), "set XESIM_ASSEMBLE=1 to add {key}");
        let (code, mut rows) = (iga64(arch, &text), ROWS.lock().unwrap());
        rows.insert(key, hex::encode(&code));
        let table: String = rows.iter().map(|(key, code)| format!("{key}\t{code}\n")).collect();
        std::fs::write(TABLE, table).unwrap();
        code
    })
}

fn iga64(arch: Arch, text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [from, to] = ["in", "out"].map(|name| folder.path().join(name));
    std::fs::write(&from, text.replace(" ; ", "\n")).unwrap();
    let platform = match arch {
        Arch::Pvc => "-p=12p72",
        Arch::Ptl => "-p=3",
        Arch::Cri => "-p=3pxpc",
        _ => "-p=2",
    };
    let mut iga = Command::new(toolchain::iga64().unwrap());
    let output = iga.args([platform, "-a"]).arg(from).arg("-o").arg(&to).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(to).unwrap()
}
