//! The file that a command takes kernels from: a zebin, a source, or a SYCL executable or library.

use std::error::Error;
use std::path::PathBuf;

use clap::{ArgMatches, Command};
use xesim::container::{self, Container};
use xesim::report::Sources;
use xesim::zebin::{self, Module};
use xesim::{Arch, toolchain};

use crate::console;

#[derive(clap::Args)]
pub struct Binary {
    /// A zebin; a SYCL executable or library; or OpenCL C (.cl) or SPIR-V, which ocloc compiles.
    pub file: PathBuf,
    /// The chip to compile a source for [default: bmg], or to pick from a binary with several.
    #[arg(long, value_name = "CHIP", value_parser = chip)]
    pub arch: Option<Arch>,
    /// Build options for a source, such as "-cl-std=CL3.0 -DN=4".
    #[arg(long, allow_hyphen_values = true)]
    pub options: Option<String>,
    #[command(flatten)]
    kernel: KernelOption,
}

/// The value of the command's `--kernel`, which selects an image in a library. Each command declares
/// that option itself, after [`Binary`], because clap consumes a value when it fills a field.
struct KernelOption(Option<String>);

impl clap::FromArgMatches for KernelOption {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.get_one("kernel").cloned()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|option| *self = option)
    }
}

impl clap::Args for KernelOption {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

pub fn chip(name: &str) -> Result<Arch, &'static str> {
    name.parse().map_err(|_| Arch::NAME_ERROR)
}

impl Binary {
    pub fn module(&self) -> Result<Module, Box<dyn Error>> {
        self.parse_module(&self.zebin()?)
    }

    pub fn is_opencl(&self) -> bool {
        self.file.extension().is_some_and(|end| end.eq_ignore_ascii_case("cl"))
    }

    /// Reads or compiles the file. From an executable or library, extracts `--kernel`'s zebin.
    pub fn zebin(&self) -> Result<Vec<u8>, Box<dyn Error>> {
        self.build_zebin(self.read_file()?)
    }

    pub fn read_file(&self) -> Result<Vec<u8>, Box<dyn Error>> {
        container::read_file(&self.file).map_err(|error| self.blame(error))
    }

    /// Like [`Self::zebin`], given the file's contents.
    pub fn build_zebin(&self, bytes: Vec<u8>) -> Result<Vec<u8>, Box<dyn Error>> {
        let options = self.options.as_deref().unwrap_or_default();
        let build = if container::is_host_binary(&bytes) {
            Container::parse(bytes)
                .and_then(|file| file.extract_zebin(self.kernel.0.as_deref(), self.arch, options))
                .map_err(|error| self.blame(error))?
        } else if self.is_opencl() || bytes.starts_with(&zebin::SPIRV_MAGIC) {
            toolchain::build(&self.file, self.arch.unwrap_or(Arch::Bmg), options)?
        } else if self.options.is_some() {
            return Err(self.blame("--options applies only to OpenCL C (.cl) and SPIR-V"));
        } else {
            return Ok(bytes);
        };
        if !build.log.is_empty() {
            console::err(&(build.log + "\n"));
        }
        Ok(build.zebin)
    }

    pub fn parse_module(&self, zebin: &[u8]) -> Result<Module, Box<dyn Error>> {
        Module::parse_for(zebin, self.arch).map_err(|error| self.blame(error))
    }

    /// An error that names the file.
    pub fn blame(&self, cause: impl std::fmt::Display) -> Box<dyn Error> {
        format!("{}: {cause}", self.file.display()).into()
    }

    /// Looks for sources beside the file, and in the folder above.
    pub fn sources(&self) -> Sources {
        self.file.ancestors().skip(1).take(2).fold(Sources::default(), Sources::with_folder)
    }
}
