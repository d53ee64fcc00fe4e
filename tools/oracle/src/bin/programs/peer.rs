//! Runs a module on Intel's OpenCL runtime for CPUs.
//!
//! That happens in a second process, which has the runtime's environment and may crash alone.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use ocl::{Buffer, Context, Kernel, Platform, Program, Queue};

use crate::cache::cached;
use crate::case::{Module, THREE};
use crate::data;

const SUB_GROUPS: &str = include_str!("peer.cl");

/// The output of each kernel.
pub fn run(module: &Module, cache: Option<&Path>) -> Result<Vec<Vec<u8>>> {
    let bytes = cached(cache, (module, SUB_GROUPS, data::input()), || {
        let mut request = tempfile::tempfile()?;
        request.write_all(&serde_json::to_vec(module)?)?;
        request.rewind()?;
        let mut child = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../peers"));
        child.arg("intel-cpu").arg(std::env::current_exe()?).arg("--be-the-peer");
        let done = child.env("CL_CONFIG_CPU_VECTORIZER_MODE", "1").stdin(request).output()?;
        let log = String::from_utf8_lossy(&done.stderr);
        ensure!(done.status.success(), "the CPU runtime ended with {}\n{log}", done.status);
        Ok(done.stdout)
    })?;
    let lengths = module.kernels.iter().map(|(_, sizes)| sizes.blank_output().len());
    ensure!(lengths.clone().sum::<usize>() == bytes.len(), "the CPU runtime wrote stray output");
    let mut bytes = bytes.into_iter();
    Ok(lengths.map(|length| bytes.by_ref().take(length).collect()).collect())
}

/// The second process: reads a module, and writes its kernels' outputs.
pub fn serve() -> Result<()> {
    let module: Module = serde_json::from_reader(io::stdin().lock())?;
    let context = Context::builder().platform(Platform::first()?).build()?;
    let queue = Queue::new(&context, context.devices()[0], None)?;
    let program = Program::builder()
        .src(SUB_GROUPS)
        .src(module.source)
        .cmplr_opt(module.options)
        .build(&context)?;
    let upload = |bytes: &[u8]| {
        Buffer::builder().queue(queue.clone()).len(bytes.len()).copy_host_slice(bytes).build()
    };
    let input = upload(&data::input())?;
    for (name, sizes) in module.kernels {
        let mut bytes = sizes.blank_output();
        let output = upload(&bytes)?;
        let mut kernel = Kernel::builder();
        kernel.program(&program).name(name).queue(queue.clone());
        kernel.global_work_size(sizes.global).local_work_size(sizes.local);
        let kernel = kernel.arg(&input).arg(&output).arg(THREE).build()?;
        // SAFETY: programs keep within their two buffers, and this process does nothing else.
        unsafe { kernel.enq()? };
        output.read(&mut bytes).enq()?;
        io::stdout().write_all(&bytes)?;
    }
    Ok(())
}
