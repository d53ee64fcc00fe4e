//! Links device images into a host binary, with the descriptors that DPC++ emits.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use tempfile::{NamedTempFile, TempPath};

const DECLARATIONS: &str = "
struct Property { const char *name; void *address; unsigned type; unsigned long value; };
struct PropertySet { const char *name; const struct Property *begin, *end; };
#define DESCRIPTOR(manifest) struct { \\
    unsigned short version; unsigned char kind, format; \\
    const char *target, *compile_options, *link_options manifest; \\
    const unsigned char *begin, *end; \\
    void *entries_begin, *entries_end; \\
    const struct PropertySet *sets_begin, *sets_end; }
#define MANIFEST , *manifest_begin, *manifest_end
int main(void) { return 0; }
";

#[derive(Clone)]
pub struct Image {
    pub version: u16,
    pub target: &'static str,
    pub bytes: Vec<u8>,
    pub options: &'static str,
    /// An entry of "SYCL/misc properties".
    pub property: (&'static str, u32),
}

impl Image {
    pub fn new(target: &'static str, bytes: Vec<u8>) -> Self {
        Self { version: 3, target, bytes, options: "", property: ("optLevel", 2) }
    }
}

pub fn link(images: &[Image], flags: &[&str]) -> TempPath {
    let mut source = DECLARATIONS.to_owned();
    for (index, Image { version, target, bytes, options, property }) in images.iter().enumerate() {
        let data: String = bytes.iter().map(|byte| format!("\\{byte:o}")).collect();
        let (size, (name, value)) = (bytes.len(), property);
        let manifest = if *version < 3 { "MANIFEST" } else { "" };
        writeln!(
            source,
            r#"static const unsigned char image{index}[] = "{data}";
            static const struct Property property{index} = {{ "{name}", 0, 1, {value} }};
            static const struct PropertySet sets{index}[] = {{ {{ "SYCL/kernel param opt" }},
                {{ "SYCL/misc properties", &property{index}, &property{index} + 1 }} }};
            static const DESCRIPTOR({manifest}) descriptor{index} __attribute__((used)) = {{
                {version}, 4, 0, "{target}", "{options}", "",
                .begin = image{index}, .end = image{index} + {size},
                .sets_begin = sets{index}, .sets_end = sets{index} + 2 }};"#
        )
        .unwrap();
    }
    let input = NamedTempFile::with_suffix(".c").unwrap();
    fs::write(&input, source).unwrap();
    let output = NamedTempFile::new().unwrap().into_temp_path();
    let mut compiler = Command::new("cc");
    assert!(
        compiler.args(flags).arg(input.path()).arg("-o").arg(&output).status().unwrap().success()
    );
    output
}
