use std::fs;

use crate::Bench;

/// A 60 x 64 x `k` product of dense matrices.
fn gemm(kernel: &str, element: &str, k: u32) -> String {
    format!(
        "--kernel gemm_{kernel} --global 32,4 --arg random:{element}:64x{k} \
         --arg random:{element}:{k}x64 --arg zeros:i32:64x64 \
         --arg i32:60 --arg i32:64 --arg i32:{k} --arg i32:{k} --arg i32:64 --arg i32:64"
    )
}

const BINARY: &str = "root/opencl/bin/gemm.bmg.zebin";

#[test]
fn a_whole_gemm_gives_what_xesim_run_does() {
    let (bench, gemm) = (Bench::new(), gemm("int8", "i8", 96));
    bench.xesim(&format!("run {BINARY} {gemm} --save 2=ours.bin")).expect(0, &[]);
    let ours = fs::read(bench.path("ours.bin")).unwrap();
    assert!(ours.iter().any(|&byte| byte != 0));

    let all = ["2 (c): 4096 of 4096 elements as simulated"];
    for api in ["opencl", "level-zero"] {
        bench
            .simulated("bmg", api, &format!("run {BINARY} {gemm} --save 2={api}.bin"))
            .expect(0, &all);
    }
    for theirs in ["opencl.bin", "level-zero.bin"] {
        assert!(fs::read(bench.path(theirs)).unwrap() == ours, "{theirs} differs");
    }
}

#[test]
fn emulated_builtins_give_what_intels_compiler_does() {
    let run = "run root/tools/record/tests/record/tiles.cl --options=-cl-std=CL3.0 --global 16 \
        --arg random:i8:32x64 --arg random:f32:32x16 --arg zeros:i32:16x16";
    Bench::new().on_cpu(run).expect(0, &["2 (out): 256 of 256 elements as simulated"]);
}

#[test]
fn every_form_of_argument_reaches_the_device() {
    let bench = Bench::new();
    let source = "typedef struct { int add; ulong from; } pair;
        kernel void k(pair p, global int *out, global int *none, local int *shared) {
            int given = ((global int *)p.from)[get_local_id(0)];
            shared[get_local_id(0)] = given + p.add + get_global_id(0) + !none;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_local_id(0)] = shared[3 - get_local_id(0)];
        }";
    fs::write(bench.path("k.cl"), source).unwrap();
    fs::write(bench.path("in.bin"), [0, 10, 20, 30, 40].map(i32::to_le_bytes).concat()).unwrap();
    let run = "run k.cl --options=-cl-std=CL3.0 --global 4 --local 4 --offset 100 \
        --arg struct:i32:1000;in.bin+4 --arg zeros:i32:6+8 --arg null --arg local:16 --save 1=out.bin";
    bench.simulated("bmg", "level-zero", run).expect(0, &[]);
    let expected = [0, 0, 1144, 1133, 1122, 1111].map(i32::to_le_bytes).concat();
    assert_eq!(fs::read(bench.path("out.bin")).unwrap(), expected);
    bench.simulated("bmg", "opencl", run).expect(2, &["needs --api level-zero"]);
}

#[test]
fn a_kernel_with_errors_is_not_launched() {
    let (bench, run) =
        (Bench::new(), format!("run {BINARY} {} --save 2=c.bin", gemm("bf16", "bf16", 34)));
    bench.simulated("bmg", "opencl", &run).expect(1, &["pitch-alignment", "was not launched"]);
    assert!(!bench.path("c.bin").exists());
    bench.on_cpu(&run).expect(2, &["only OpenCL C"]);
}
