//! Kinds and numbers of allocations.

use crate::{CHIPS, exec};

#[test]
fn virtual_memory_is_contiguous_across_physical_objects() {
    for chip in CHIPS {
        exec(&format!("--arch {chip} python virtual_memory.py grow_and_remap")).assert_clean();
    }
}

#[test]
fn virtual_memory_ends_at_its_last_mapped_object() {
    let ended = exec("python virtual_memory.py overrun");
    assert_eq!(
        ended.finding()["message"],
        "4-byte store at offset 4194304 of virtual memory #1 (argument 0, x), which has 4194304 bytes"
    );
}

#[test]
fn every_allocating_opencl_function_gives_exact_bounds() {
    for chip in ["bmg", "lnl"] {
        let ended = exec(&format!("--arch {chip} python allocators.py overrun_each"));
        let findings = ended.json["findings"].as_array().unwrap().iter();
        let sizes: Vec<_> = findings.map(|finding| &finding["buffer"]["bytes"]).collect();
        assert_eq!(sizes, [4000, 4000, 4000, 4032, 4000, 4000, 4000, 4000], "{}", ended.err);
    }
}

#[test]
fn small_buffers_use_no_host_mappings() {
    for chip in ["bmg", "lnl"] {
        exec(&format!("--arch {chip} python allocators.py hold_many")).assert_clean();
    }
}

const APIS: [&str; 2] = ["opencl", "level_zero"];

#[test]
fn a_freed_address_is_not_reused_at_once() {
    for (api, chip) in APIS.into_iter().flat_map(|api| [(api, "bmg"), (api, "lnl")]) {
        let run = |fault| exec(&format!("--arch {chip} python lifetimes.py reuse {api} {fault}"));
        run(0).assert_clean();
        let ended = run(1);
        assert_eq!(ended.finding()["rule"], "use-after-free", "{}", ended.err);
        let names_first =
            |line: &str| line.contains(" #1") && line.ends_with("which has been freed");
        assert!(ended.err.lines().any(names_first), "{}", ended.err);
    }
}

#[test]
fn leaks_are_listed_by_backtrace_only_on_request() {
    for api in APIS {
        let run =
            |check, fault| exec(&format!("--check {check} python lifetimes.py leak {api} {fault}"));
        run("leaks", 0).assert_clean();
        run("all", 1).assert_clean();
        let ended = run("leaks", 1);
        let finding = ended.finding();
        assert_eq!(finding["rule"], "leak");
        assert!(ended.err.contains("#1 and 1 more, with 800 bytes in all, are never freed"));
        assert!(finding["allocation_backtrace"].to_string().contains("lifetimes.py"));
    }
}

#[test]
fn marked_pieces_of_a_pool_are_checked_like_allocations() {
    for api in APIS {
        exec(&format!("python lifetimes.py pieces {api} 0")).assert_clean();
        let ended = exec(&format!("python lifetimes.py pieces {api} 1"));
        let findings = ended.json["findings"].as_array().unwrap();
        let rules = Vec::from_iter(findings.iter().map(|finding| &finding["rule"]));
        assert_eq!(rules, ["out-of-bounds", "use-after-free"], "{}", ended.err);
        assert!(ended.err.contains("store at offset 1000 of pool piece #1"), "{}", ended.err);
        assert!(findings[1]["free_backtrace"].to_string().contains("lifetimes.py"));
    }
    exec("--allow-no-kernels env -u LD_PRELOAD python lifetimes.py outside none 0").assert_clean();
}
