//! The binaries that the program has built, and the code that has been launched.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Once};

use parking_lot::Mutex;
use xesim::Arch;
use xesim::machine::Program;
use xesim::report::{Place, Resident, Sources};
use xesim::zebin::{self, Module};

use super::source_texts::SourceTexts;
use crate::error::DeviceError;
use crate::memory::{AddressSpace, Span};

/// The capacities of the caches of binaries and of decoded code.
const MAX_BINARY_BYTES: usize = 256 << 20;
const MAX_CODE_BYTES: usize = 4 << 20;
/// The driver leaves at least this many zeros after code, for instruction prefetch.
const PADDING: [u8; 64] = [0; _];

#[derive(Default)]
pub struct KernelCache(Mutex<State>);

#[derive(Default)]
struct State {
    /// Latest first.
    binaries: VecDeque<Binary>,
    code_by_entry: HashMap<u64, Arc<KernelCode>>,
}

struct Binary {
    hash: u64,
    size: usize,
    modules: Vec<Arc<Module>>,
    sources: Arc<Sources>,
}

/// A kernel in device memory.
pub struct KernelCode {
    pub program: Program,
    /// Unknown for the driver's own kernels, and if no layer saw the binary.
    pub kernel: Option<Resident>,
    /// The names of all kernels that have this code.
    pub kernel_names: Vec<String>,
    pub sources: Arc<Sources>,
    /// The size of its local memory, if the binary determines that.
    pub local_bytes: Option<u32>,
    /// A copy, since the driver overwrites old code without a system call.
    bytes: Vec<u8>,
    pub first_launch: Once,
}

impl KernelCache {
    pub fn add_binary(
        &self,
        arch: Arch,
        zebin: &[u8],
        texts: SourceTexts,
    ) -> Result<(), zebin::Error> {
        let mut hasher = DefaultHasher::new();
        zebin.hash(&mut hasher);
        let (hash, size) = (hasher.finish(), zebin.len());
        let State { binaries, code_by_entry } = &mut *self.0.lock();
        // The functions that a kernel calls may change while its own code stays the same.
        code_by_entry.clear();
        let index = binaries.iter().position(|binary| binary.hash == hash);
        let mut binary = match index.and_then(|index| binaries.remove(index)) {
            Some(binary) => binary,
            None => {
                Binary { hash, size, modules: parse_modules(zebin, arch)?, sources: Arc::default() }
            }
        };
        if !texts.0.is_empty() {
            binary.sources = texts.into_sources().into();
        }
        let mut total_size = 0;
        binaries.retain(|binary| {
            total_size += binary.size;
            total_size <= MAX_BINARY_BYTES
        });
        binaries.push_front(binary);
        Ok(())
    }

    /// The kernel that starts at `entry`. Of several with the same code, `name` selects one.
    pub fn load_code(
        &self,
        space: &AddressSpace,
        entry: u64,
        name: Option<&str>,
    ) -> Result<Arc<KernelCode>, DeviceError> {
        let span =
            space.find_span(entry).ok_or(DeviceError::Unmapped { address: entry, length: 16 })?;
        let State { binaries, code_by_entry } = &mut *self.0.lock();
        if let Some(code) = code_by_entry.get(&entry).filter(|code| starts_with(&span, &code.bytes))
            && name.is_none_or(|name| name == code.name())
        {
            return Ok(code.clone());
        }
        if code_by_entry.values().map(|code| code.bytes.len()).sum::<usize>() > MAX_CODE_BYTES {
            code_by_entry.clear();
        }
        let bytes = read_code(&span);
        // Kernels with the same code may differ in their local memory.
        let candidates: Vec<_> = (binaries.iter())
            .flat_map(|Binary { modules, sources, .. }| {
                let kernels =
                    modules.iter().flat_map(|module| Resident::find(module, entry, &bytes));
                kernels.map(move |kernel| (kernel, sources))
            })
            .collect();
        let local_sizes = candidates.iter().map(|(kernel, _)| kernel.local_bytes());
        let local_bytes = local_sizes.reduce(|a, b| Some(a?.max(b?))).flatten();
        let kernel_names = candidates.iter().map(|(kernel, _)| kernel.name().into()).collect();
        let selected = candidates.into_iter().min_by_key(|(kernel, _)| Some(kernel.name()) != name);
        let (kernel, sources) = selected.unzip();
        let (program, first_launch) = (Program::default(), Once::new());
        let sources = sources.cloned().unwrap_or_default();
        let code =
            KernelCode { program, kernel, kernel_names, sources, local_bytes, bytes, first_launch };
        Ok(code_by_entry.entry(entry).insert_entry(code.into()).get().clone())
    }
}

/// The module for `arch`. Without one, the driver has chosen code for a compatible chip, as it runs
/// bmg's on lnl, so every module in the binary is a candidate.
fn parse_modules(zebin: &[u8], arch: Arch) -> Result<Vec<Arc<Module>>, zebin::Error> {
    let parse = |arch| Module::parse_for(zebin, Some(arch)).map(Arc::new);
    match parse(arch) {
        Err(zebin::Error::Choice { held, .. }) => held.into_iter().map(parse).collect(),
        module => Ok(vec![module?]),
    }
}

/// The bytes up to and including the padding.
fn read_code(span: &Span) -> Vec<u8> {
    let lines = (0..span.len() / PADDING.len()).map(|line| span.bytes().read(line * PADDING.len()));
    let mut code: Vec<[u8; 64]> = lines.take_while(|line| *line != PADDING).collect();
    code.push(PADDING);
    code.into_flattened()
}

fn starts_with(span: &Span, code: &[u8]) -> bool {
    let (bytes, lines) = (span.bytes(), code.as_chunks::<64>().0);
    let mut lines = lines.iter().zip((0..).step_by(64));
    code.len() <= span.len() && lines.all(|(line, offset)| bytes.read::<[u8; 64]>(offset) == *line)
}

impl KernelCode {
    pub fn name(&self) -> &str {
        self.kernel.as_ref().map_or("(unnamed)", Resident::name)
    }

    pub fn locate_instruction(&self, arch: Arch, space: &AddressSpace, address: u64) -> Place {
        let Some(span) = space.find_span(address) else { return Place::unknown(address) };
        let mut bytes = vec![0; span.len().min(64)];
        span.bytes().read_into(0, &mut bytes);
        let location = self.kernel.as_ref().and_then(|kernel| kernel.locate(address, &bytes));
        location.unwrap_or_else(|| Place::in_code(arch, address, &bytes))
    }
}
