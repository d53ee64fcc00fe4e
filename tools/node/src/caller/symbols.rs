//! Symbolizes native code addresses.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use addr2line::Loader;
use parking_lot::Mutex;
use xesim::report::Frame;

use super::modules::{LoadedModule, list_modules};

/// The libraries between a program's API call and this library.
const LOADERS: [&str; 3] = ["libOpenCL.", "libze_loader.", "libze_tracing_layer."];

/// The frames at each module and offset. A finding may repeat in every launch.
static CACHE: Mutex<BTreeMap<(PathBuf, u64), Vec<Frame>>> = Mutex::new(BTreeMap::new());

/// The frames at `addresses`, inlined calls included, from the first that is outside the API loaders.
pub fn symbolize_addresses(addresses: &[usize]) -> Vec<Frame> {
    let (modules, mut loaders, mut frames) = (list_modules(), HashMap::new(), Vec::new());
    let mut cache = CACHE.lock();
    for &address in addresses {
        let module = modules.iter().find(|module| module.addresses.contains(&address));
        let Some(LoadedModule { path, load_bias, .. }) = module else { continue };
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        if frames.is_empty() && LOADERS.iter().any(|prefix| file_name.starts_with(prefix)) {
            continue;
        }
        let offset = address.wrapping_sub(*load_bias) as u64;
        frames.extend_from_slice(cache.entry((path.clone(), offset)).or_insert_with(|| {
            let loader = loaders.entry(path).or_insert_with(|| Loader::new(path).ok());
            let module = Some(path.display().to_string());
            let frame = Frame { module, offset: Some(offset), ..Frame::default() };
            match loader {
                Some(loader) => find_frames(loader, offset, frame),
                None => vec![frame],
            }
        }));
    }
    // The C library's start-up code calls `main`.
    let main_index = frames.iter().position(|frame| frame.function.as_deref() == Some("main"));
    frames.truncate(main_index.map_or(usize::MAX, |index| index + 1));
    frames
}

/// Completes `frame` from the debug information, or else from the symbol table.
fn find_frames(loader: &Loader, offset: u64, mut frame: Frame) -> Vec<Frame> {
    let symbol = loader.find_symbol(offset);
    frame.function = symbol.map(|name| addr2line::demangle_auto(name.into(), None).into());
    let (mut entries, mut frames) = (loader.find_frames(offset), Vec::new());
    while let Ok(entries) = &mut entries
        && let Ok(Some(entry)) = entries.next()
    {
        let function = entry.function.and_then(|name| Some(name.demangle().ok()?.into()));
        let (file, line) = entry.location.map_or((None, None), |it| (it.file, it.line));
        frames.push(Frame { function, file: file.map(Into::into), line, ..frame.clone() });
    }
    match frames.last_mut() {
        Some(outermost) => outermost.function = frame.function.or(outermost.function.take()),
        None => frames.push(frame),
    }
    frames
}
