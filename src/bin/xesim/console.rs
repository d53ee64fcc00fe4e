//! Standard output and error: colour only on a terminal, and no complaint about a closed pipe.

use std::fmt;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use xesim::report::Style;

/// Writes to standard output. If its reader has gone, the command still ends with its verdict.
pub fn out(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes a value to standard output as one line of JSON.
pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    out(&(serde_json::to_string(value)? + "\n"))
}

/// Writes to standard error. A failure there has nowhere to be reported.
pub fn err(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// The style that suits standard error.
pub fn style() -> Style {
    match AutoStream::choice(&io::stderr()) {
        ColorChoice::Never => Style::Plain,
        _ => Style::Coloured,
    }
}

/// An error that is already laid out in full, and is shown as it is.
#[derive(Debug)]
pub struct Rendered(pub String);

impl fmt::Display for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Rendered {}
