//! Explains a segmentation fault whose cause is a host access to device memory.
//!
//! The handler is installed before the driver's, which migrates shared USM and forwards other faults.

use std::ffi::{c_int, c_void};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{mem, ptr, thread};

use xesim::toolchain::preload::Message;

use crate::caller::{Backtrace, get_current_test};
use crate::device::Device;
use crate::memory::ApiAllocation;

/// How long the handler waits for the report. The faulting thread may hold a lock that it needs.
const REPORT_TIMEOUT: Duration = Duration::from_secs(20);

static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

/// Installs the handler, once.
pub fn install_fault_handler() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the type that `SA_SIGINFO` selects.
    PREVIOUS_ACTION.get_or_init(|| unsafe {
        let mut previous: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &raw mut previous);
        let action = wrap_action(previous);
        libc::sigaction(libc::SIGSEGV, &raw const action, ptr::null_mut());
        previous
    });
}

fn wrap_action(action: libc::sigaction) -> libc::sigaction {
    libc::sigaction {
        sa_sigaction: handle_fault as *const () as libc::sighandler_t,
        sa_flags: action.sa_flags | libc::SA_SIGINFO,
        ..action
    }
}

/// Performs `sigaction` for SIGSEGV through `set_action`, if the handler has replaced the default
/// action, so that callers see that default. Intel's compiler recovers from its own crashes only then.
pub fn emulate_default_action(
    new_action: Option<libc::sigaction>,
    set_action: impl FnOnce(Option<&libc::sigaction>, &mut libc::sigaction) -> c_int,
) -> Option<(c_int, libc::sigaction)> {
    let default = *PREVIOUS_ACTION.get().filter(|action| action.sa_sigaction == libc::SIG_DFL)?;
    let (substitute, mut old_action) = (wrap_action(default), default);
    let new_action =
        new_action.map(|it| if it.sa_sigaction == libc::SIG_DFL { substitute } else { it });
    let status = set_action(new_action.as_ref(), &mut old_action);
    Some((
        status,
        if old_action.sa_sigaction == substitute.sa_sigaction { default } else { old_action },
    ))
}

unsafe extern "C" fn handle_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    // SAFETY: the kernel passes both structures, and a handler may ignore its last two arguments.
    unsafe {
        // A process sends a signal with a code of 0 or less.
        let is_fault = (*info).si_code > 0;
        if let Some(device) = Device::get_owned().filter(|_| is_fault) {
            explain_fault(device, &*info, &*context.cast());
        }
        match PREVIOUS_ACTION.get().map_or(libc::SIG_DFL, |action| action.sa_sigaction) {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler => mem::transmute::<usize, Handler>(handler)(signal, info, context),
        }
    }
}

/// Returns at once, without allocating, unless the fault is in device memory: runtimes such as Java's
/// handle faults routinely.
fn explain_fault(device: &'static Device, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    let (instruction, registers) = read_registers(context);
    // SAFETY: a fault's information includes an address.
    let fault_address = [unsafe { info.si_addr() }.addr() as u64];
    // x86 reports no address for a non-canonical one, which pvc's are. A register then holds it.
    let has_address = info.si_code != libc::SI_KERNEL;
    let candidates = if has_address { &fault_address[..] } else { &registers[..] };
    let Some((address, start, allocation)) = candidates.iter().find_map(|&address| {
        let (start, allocation) =
            device.address_spaces.try_find_map(|space| space.find_device_allocation(address))?;
        Some((address, start, allocation))
    }) else {
        return;
    };
    let (test, backtrace) = (get_current_test(), Backtrace::capture_interrupted(instruction));
    let (sender, receiver) = mpsc::channel::<()>();
    // Symbolization needs more stack than an alternate signal stack has.
    let _ = thread::Builder::new().spawn(move || {
        let offset = has_address.then_some(address - start);
        let text = format_explanation(&allocation, offset, test, &backtrace);
        device.engines.reporter.send_message(&Message::HostAccess { text });
        drop(sender);
    });
    let _ = receiver.recv_timeout(REPORT_TIMEOUT);
}

fn format_explanation(
    ApiAllocation { name, size, history, .. }: &ApiAllocation,
    offset: Option<u64>,
    test: Option<String>,
    backtrace: &Backtrace,
) -> String {
    let format_frames = |backtrace: &Backtrace| {
        Vec::from_iter(backtrace.symbolize().iter().map(ToString::to_string)).join("\n     ")
    };
    let facts = [
        ("test", test),
        ("accessed by", Some(format_frames(backtrace))),
        ("allocated by", history.allocated_at.as_deref().map(format_frames)),
        ("freed by", history.freed_at.get().map(|backtrace| format_frames(backtrace))),
        (
            "note",
            Some("device memory is not mapped on the host, so the program gets SIGSEGV".into()),
        ),
        ("help", Some("copy it with a queue, or allocate host or shared USM instead".into())),
    ];
    let lines =
        facts.into_iter().filter_map(|(name, text)| Some(format!(" = {name}: {}\n", text?)));
    let location = offset.map_or_default(|offset| format!("offset {offset} of "));
    let title = format!("the host accesses {location}{name}, which has {size} bytes");
    format!("error: {title}\n{}\n", String::from_iter(lines))
}

/// The instruction pointer and the general registers.
#[cfg(target_arch = "x86_64")]
fn read_registers(context: &libc::ucontext_t) -> (usize, [u64; 16]) {
    let registers = &context.uc_mcontext.gregs;
    (registers[libc::REG_RIP as usize] as usize, std::array::from_fn(|it| registers[it] as u64))
}

#[cfg(target_arch = "aarch64")]
fn read_registers(context: &libc::ucontext_t) -> (usize, [u64; 31]) {
    (context.uc_mcontext.pc as usize, context.uc_mcontext.regs)
}
