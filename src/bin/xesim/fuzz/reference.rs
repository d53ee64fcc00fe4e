//! The Python process behind `--reference`.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use xesim::fuzz::kernel::Reference;

const PYTHON: &str = "python3";

/// The value of `--reference`: `FILE[:FUNCTION]`.
#[derive(Clone)]
pub struct ReferenceFunction {
    pub path: PathBuf,
    name: String,
}

impl From<&str> for ReferenceFunction {
    fn from(text: &str) -> Self {
        let is_identifier = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let parts = text.rsplit_once(':').filter(|(_, name)| is_identifier(name));
        let (path, name) = parts.unwrap_or((text, "reference"));
        Self { path: path.into(), name: name.into() }
    }
}

/// A Python process that has loaded the reference. It ends when this is dropped.
pub struct ReferenceProcess(Child);

impl ReferenceProcess {
    pub fn spawn(ReferenceFunction { path, name }: &ReferenceFunction) -> Result<Self, String> {
        path.metadata().map_err(|cause| format!("{}: {cause}", path.display()))?;
        let mut command = Command::new(PYTHON);
        command.args(["-c", Reference::SCRIPT]).arg(path).arg(name);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        child.map(Self).map_err(|cause| format!("--reference needs {PYTHON}, with NumPy: {cause}"))
    }

    pub fn check_launch(&mut self, request: &[u8]) -> Result<Option<String>, String> {
        self.exchange(request).map_err(|_| "the reference failed; Python's error is above".into())
    }

    fn exchange(&mut self, request: &[u8]) -> io::Result<Option<String>> {
        let pipes = self.0.stdin.as_mut().zip(self.0.stdout.as_mut());
        let (requests, responses) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(&(request.len() as u64).to_le_bytes())?;
        requests.write_all(request)?;
        let mut response = String::new();
        BufReader::new(responses).read_line(&mut response)?;
        Ok(serde_json::from_str(&response)?)
    }
}

impl Drop for ReferenceProcess {
    fn drop(&mut self) {
        // Waiting closes its standard input, which ends it.
        let _ = self.0.wait();
    }
}
