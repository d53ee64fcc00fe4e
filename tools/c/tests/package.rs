//! Installs the library that cargo has just built, and uses it as a C or C++ project would.

use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::TempDir;
use xesim_artifacts::WORKSPACE;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const STRICT: &str = "-Wall -Wextra -pedantic -Werror";

/// A scratch folder with the package under `$PREFIX`.
struct Installed(TempDir);

impl Installed {
    fn new() -> Self {
        let installed = Self(TempDir::new().unwrap());
        let library = WORKSPACE.find_artifact("libxesim_c.so");
        let mut install = Command::new(format!("{CRATE}/install"));
        install.arg("--libraries").arg(library.parent().unwrap());
        install.arg("--prefix").arg(installed.0.path().join("first"));
        assert!(install.status().unwrap().success());
        installed.succeeds("mv first $PREFIX");
        installed
    }

    fn run(&self, script: &str) -> Output {
        let prefix = self.0.path().join("moved");
        let mut shell = Command::new(format!("{CRATE}/../peers"));
        shell.args(["python", "sh", "-ec", script]).current_dir(&self.0);
        shell.env("ROOT", format!("{CRATE}/../..")).env("STRICT", STRICT);
        shell.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
        shell.env("LD_LIBRARY_PATH", prefix.join("lib")).env("PREFIX", prefix).output().unwrap()
    }

    #[track_caller]
    fn succeeds(&self, script: &str) {
        let Output { status, stdout, stderr } = self.run(script);
        assert!(
            status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&[stdout, stderr].concat())
        );
    }
}

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file(format!("{CRATE}/cbindgen.toml")).unwrap();
    let builder =
        cbindgen::Builder::new().with_config(config).with_src(format!("{CRATE}/src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    let header = Path::new(CRATE).join("include/xesim.h");
    if env::var_os("XESIM_BLESS").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    assert!(fs::read(header).unwrap() == generated, "run this test with XESIM_BLESS=1");
}

#[test]
fn pkg_config_finds_the_shared_and_the_static_library() {
    Installed::new().succeeds(
        r#"cc -std=c99 $STRICT -c "$ROOT/tools/c/tests/interface.c" $(pkg-config --cflags xesim)
           cc interface.o $(pkg-config --libs xesim) -o shared
           ./shared
           cc $STRICT "$ROOT/benches/descriptors/check.c" $(pkg-config --cflags --libs xesim)
           rm $PREFIX/lib/libxesim.so*
           cc interface.o $(pkg-config --static --libs xesim) -o static
           ./static"#,
    );
}

#[test]
fn cmake_builds_the_example_with_either_library() {
    Installed::new().succeeds(
        r#"unset LD_LIBRARY_PATH
           cp -r "$ROOT/examples/cpp" example
           echo 'add_executable(static $<TARGET_OBJECTS:encoder_test>)
                 set_target_properties(static PROPERTIES LINKER_LANGUAGE CXX)
                 target_link_libraries(static xesim::static)
                 add_test(NAME static COMMAND static)' >> example/CMakeLists.txt
           cmake -S example -B build -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_CXX_FLAGS="$STRICT"
           cmake --build build
           ctest --test-dir build --output-on-failure --no-tests=error"#,
    );
}

#[test]
fn the_manuals_programs_fail_as_it_shows() {
    let (installed, manual) = (Installed::new(), include_str!("../../../docs/c.md"));
    let block = |language| {
        let rest = manual.split_once(&format!("```{language}\n")).unwrap().1;
        rest.split_once("```").unwrap().0
    };
    for (language, compiler) in [("c", "cc -std=c99"), ("cpp", "c++ -std=c++17")] {
        fs::write(installed.0.path().join(format!("test.{language}")), block(language)).unwrap();
        installed.succeeds(&format!(
            "{compiler} $STRICT test.{language} $(pkg-config --cflags --libs xesim)"
        ));
        let Output { status, stderr, .. } = installed.run("ulimit -c 0; ./a.out");
        let said = String::from_utf8_lossy(&stderr);
        assert!(!status.success() && said.contains(block("text")), "{said}");
    }
}
