//! Starts the program for each chip, and collects its processes' messages until it ends.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{env, thread};

use xesim::Arch;
use xesim::runtime::Options;
use xesim::toolchain::preload::Settings;

use super::process_tree::{ProcessTree, Termination};
use super::results::Results;
use super::{Args, environment};
use crate::console;
use crate::progress::Progress;
use crate::verdict::CommandResult;

/// A shell's exit status for a process that a signal ended is this plus the signal's number.
const SIGNAL_STATUS_BASE: i32 = 128;
const MAX_SIGNAL: i32 = 64;
const INCOMPLETE_STATUS: i32 = 2;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

pub fn run(args: Args) -> CommandResult {
    process::exit(supervise(&args)?)
}

fn supervise(args: &Args) -> Result<i32, Box<dyn Error>> {
    let Args { arch, findings, allow_no_kernels, command, simulation, .. } = args;
    simulation.check_paths(&list_inputs(command), findings.as_slice())?;
    let mut results = Results::new(arch.archs[0], findings.as_deref(), simulation)?;
    let processes = ProcessTree::new()?;

    let (mut program_failure, mut signal_status) = (None, None);
    for &arch in &arch.archs {
        let directory = tempfile::Builder::new().prefix("xesim-").tempdir()?;
        let settings = create_settings(args, arch, directory.path())?;
        results.start_run(arch);
        let termination = run_program(command, &settings, &processes, &mut results)?;
        let failure = report_termination(&termination);
        if failure.is_some_and(|status| (1..=MAX_SIGNAL).contains(&(status - SIGNAL_STATUS_BASE))) {
            results.mark_killed();
        }
        results.finish_run(&settings, *allow_no_kernels || failure.is_some());
        program_failure = program_failure.or(failure);
        if termination.signal.is_some() || termination.is_interrupted {
            signal_status = failure;
            break;
        }
        if results.must_stop() {
            break;
        }
    }
    results.write_outputs()?;

    let (gate, session) = (&simulation.gate, results.session());
    let status = i32::from(gate.choose_status(session));
    // A test runner fails after a finding too, which must not hide the status that was requested.
    let requested = gate.error_exitcode.map(|_| status).filter(|&status| status != 0);
    let incomplete = (!session.incomplete_reasons().is_empty()).then_some(INCOMPLETE_STATUS);
    Ok(signal_status.or(requested).or(program_failure).or(incomplete).unwrap_or(status))
}

fn create_settings(args: &Args, arch: Arch, directory: &Path) -> io::Result<Settings> {
    let tracing = &args.simulation.tracing;
    let settings = Settings {
        arch,
        directory: directory.canonicalize()?,
        trace: tracing.path.as_ref().map(|_| tracing.filter()),
        // This process applies the suppressions, which need not fit in an environment variable.
        options: Options { allow: Default::default(), ..args.simulation.options() },
        inspection: args.simulation.inspection.get_options().clone(),
        hang_timeout: Some(args.hang_timeout).filter(|timeout| !timeout.is_zero()),
    };
    settings.create_directories().map(|()| settings)
}

fn run_program(
    command: &[OsString],
    settings: &Settings,
    processes: &ProcessTree,
    results: &mut Results,
) -> Result<Termination, Box<dyn Error>> {
    let mut program = Command::new(&command[0]);
    environment::prepare(program.args(&command[1..]), settings)?;
    let socket = settings.socket();
    let listener = UnixListener::bind(&socket).map_err(|e| format!("{}: {e}", socket.display()))?;
    let (stop_reader, stop_writer) = io::pipe()?;
    let program = processes.spawn(&mut program);
    let program =
        program.map_err(|error| format!("cannot run {}: {error}", command[0].display()))?;

    let (has_ended, progress) = (AtomicBool::new(false), Progress::new());
    Ok(thread::scope(|scope| {
        scope.spawn(|| receive_messages(&listener, &has_ended, &stop_writer, &progress, results));
        let poller = (progress.is_enabled)
            .then(|| scope.spawn(|| show_progress(settings, &has_ended, &progress)));
        let termination = processes.wait(program, &stop_reader);
        has_ended.store(true, SeqCst);
        poller.iter().for_each(|poller| poller.thread().unpark());
        UnixStream::connect(&socket).and(termination)
    })?)
}

/// The files that the program may read: itself, its standard input, and any argument or `=value`.
fn list_inputs(command: &[OsString]) -> Vec<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&search_path).map(|directory| directory.join(&command[0]));
    let values = command.iter().filter_map(|argument| {
        argument.as_bytes().splitn(2, |&byte| byte == b'=').nth(1).map(OsStr::from_bytes)
    });
    let arguments = command.iter().map(Path::new).chain(values.map(Path::new));
    arguments.map(PathBuf::from).chain(on_path).chain(["/dev/stdin".into()]).collect()
}

/// Returns at the first connection without a message after `has_ended` is set.
fn receive_messages(
    listener: &UnixListener,
    has_ended: &AtomicBool,
    mut stop_writer: &PipeWriter,
    progress: &Progress,
    results: &mut Results,
) {
    let mut blocked_senders = Vec::new();
    for mut stream in listener.incoming().flatten() {
        let mut bytes = Vec::new();
        match stream.read_to_end(&mut bytes).map(|_| serde_json::from_slice(&bytes)) {
            Ok(Ok(message)) => {
                let reply = progress.clear_during(|| results.add_message(message));
                // The sender may have been killed since.
                let _ = stream.write_all(reply.as_bytes());
            }
            Ok(Err(error)) if !error.is_eof() => results.add_unreadable_message(&error),
            _ if has_ended.load(SeqCst) => break,
            // Its sender was killed.
            _ => {}
        }
        if results.must_stop() {
            if blocked_senders.is_empty() {
                let _ = stop_writer.write_all(b"\n");
            }
            // A sender waits for the end of its stream, so its launch does not complete.
            blocked_senders.push(stream);
        }
    }
}

/// Shows a launch once two polls have seen it. The program is usually waiting then, not printing.
fn show_progress(settings: &Settings, has_ended: &AtomicBool, progress: &Progress) {
    let mut previous_launch = None;
    while !has_ended.load(SeqCst) {
        let mut statuses = settings.read_kernel_statuses().into_iter();
        let running = statuses.find(|(_, status)| status.running_count > 0);
        let launch = running.as_ref().map(|(name, status)| (name.clone(), status.launch_count));
        match running.filter(|_| launch == previous_launch) {
            Some((name, status)) => progress.show(&name, status.groups_done, status.group_count),
            None => progress.clear_during(|| previous_launch = launch),
        }
        thread::park_timeout(PROGRESS_INTERVAL);
    }
}

/// Prints the signal that ended the run, if any, and returns the exit status unless it is success.
fn report_termination(termination: &Termination) -> Option<i32> {
    let &Termination { status, signal, is_stopped, .. } = termination;
    match (signal, status.signal()) {
        (Some(signal), _) => {
            console::err(&format!("xesim: terminated by {signal}\n"));
            Some(SIGNAL_STATUS_BASE + signal as i32)
        }
        _ if is_stopped => {
            console::err("xesim: --fail-fast stopped the program\n");
            None
        }
        (None, Some(signal)) => {
            console::err(&format!("xesim: the program was ended by {status}\n"));
            Some(SIGNAL_STATUS_BASE + signal)
        }
        (None, None) => status.code().filter(|&code| code != 0),
    }
}
