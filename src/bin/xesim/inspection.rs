//! The options that profile kernels and print their values.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use strum::IntoEnumIterator;
use xesim::data::{TypeNameError, parse_type};
use xesim::debug::PrintOptions;
use xesim::host::output;
use xesim::inspection::{InspectionOptions, InspectionResults, Inspector};
use xesim::profile::{BankModel, Budget, Product, ProfileOptions};
use xesim::trace::{Groups, Sites};
use xesim::{ValueType, parse_number};

use crate::console;

#[derive(clap::Args)]
#[command(next_help_heading = "Profile and values")]
pub struct Inspection {
    /// Count instructions, memory traffic, spills and bank conflicts by source line, and give advice.
    #[arg(long)]
    profile: bool,
    /// Write the profile to FILE as JSON, for `xesim profile` and `xesim view`.
    #[arg(long, value_name = "FILE")]
    profile_output: Option<PathBuf>,
    /// Fail if a launch's counter exceeds MAXIMUM, as in spill_bytes=0. May be repeated.
    #[arg(long, value_name = "COUNTER=MAXIMUM", value_delimiter = ',')]
    budget: Vec<Budget>,
    /// The profile's product: b580, b60, max1100, max1550, 140v or ptl12 [default: by the chip].
    #[arg(long, value_name = "ID")]
    product: Option<Product>,
    /// The profile's banks of local memory, and their width [default: 16x4].
    #[arg(long, value_name = "BANKSxBYTES")]
    bank_model: Option<BankModel>,
    /// Print each lane's values at this source line, or at this instruction. May be repeated.
    #[arg(long, value_name = "FILE:LINE|OFFSET")]
    print: Vec<Sites>,
    /// Print only in these work-groups; an axis is N, FIRST-LAST or *. May be repeated.
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "print")]
    print_group: Vec<Groups>,
    /// The type of loaded, stored and integer values, such as f32 or bf16 [default: the array's].
    #[arg(long, value_name = "TYPE", requires = "print", value_parser = parse_value_type)]
    print_type: Option<ValueType>,
    /// The most records to print.
    #[arg(long, value_name = "N", requires = "print", value_parser = parse_number::<usize>)]
    #[arg(default_value_t = PrintOptions::DEFAULT_LIMIT)]
    print_limit: usize,
    #[arg(skip)]
    inspector: OnceLock<Inspector>,
}

pub fn parse_value_type(name: &str) -> Result<ValueType, TypeNameError> {
    parse_type(name, ValueType::iter())
}

impl Inspection {
    /// `--budget` and `--profile-output` alone print no profile.
    fn shows_profile(&self) -> bool {
        self.profile || self.product.is_some() || self.bank_model.is_some()
    }

    pub fn get_inspector(&self) -> &Inspector {
        self.inspector.get_or_init(|| {
            let has_profile =
                self.shows_profile() || self.profile_output.is_some() || !self.budget.is_empty();
            let profile = has_profile.then(|| ProfileOptions {
                bank_model: self.bank_model.unwrap_or_default(),
                product: self.product,
                budgets: self.budget.clone(),
            });
            let print = (!self.print.is_empty()).then(|| PrintOptions {
                sites: self.print.clone(),
                groups: self.print_group.clone(),
                value_type: self.print_type,
                limit: self.print_limit,
            });
            Inspector::new(InspectionOptions { profile, print })
        })
    }

    pub fn get_options(&self) -> &InspectionOptions {
        self.get_inspector().get_options()
    }

    pub fn get_output_path(&self) -> Option<&Path> {
        self.profile_output.as_deref()
    }

    /// Refuses `--profile-output` if it cannot be replaced.
    pub fn check_output(&self) -> Result<(), output::Error> {
        self.get_output_path().map_or(Ok(()), |path| {
            output::check_replaceable(path)
                .map_err(|cause| output::Error::Unwritable { output: path.into(), cause })
        })
    }

    /// The printed values, and then the profile.
    pub fn format_results(&self, results: &InspectionResults) -> String {
        let profile = results.profile.as_ref().filter(|_| self.shows_profile());
        let texts =
            results.print.iter().map(ToString::to_string).chain(profile.map(ToString::to_string));
        Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n")
    }

    /// Warns of the lines that printed nothing, and writes `--profile-output` if a kernel ran.
    pub fn write_outputs(&self, results: &InspectionResults) -> Result<(), Box<dyn Error>> {
        if let Some((printout, options)) =
            results.print.as_ref().zip(self.get_options().print.as_ref())
        {
            printout
                .list_warnings(options)
                .iter()
                .for_each(|text| console::err(&format!("warning: {text}\n")));
        }
        let profile = results.profile.as_ref().filter(|profile| !profile.kernels.is_empty());
        Ok(profile
            .zip(self.get_output_path())
            .map_or(Ok(()), |(profile, path)| profile.write(path))?)
    }
}
