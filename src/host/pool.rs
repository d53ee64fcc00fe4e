//! The private pools that run work-groups.

use std::sync::{LazyLock, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The cores that this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Lends `work` a pool of `threads`. No other launch has it meanwhile, since one may wait for another.
pub fn lend<T>(threads: usize, work: impl FnOnce(&ThreadPool) -> T) -> T {
    /// Each with the process that built it: a forked child has none of its parent's threads.
    static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());
    let (idle, process) =
        (|| IDLE.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    let suits = |(owner, pool): &mut (u32, ThreadPool)| {
        *owner == process && pool.current_num_threads() == threads
    };
    let kept = idle().extract_if(.., suits).next();
    let (_, pool) = kept.unwrap_or_else(|| {
        let builder =
            ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("xesim-{n}"));
        (process, builder.build().expect("the host can start threads"))
    });
    let result = work(&pool);
    idle().push((process, pool));
    result
}
