//! The test that is running. GoogleTest tells only callers of its API, which is usually linked
//! statically and not exported, so its functions are found in the symbol table.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::mem::transmute;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};

use super::modules::{LoadedModule, list_modules};

const GET_INSTANCE: &[u8] = b"_ZN7testing8UnitTest11GetInstanceEv";
const GET_CURRENT_TEST: &[u8] = b"_ZNK7testing8UnitTest17current_test_infoEv";
/// The constructor of `TestInfo`, whose parameters show the ABI of `std::string`.
const CONSTRUCTOR: &[u8] = b"_ZN7testing8TestInfoC";
const STRING_ABI: &[u8] = b"St7__cxx11";

static GOOGLE_TEST: LazyLock<Option<GoogleTest>> = LazyLock::new(|| {
    let is_candidate = |(index, module): &(usize, LoadedModule)| {
        let file_name = module.path.file_name().unwrap_or_default().to_string_lossy();
        *index == 0 || file_name.starts_with("libgtest")
    };
    let mut modules = list_modules().into_iter().enumerate().filter(is_candidate);
    modules.find_map(|(_, module)| GoogleTest::find(&module))
});

/// Static destructors may launch kernels after GoogleTest's own has run.
static IS_EXITING: AtomicBool = AtomicBool::new(false);

struct GoogleTest {
    /// The address of the `testing::UnitTest`.
    instance: usize,
    get_current_test: unsafe extern "C" fn(usize) -> *const TestInfo,
}

/// The start of `testing::TestInfo`.
#[repr(C)]
struct TestInfo {
    suite_name: CxxString,
    name: CxxString,
}

/// libstdc++'s `std::string`.
#[repr(C)]
struct CxxString(*const c_char, [usize; 3]);

/// GoogleTest's current test as `Suite.Name`, or else the test that the environment names.
pub fn get_current_test() -> Option<String> {
    let name = GOOGLE_TEST
        .as_ref()
        .filter(|_| !IS_EXITING.load(SeqCst))
        .and_then(GoogleTest::get_test_name);
    name.or_else(xesim::report::get_current_test)
}

impl GoogleTest {
    fn find(module: &LoadedModule) -> Option<Self> {
        // SAFETY: the process already runs from a mapping of this file.
        let bytes = unsafe { memmap2::Mmap::map(&File::open(&module.path).ok()?) }.ok()?;
        let file = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
        let symbols: Vec<_> = (file.symbols().chain(file.dynamic_symbols()))
            .filter(|symbol| symbol.is_definition())
            .filter_map(|symbol| Some((symbol.name_bytes().ok()?, symbol.address())))
            .filter(|(name, _)| name.starts_with(b"_ZN7testing8") || *name == GET_CURRENT_TEST)
            .collect();
        symbols.iter().find(|(name, _)| {
            name.starts_with(CONSTRUCTOR)
                && name.windows(STRING_ABI.len()).any(|it| it == STRING_ABI)
        })?;
        let find_address = |expected_name| {
            let (_, address) = symbols.iter().find(|(name, _)| *name == expected_name)?;
            Some(module.load_bias.wrapping_add(*address as usize))
        };
        let addresses = [find_address(GET_INSTANCE)?, find_address(GET_CURRENT_TEST)?];
        // SAFETY: the mangled names give the functions' types.
        let (instance, get_current_test) = unsafe {
            (
                transmute::<usize, unsafe extern "C" fn() -> usize>(addresses[0])(),
                transmute::<usize, unsafe extern "C" fn(usize) -> *const TestInfo>(addresses[1]),
            )
        };
        extern "C" fn record_exit() {
            IS_EXITING.store(true, SeqCst);
        }
        // SAFETY: this library is never unloaded. The handler runs before the instance's destructor.
        unsafe { libc::atexit(record_exit) };
        Some(Self { instance, get_current_test })
    }

    fn get_test_name(&self) -> Option<String> {
        // SAFETY: GoogleTest keeps each `TestInfo` until the program exits.
        unsafe {
            let TestInfo { suite_name, name } = (self.get_current_test)(self.instance).as_ref()?;
            let [suite_name, name] = [suite_name, name].map(|string| CStr::from_ptr(string.0));
            Some(format!("{}.{}", suite_name.to_string_lossy(), name.to_string_lossy()))
        }
    }
}
