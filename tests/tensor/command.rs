use std::process::Command;

use serde_json::{Value, json};
use xesim::data::{Array, ArrayFile, Element};
use zerocopy::IntoBytes;

const NN: &str = "Contraction_l_Ailk_Bljk_Cijk_Dijk";

/// The exit status, and all that was printed.
fn xesim(arguments: &str) -> (i32, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_xesim")).args(arguments.split(' ')).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

fn json(arguments: &str) -> (i32, Value) {
    let (status, text) = xesim(&format!("{arguments} --json"));
    (status, serde_json::from_str(&text).expect(&text))
}

fn assert_says(arguments: &str, status: i32, parts: &[&str]) {
    let (actual, text) = xesim(arguments);
    assert!(
        actual == status && parts.iter().all(|part| text.contains(part)),
        "{arguments}: {actual}, {text}"
    );
}

#[test]
fn a_plan_gives_descriptors_or_the_rule_and_the_cure() {
    let matx = "plan --shape 5x4 --type int --slice 1:3 --clone 0,2 --permute 1,0,2";
    assert_says(
        matx,
        1,
        &["[2, 2, 4], strides [4, 0, 1], offset 4", "width-min: rows have 16 bytes", "copy into"],
    );
    assert_says("plan --shape 64,132 --type bf16 --arch pvc", 0, &["legal", "pitch=264B"]);
    assert_says(
        "plan --shape 64,132 --type bf16",
        1,
        &["bmg, lnl, ptl\n  fault  pitch-alignment", "pad the pitch to 136"],
    );

    assert_says(
        "plan --shape 1000000000,2,16 --strides 1,1000000000001,1",
        1,
        &["pitch-max", "copy into"],
    );

    let (status, answer) =
        json("plan --shape 16,32 --strides 256,1 --offset 4 --tile 8x16 --arch bmg");
    let (plan, last) = (&answer["plans"][0], &answer["plans"][0]["descriptors"][3]);
    assert_eq!(
        (status, &plan["cures"], &plan["count"]),
        (1, &json!([{"cure": "shift"}]), &json!(4))
    );
    assert_eq!(
        json!([last["base"], last["x"], last["y"], last["width_bytes"]]),
        json!(["0x0", 20, 8, 144])
    );
}

#[test]
fn an_odd_width_is_cured_by_a_wider_surface() {
    let logits = "plan --shape 1024,50257 --strides 50272,1 --type bf16 --op store --arch bmg";
    assert_says(logits, 1, &["a surface of 50258 columns", "width=100516B", "pitch=100544B"]);
    assert_says("plan --shape 64,256 --type torch.uint4", 0, &["u4 [64, 256]", "width=128B"]);
}

#[test]
fn shifted_descriptors_are_listed_first() {
    let (_, answer) =
        json("plan --shape 2,99999999,8,16 --strides 4,256,32,1 --arch bmg --limit 1");
    assert_eq!(answer["plans"][0]["descriptors"][0]["x"], 4);
}

/// The expected values are what NumPy gives for `arange(24).reshape(2, 3, 4)`.
#[test]
fn a_view_of_a_file_is_printed_saved_and_prefetched() {
    let command = "tensor tests/run/arrays/two.npz:w";
    for (options, expected) in [
        ("--slice -1,-2:,:-2", &[16, 17, 20, 21][..]),
        ("--slice 0,1,-2::-1", &[6, 5, 4]),
        ("--slice 0,1,3:0:-2", &[7, 5]),
        ("--slice 0,1,1:3:-1", &[6, 5]),
        ("--slice :,2,-1 --clone 0,2 --permute 1,0", &[11, 11, 23, 23]),
    ] {
        let expected = Vec::from_iter(expected.iter().copied().map(f64::from));
        assert_eq!(json(&format!("{command} {options}")).1["values"], json!(expected), "{options}");
    }
    assert_says(&format!("{command} --slice -3"), 2, &["index -3 is outside axis 0 of extent 2"]);
    assert_says(&format!("{command} --shape 5,5"), 2, &["needs 100 bytes"]);

    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().join("view.npy").display().to_string();
    let (status, run) =
        json(&format!("{command} --slice :,1,::3 --permute 1,0 --prefetch --out {out}"));
    assert_eq!((status, &run["statistics"]["block_prefetches"]), (0, &json!(1)));
    let saved = out.parse::<ArrayFile>().unwrap().read().unwrap();
    assert_eq!(saved.bytes(), [4f32, 16.0, 7.0, 19.0].as_bytes());
}

#[test]
fn operations_take_types_scalars_and_named_sizes() {
    let attention =
        "contract bhqd,bhkd->bhqk --sizes b=2,h=3,q=37,k=41,d=80 --type bf16 --arch all";
    assert_says(attention, 0, &["all 9102 elements match"]);
    let (status, run) =
        json("contract ki,kj->ij --sizes k=33,j=40,i=48 --type f16 --out-type bf16");
    assert_eq!((status, &run["copies"]), (0, &json!([])));
    let expected = json!({"type": "bf16", "shape": [48, 40], "strides": [40, 1], "offset": 0});
    assert_eq!(run["contraction"]["tensors"]["D"], expected);

    for element in ["f16", "bfloat16", "f32", "f64", "i32"] {
        let command = format!("elementwise k*a/b+c --scalar k=-3 --sizes 37,5 --type {element}");
        assert_says(&command, 0, &["D = -3.0 * A / B + C", "all 185 elements match"]);
    }
}

#[test]
fn a_contraction_is_verified_and_its_copies_are_reported() {
    assert_says(
        &format!("contract {NN} --sizes 5,6,4,2"),
        0,
        &["Sum[l]", "A is copied: rows have 20 bytes", "all 120 elements"],
    );
    let (status, run) = json(
        "contract Contraction_l_AlikC_Bjlk_Cijk_Dijk --sizes 5,6,4,2 --alpha -1+2i --beta 0.5 --ldd 9",
    );
    assert_eq!(
        (status, &run["kernel"], &run["comparison"]["wrong"]),
        (0, &json!("contract_c32"), &json!(0))
    );
    let problem = &run["contraction"];
    assert_eq!(
        (&problem["alpha"], &problem["tensors"]["D"]["strides"]),
        (&json!([-1.0, 2.0]), &json!([1, 9, 54]))
    );

    let large = format!("contract {NN} --sizes 1534,3481,28,2147 --beta 1 --plan");
    assert_says(
        &large,
        1,
        &["6136 bytes apart", "matrix [1] of the batch", "pad the pitch to 1536"],
    );
    assert_says(
        &format!("{large} --lda 1536 --ldb 2176 --ldc 1536 --ldd 1568"),
        0,
        &["D runs in place"],
    );
}

#[test]
fn given_arrays_are_indexed_as_numpy_shows_them() {
    let directory = tempfile::tempdir().unwrap();
    let [a, b, d] =
        ["a.npy", "b.npy", "d.npy"].map(|name| directory.path().join(name).display().to_string());
    let file = |path: &str| path.parse::<ArrayFile>().unwrap();
    for (path, shape) in [(&a, [2, 3]), (&b, [3, 2])] {
        let mut array = Array::zeros(Element::F32, &shape).unwrap();
        array.bytes_mut().copy_from_slice([1f32, 2.0, 3.0, 4.0, 5.0, 6.0].as_bytes());
        file(path).write(&array).unwrap();
    }
    assert_says(
        &format!("contract Contraction_l_Ail_Blj_Cij_Dij --a {a} --b {b} --out {d}"),
        0,
        &[],
    );
    assert_eq!(file(&d).read().unwrap().bytes(), [22f32, 28.0, 49.0, 64.0].as_bytes());
    assert_says(
        &format!("elementwise D[i,j]=A[i,j]+B[j,i] --input a={a} --input b={b} --out {d}"),
        0,
        &[],
    );
    assert_eq!(file(&d).read().unwrap().bytes(), [2f32, 5.0, 8.0, 6.0, 9.0, 12.0].as_bytes());

    assert_says(
        &format!("contract Contraction_l_Ail_Blj_Cij_Dij --a {a} --b {a}"),
        2,
        &["index l has extent 3 in A, but 2 in B"],
    );
    assert_says(
        &format!("elementwise a+b --input a={a} --input b={b}"),
        2,
        &["B is f32 [2, 3]", "[3, 2]"],
    );
}

#[test]
fn an_elementwise_formula_is_verified_and_traced() {
    let directory = tempfile::tempdir().unwrap();
    let trace = directory.path().join("trace.jsonl");
    let (status, run) = json(&format!(
        "elementwise D[c,w]=2*A[w,c] --sizes 16,16 --strides a=1,32 --trace {}",
        trace.display()
    ));
    assert_eq!(
        (status, &run["copies"], &run["comparison"]["compared"]),
        (0, &json!([]), &json!(256))
    );
    assert_eq!(run["statistics"]["block_loads"], 2, "a square is two transposed loads");
    assert!(std::fs::read_to_string(trace).unwrap().contains("elementwise"));
}

#[test]
fn every_command_accepts_the_same_type_names() {
    for (names, element, arithmetic) in [
        (&["bf16", "bfloat16", "torch.bfloat16", "ml_dtypes.BFloat16"][..], "bf16", "bf16"),
        (&["half", "float16", "np.float16", "fp16"], "f16", "f16"),
        (&["i8", "int8", "char", "torch.int8"], "i8", "int8"),
        (&["c32", "c64", "complex64", "torch.cfloat"], "c64", "c32"),
        (&["tf32"], "f32", "tf32"),
    ] {
        for name in names {
            assert_eq!(
                json(&format!("plan --shape 4,64 --type {name}")).1["view"]["type"],
                element
            );
            let (_, plan) = json(&format!("contract {NN} --sizes 1,1,1,1 --plan --type {name}"));
            assert_eq!(plan["contraction"]["type"], arithmetic);
            let parse_spec = |name| format!("zeros:{name}:4").parse::<xesim::data::Spec>().unwrap();
            assert_eq!(parse_spec(name), parse_spec(&element));
        }
    }
    assert_eq!(json("gemm 8 32 32 --type torch.float16").1["gemm"]["type"], "f16");
    // PyTorch's complex32 is a pair of f16, and its fnuz types have another exponent bias.
    for name in ["complex32", "float8_e4m3fnuz"] {
        assert_says(&format!("plan --shape 4,64 --type {name}"), 2, &[name, "the choices are"]);
    }
}

#[test]
fn unusable_requests_are_refused_with_the_cause() {
    for (arguments, cause) in [
        ("plan --shape 4,0", "extent 0"),
        ("plan --shape 4,4 --strides 1", "1 strides"),
        ("plan --shape 64,64 --vnni", "vnni-element"),
        ("plan --shape 64,64 --tile 8", "rows and columns"),
        (&format!("contract {NN} --sizes 5,6,4"), "takes 4 sizes, for ijkl"),
        (&format!("contract {NN} --sizes 5,0,4,2"), "index j has size 0"),
        (&format!("contract {NN} --sizes 99999,99999,9,2"), "the limit is 4 GiB"),
        (&format!("contract {NN} --sizes 5,6,4,2 --lda 4"), "below its first extent"),
        (&format!("contract {NN} --sizes 5,6,4,2 --d-strides 1,0"), "D may overlap"),
        (&format!("contract {NN} --sizes 5,6,4,2 --type int8 --alpha 0.5"), "integer"),
        (&format!("contract {NN}C --sizes 5,6,4,2 --type f32"), "D is conjugated"),
        (&format!("contract {NN} --sizes 999999,1,1,9999 --a-strides 0,0"), "the limit is 4 GiB"),
        ("contract ik,kj->ij --sizes i=1,j=2", "no size for index k"),
        ("contract ik,kj->ij --sizes i=1,j=2,x=3", "x is not one of [i, j, k]"),
        ("contract ik,kj->ix --sizes 1", "output index x is in neither"),
        ("contract ii,ij->j --sizes 1", "diagonals are not supported"),
        ("contract ij->ji --sizes 1", "the operand count is 1"),
        ("contract i,i --sizes 1 --type int8 --out-type f16", "D holds f16, but in int8"),
        ("elementwise exp(a) --sizes 9 --type i32", "exp needs a floating-point type"),
        ("elementwise a*1.5 --sizes 9 --type i32", "1.5 is not an i32"),
        ("elementwise a*1e99 --sizes 9", "overflows f32"),
        ("elementwise a --sizes 9 --scalar z=1", "scalar Z is not one of"),
        ("elementwise a --sizes 9 --out a.npz", "does not write .npz"),
        ("plan --shape 64,256 --type i4 --tile 8x33", "not whole bytes"),
        ("elementwise a+b --sizes 99999,99999", "the limit is 4 GiB"),
        ("elementwise D[i,j]=a --sizes 9", "must have 2 axes"),
        ("elementwise a --sizes 9 --strides z=1", "Z is not one of"),
    ] {
        assert_says(arguments, 2, &[cause]);
    }
}
