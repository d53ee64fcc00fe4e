//! The options that `xesim fuzz` shares with `xesim run`, kept as they were typed.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, Error, FromArgMatches};

use crate::binary::Binary;
use crate::gate::Gate;
use crate::simulation::Simulation;

/// Adds [`Binary`]'s options to a command. As its first field, it sees all the others too.
pub struct Typed(ArgMatches);

impl Typed {
    /// The file and its options, if there is a file.
    pub fn binary(&self) -> Option<Binary> {
        Binary::from_arg_matches(&self.0).ok()
    }

    /// A command line for `xesim run`, with the same file and checks. `options` replace any that
    /// were typed with the same name, except `--deny`, which they add to.
    pub fn run_command<'a>(&self, options: impl Iterator<Item = [&'a str; 2]>) -> String {
        let options = Vec::from_iter(options);
        let is_replaced =
            |id: &str| id != "deny" && options.iter().any(|[name, _]| name[2..] == *id);
        let shared = Simulation::augment_args(Binary::augment_args(Command::new("run")));
        let mut words = vec!["xesim".to_owned(), "run".to_owned()];
        for arg in shared.get_arguments() {
            let id = arg.get_id().as_str();
            let is_dropped = id == "json" || is_replaced(id) || Gate::RUN_OPTIONS.contains(&id);
            if is_dropped || self.0.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            for value in self.0.get_raw(id).into_iter().flatten() {
                words.extend(arg.get_long().map(|name| format!("--{name}")));
                let value = arg.get_action().takes_values().then(|| value.to_string_lossy());
                words.extend(value.map(|value| quote_word(&value)));
            }
        }
        words.extend(options.into_iter().flatten().map(quote_word));
        words.join(" ")
    }
}

/// A word as a POSIX shell must be given it.
fn quote_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:@_".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl Args for Typed {
    fn augment_args(command: Command) -> Command {
        Binary::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Binary::augment_args_for_update(command)
    }
}
