//! The crate's modules import only modules of the groups above them in `lib.rs`.

use std::fs;
use std::path::Path;

fn read_sources(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| read_sources(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn modules_import_only_lower_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (library, mut lower_layers) = (read_sources(&root.join("lib")), Vec::new());
    let mut import_count = 0;
    for group in library.split("\n\n") {
        let lines = group.lines().map(|line| line.trim_start_matches("pub "));
        let modules: Vec<_> =
            lines.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
        for &module in &modules {
            for path in read_sources(&root.join(module)).split("crate::").skip(1) {
                let imports = match path.strip_prefix('{') {
                    Some(list) => list.split('}').next().unwrap(),
                    None => path.split([':', ';']).next().unwrap(),
                };
                for import in imports.split(", ").filter(|&import| import != module) {
                    assert!(lower_layers.contains(&import), "{module} imports {import}");
                    import_count += 1;
                }
            }
        }
        lower_layers.extend(modules);
    }
    assert!(import_count > 30);
}
