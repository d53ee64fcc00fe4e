//! The kernel, grid and arguments of one launch, as `xesim run` and `xesim-record run` take them.

use std::error::Error;
use std::path::PathBuf;

use xesim::data::{ArrayFile, Format, Inputs, Position, Spec, list_included_files};
use xesim::parse_number;
use xesim::runtime::{Executable, Grid, Kernel};
use xesim::zebin;

use crate::binary::Binary;

#[derive(clap::Args)]
#[command(after_help = format!("Arguments (--arg):\n{}", Spec::FORMS))]
pub struct Launch {
    #[command(flatten)]
    pub binary: Binary,
    /// The kernel, if the file has several.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Work-items along each axis, as in OpenCL.
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = size)]
    pub global: Axes,
    /// Work-items in a work-group [default: the required size, or one that divides the grid].
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = size)]
    pub local: Option<Axes>,
    /// The global id of the first work-item.
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = axes)]
    pub offset: Option<Axes>,
    /// The kernel's next argument, in one of the forms below.
    #[arg(long = "arg", value_name = "ARG")]
    arguments: Vec<Spec>,
    /// Afterwards, write argument I's buffer (from 0) to an .npy, .safetensors[:NAME] or .bin file.
    #[arg(long = "save", value_name = "I=PATH", value_parser = parse_array_option)]
    saves: Vec<(Position, ArrayFile)>,
}

/// One value to clap, which would take a bare `Vec` for a repeated option.
type Axes = Box<[u32]>;
type Parsed<T> = Result<T, Box<dyn Error + Send + Sync>>;

fn axes(text: &str) -> Parsed<Axes> {
    Ok(text.split(',').map(parse_number).collect::<Result<_, _>>()?)
}

fn size(text: &str) -> Parsed<Axes> {
    let size = axes(text)?;
    if size.contains(&0) { Err("an axis has no work-items".into()) } else { Ok(size) }
}

/// Parses `I=PATH`.
pub fn parse_array_option(text: &str) -> Parsed<(Position, ArrayFile)> {
    let (position, file) =
        text.split_once('=').ok_or("write the argument's index, as in 2=c.npy")?;
    Ok((position.parse()?, file.parse()?))
}

/// The binary's file and, for OpenCL C, the headers that it includes.
pub fn list_source_files(binary: &Binary) -> Vec<PathBuf> {
    let options = binary.options.as_deref().unwrap_or_default();
    let headers = binary.is_opencl().then(|| list_included_files(&binary.file, options));
    [binary.file.clone()].into_iter().chain(headers.into_iter().flatten()).collect()
}

impl Launch {
    pub fn kernel<'e>(&self, executable: &'e Executable) -> Result<Kernel<'e>, Box<dyn Error>> {
        executable.kernel(self.kernel.as_deref()).map_err(|error| self.binary.blame(error))
    }

    pub fn grid(&self) -> Grid {
        Grid::new(self.global.clone())
            .local(self.local.clone().unwrap_or_default())
            .offset(self.offset.clone().unwrap_or_default())
    }

    /// The kernel's file, the headers that it includes, and the arguments' files.
    pub fn list_inputs(&self) -> Vec<PathBuf> {
        let arrays = self.arguments.iter().flat_map(Spec::input_paths).map(PathBuf::from);
        list_source_files(&self.binary).into_iter().chain(arrays).collect()
    }

    /// The files of `--save`.
    pub fn list_outputs(&self) -> Vec<PathBuf> {
        self.saves.iter().map(|(_, file)| file.path.clone()).collect()
    }

    /// Loads the arguments. A run may be long, so whatever would spoil a save is refused now.
    pub fn inputs(&mut self, kernel: &zebin::Kernel) -> Result<Inputs, Box<dyn Error>> {
        let inputs = Inputs::load(kernel, self.arguments.clone())?;
        for (position, file) in &mut self.saves {
            inputs.array(*position).map_err(|error| format!("cannot save: {error}"))?;
            if let Format::Safetensors(name @ None) = &mut file.format {
                *name = Some(kernel.parameters[position.argument].name.clone())
                    .filter(|name| !name.is_empty());
            }
            file.check_writable()?;
        }
        Ok(inputs)
    }

    pub fn save(&self, inputs: &Inputs) -> Result<(), xesim::data::Error> {
        self.saves.iter().try_for_each(|(position, file)| file.write(inputs.array(*position)?))
    }
}
