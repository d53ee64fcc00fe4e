//! Runs the program, and terminates all of its processes when xesim is terminated.

use std::collections::HashSet;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How the program ended.
pub struct Termination {
    pub status: ExitStatus,
    /// The signal that terminated xesim itself.
    pub signal: Option<Signal>,
    /// Whether the terminal sent Ctrl-C while it ran.
    pub is_interrupted: bool,
    /// Whether xesim terminated it at the caller's request.
    pub is_stopped: bool,
}

pub struct ProcessTree {
    signals: SignalFd,
    original_mask: SigSet,
    /// Children that xesim had before the program started, such as a shell's `>(tee log)`.
    unrelated_children: HashSet<Pid>,
}

impl ProcessTree {
    /// Defers termination signals until [`wait`](Self::wait). Call it before any thread starts.
    pub fn new() -> io::Result<Self> {
        let mut handled = SigSet::from(Signal::SIGCHLD);

        for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
            // A signal that is ignored, as under `nohup`, stays ignored.
            if !is_ignored(signal)? {
                handled.add(signal);
            }
        }
        // SAFETY: this installs no handler. An ignored SIGCHLD would discard the program's status.
        unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let original_mask = handled.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // Orphans stay descendants.
        prctl::set_child_subreaper(true)?;
        let has_children = wait_for_any_child().is_ok();
        let children = if has_children { list_descendants(&HashSet::new()) } else { Vec::new() };
        Ok(Self {
            signals: SignalFd::with_flags(
                &handled,
                SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK,
            )?,
            original_mask,
            unrelated_children: children.into_iter().collect(),
        })
    }

    /// Starts the program, which gets SIGTERM if xesim is killed.
    pub fn spawn(&self, program: &mut Command) -> io::Result<Pid> {
        let mask = self.original_mask;
        let prepare =
            move || Ok(prctl::set_pdeathsig(Signal::SIGTERM).and(mask.thread_set_mask())?);
        // SAFETY: between fork and exec, this makes only two system calls.
        let child = unsafe { program.pre_exec(prepare) }.spawn()?;
        Ok(Pid::from_raw(child.id().cast_signed()))
    }

    /// Waits for the program, and terminates all of its processes if `stop` becomes readable.
    pub fn wait(&self, program: Pid, stop: &impl AsFd) -> io::Result<Termination> {
        let mut is_interrupted = false;
        loop {
            let sources = [self.signals.as_fd(), stop.as_fd()];
            let mut sources = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
            poll(&mut sources, PollTimeout::NONE)?;
            while let Some(info) = self.signals.read_signal()? {
                match Signal::try_from(info.ssi_signo.cast_signed())? {
                    Signal::SIGCHLD => {}
                    // The terminal has sent Ctrl-C to the program too, which may choose to continue.
                    Signal::SIGINT if info.ssi_code == libc::SI_KERNEL => is_interrupted = true,
                    signal => return Ok(self.terminate(program, signal)),
                }
            }
            if let Some(status) = reap_children(program) {
                return Ok(Termination { status, signal: None, is_interrupted, is_stopped: false });
            }
            if sources[1].any() == Some(true) {
                let termination = self.terminate(program, Signal::SIGTERM);
                return Ok(Termination { signal: None, is_stopped: true, ..termination });
            }
        }
    }

    fn terminate(&self, program: Pid, signal: Signal) -> Termination {
        // The first delay spares a second signal to processes that got it with the process group.
        let mut steps = vec![(250, signal), (2000, Signal::SIGTERM), (5000, Signal::SIGKILL)];
        steps.dedup_by_key(|&mut (_, signal)| signal);
        let (start, mut status) = (Instant::now(), None);
        loop {
            status = reap_children(program).or(status);
            let descendants = list_descendants(&self.unrelated_children);
            let is_finished = descendants.is_empty() || start.elapsed().as_millis() > 6000;
            if is_finished {
                let status = status.unwrap_or(ExitStatus::from_raw(signal as i32));
                return Termination {
                    status,
                    signal: Some(signal),
                    is_interrupted: false,
                    is_stopped: false,
                };
            }
            if let (delay_milliseconds, signal) = steps[0]
                && start.elapsed().as_millis() >= delay_milliseconds
            {
                for descendant in descendants {
                    // It may have exited since it was listed.
                    let _ = signal::kill(descendant, signal);
                }
                if steps.len() > 1 {
                    steps.remove(0);
                }
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

fn is_ignored(signal: Signal) -> io::Result<bool> {
    // SAFETY: all zeros is a valid `sigaction`, which the call overwrites.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        nix::errno::Errno::result(libc::sigaction(signal as _, std::ptr::null(), &raw mut action))?;
        Ok(action.sa_sigaction == libc::SIG_IGN)
    }
}

/// Reaps one child that has exited, without blocking. Fails if there are no children.
fn wait_for_any_child() -> nix::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` is writable. nix's wrapper loses the status after a real-time signal.
    let id =
        nix::errno::Errno::result(unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) })?;
    Ok((id != 0).then(|| (Pid::from_raw(id), ExitStatus::from_raw(status))))
}

/// Reaps all children that have exited, and returns the status of `program` if it is one.
fn reap_children(program: Pid) -> Option<ExitStatus> {
    let exited = std::iter::from_fn(|| wait_for_any_child().ok().flatten());
    exited.fold(None, |found, (id, status)| found.or((id == program).then_some(status)))
}

/// This process's descendants, without the subtrees of `excluded`.
fn list_descendants(excluded: &HashSet<Pid>) -> Vec<Pid> {
    let read_ids = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The state and the parent's id follow the command's name, which is in parentheses.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        Some((id, Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<_> =
        entries.filter_map(read_ids).filter(|(id, _)| !excluded.contains(id)).collect();
    let (mut tree, mut index) = (vec![Pid::this()], 0);
    while let Some(&parent) = tree.get(index) {
        tree.extend(others.extract_if(.., |(_, other)| *other == parent).map(|(id, _)| id));
        index += 1;
    }
    tree.split_off(1)
}
