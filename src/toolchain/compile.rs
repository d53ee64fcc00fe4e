//! Runs ocloc.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use super::constants::TIMEOUT_VARIABLE;
use super::{Error, ocloc};
use crate::zebin::SPIRV_MAGIC;
use crate::{Arch, parse_number};

/// How long the compiler may take. On a few sources it never ends.
const DEFAULT_SECONDS: u64 = 600;

/// The prefixes of ocloc's status lines, which are not diagnostics.
const STATUS_PREFIXES: [&str; 4] =
    ["Build succeeded", "Build failed", "Compilation from IR", "Command was:"];

/// A compiled file.
#[derive(Clone, Debug)]
pub struct Build {
    /// The kernel binary.
    pub zebin: Vec<u8>,
    /// The compiler's warnings, if any.
    pub log: String,
}

/// Compiles a file of OpenCL C or SPIR-V to a zebin. `options` are those of `clBuildProgram`.
///
/// OpenCL C gets line tables, and may include files that lie relative to it.
pub fn compile(path: impl AsRef<Path>, arch: Arch, options: &str) -> Result<Vec<u8>, Error> {
    Ok(build(path, arch, options)?.zebin)
}

/// Like [`compile`], and keeps the warnings.
pub fn build(path: impl AsRef<Path>, arch: Arch, options: &str) -> Result<Build, Error> {
    let path = path.as_ref();
    if fs::read(path).map_err(Error::wrap_io(path))?.starts_with(&SPIRV_MAGIC) {
        return run_compiler(path, Some("-spirv_input"), arch, options.into(), path);
    }
    let compile_with = |line_tables: &str| {
        let mut options = OsString::from(options);
        // `-s` names the source in diagnostics and line tables, and anchors its includes.
        options.extend([line_tables.as_ref(), " -s \"".as_ref(), path.as_os_str(), "\"".as_ref()]);
        run_compiler(path, None, arch, options, path)
    };
    // Line tables crash the compiler on a few sources, which can do without them.
    match compile_with(" -gline-tables-only") {
        Err(error @ Error::Rejected { .. }) => compile_with("").map_err(|_| error),
        result => result,
    }
}

/// Like [`build`], for SPIR-V modules in memory, which are linked first.
pub(crate) fn build_spirv(modules: &[Vec<u8>], arch: Arch, options: &str) -> Result<Build, Error> {
    let scratch = tempfile::tempdir().map_err(Error::wrap_io(env::temp_dir()))?;
    let mut paths = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let path = scratch.path().join(format!("{index}.spv"));
        fs::write(&path, module).map_err(Error::wrap_io(&path))?;
        paths.push(path);
    }
    let name = PathBuf::from(format!("the SPIR-V image for {arch}"));
    if let [path] = &paths[..] {
        return run_compiler(path, Some("-spirv_input"), arch, options.into(), &name);
    }
    let linked = scratch.path().join("linked.bc");
    let mut command = Command::new(ocloc()?);
    command.arg("link").args(paths.iter().flat_map(|path| [Path::new("-file"), path]));
    run_ocloc(command.arg("-out").arg(&linked), scratch.path(), &name)?;
    run_compiler(&linked, Some("-llvm_input"), arch, options.into(), &name)
}

/// Compiles `path`, which is OpenCL C unless `input_flag` says otherwise. Errors call it `name`.
fn run_compiler(
    path: &Path,
    input_flag: Option<&str>,
    arch: Arch,
    options: OsString,
    name: &Path,
) -> Result<Build, Error> {
    let scratch = tempfile::tempdir().map_err(Error::wrap_io(env::temp_dir()))?;
    let output = scratch.path().join("kernel.zebin");
    let mut command = Command::new(ocloc()?);
    command.args(["compile", "-exclude_ir", "-device", arch.ocloc_device()]).args(input_flag);
    command.arg("-file").arg(path).arg("-o").arg(&output).arg("-options").arg(options);
    let log = run_ocloc(&mut command, scratch.path(), name)?;
    Ok(Build { zebin: fs::read(&output).map_err(Error::wrap_io(&output))?, log })
}

/// Runs `command` on the input `name`, with its log in `scratch`, and returns its diagnostics.
fn run_ocloc(command: &mut Command, scratch: &Path, name: &Path) -> Result<String, Error> {
    let limit = env::var(TIMEOUT_VARIABLE).ok().filter(|text| !text.is_empty());
    let seconds =
        limit.map_or(Ok(DEFAULT_SECONDS), |text| parse_number(&text)).map_err(Error::Limit)?;
    let log = scratch.join("log");
    let status = run_with_timeout(command, &log, Duration::from_secs(seconds))
        .map_err(Error::wrap_io(command.get_program()))?
        .ok_or_else(|| Error::TooSlow { path: name.to_owned(), seconds })?;

    let log = filter_diagnostics(&fs::read(&log).map_err(Error::wrap_io(&log))?);
    if !status.success() {
        let log = if log.is_empty() { format!("ocloc ended with {status}") } else { log };
        return Err(Error::Rejected { path: name.to_owned(), log });
    }
    Ok(log)
}

/// Runs a command with its output in the file `log`. Past `limit` it is killed, and has no status.
/// This polls, because a handler for SIGCHLD would disturb the program that xesim is a part of.
fn run_with_timeout(
    command: &mut Command,
    log: &Path,
    limit: Duration,
) -> io::Result<Option<ExitStatus>> {
    let (log, start) = (File::create(log)?, Instant::now());
    let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
    while start.elapsed() < limit {
        if let status @ Some(_) = child.try_wait()? {
            return Ok(status);
        }
        thread::sleep(Duration::from_millis(2));
    }
    child.kill()?;
    child.wait().map(|_| None)
}

fn filter_diagnostics(output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let lines =
        output.lines().filter(|line| !STATUS_PREFIXES.iter().any(|start| line.starts_with(start)));
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}
