//! `--arg` text, and array files that NumPy and safetensors wrote (arrays/make.py).

use std::fs;

use half::bf16;
use xesim::data::{Array, ArrayFile, Element, Error, Source, Spec};
use zerocopy::IntoBytes;

use crate::{assert_refused, fixture};

fn file(path: impl AsRef<std::path::Path>) -> ArrayFile {
    path.as_ref().to_str().unwrap().parse().unwrap()
}

fn read(name: &str) -> Result<Array, Error> {
    file(fixture("arrays").join(name)).read()
}

#[test]
fn files_give_what_numpy_would_load() {
    let floats: Vec<_> = (0..24).map(|i| i as f32).collect();
    let halves: Vec<_> = floats.iter().map(|&x| bf16::from_f32(x)).collect();
    let flags: Vec<_> = (0..24).map(|i| i % 3 == 0).collect();
    for (name, element, bytes) in [
        ("f32.npy", Element::F32, floats.as_bytes()),
        ("fortran.npy", Element::F32, floats.as_bytes()),
        ("big-endian.npy", Element::F32, floats.as_bytes()),
        ("two.safetensors:w", Element::F32, floats.as_bytes()),
        ("one.npz", Element::F32, floats.as_bytes()),
        ("two.npz:w", Element::F32, floats.as_bytes()),
        ("bf16.npy", Element::Bf16, halves.as_bytes()),
        ("one.safetensors", Element::Bf16, halves.as_bytes()),
        ("bool.npy", Element::Bool, flags.as_bytes()),
    ] {
        let array = read(name).unwrap();
        assert_eq!(
            (array.element(), array.shape(), array.bytes()),
            (element, &[2, 3, 4][..], bytes),
            "{name}"
        );
    }
    assert_eq!(read("scalar.npy").unwrap().bytes(), (-5i64).as_bytes());
    assert_refused(read("text.npy"), "'<U1' is not a plain number");
    assert_refused(read("two.safetensors"), "it has 2: b, w");
    assert_refused(read("two.npz:x"), "no tensor is named `x`; it has 2: w, b");
}

#[test]
fn saved_files_keep_type_shape_and_bytes() {
    let folder = tempfile::tempdir().unwrap();
    for source in ["f32.npy", "bf16.npy", "bool.npy", "scalar.npy"] {
        let array = read(source).unwrap();
        for name in ["a.npy", "a.safetensors", "A.NPY"] {
            let target = file(folder.path().join(name));
            target.write(&array).unwrap();
            let back = target.read().unwrap();
            assert_eq!(
                (back.element(), back.shape(), back.bytes()),
                (array.element(), array.shape(), array.bytes())
            );
        }
    }
    file(folder.path().join("b.safetensors:w")).write(&read("bf16.npy").unwrap()).unwrap();
    let [ours, theirs] = [folder.path().join("b.safetensors"), fixture("arrays/one.safetensors")];
    assert_eq!(fs::read(ours).unwrap(), fs::read(theirs).unwrap());
}

#[test]
fn a_save_never_loses_other_tensors() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("two.safetensors");
    fs::copy(fixture("arrays/two.safetensors"), &path).unwrap();
    assert_refused(file(&path).write(&read("f32.npy").unwrap()), "would lose the 2");
    assert_eq!(fs::read(path).unwrap(), fs::read(fixture("arrays/two.safetensors")).unwrap());
}

#[test]
fn every_truncated_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["f32.npy", "fortran.npy", "one.safetensors"] {
        let (bytes, path) =
            (fs::read(fixture("arrays").join(name)).unwrap(), folder.path().join(name));
        for len in 10..bytes.len() {
            fs::write(&path, &bytes[..len]).unwrap();
            assert_refused(file(&path).read(), "truncated");
        }
    }
}

#[test]
fn scalars_are_exact_or_refused() {
    for (text, expected) in [
        ("i32:-64", (-64i32).as_bytes()),
        ("I32:0xFFFF_FFFF", (-1i32).as_bytes()),
        ("i8:-0x80", (-128i8).as_bytes()),
        ("ulong:18446744073709551615", u64::MAX.as_bytes()),
        ("f32:1e+2", 100f32.as_bytes()),
        ("f32:0x3fc00000", 1.5f32.as_bytes()),
        ("f64:-inf", f64::NEG_INFINITY.as_bytes()),
        ("f16:1", 0x3c00u16.as_bytes()),
        ("bf16:1, -2", [0x3f80u16, 0xc000].as_bytes()),
        ("bool:true", &[1]),
        ("bytes:0A ff", &[10, 255]),
    ] {
        assert!(matches!(text.parse(), Ok(Spec::Value(_, bytes)) if bytes == expected), "{text}");
    }
    for (text, cause) in [
        ("i8:128", "does not fit i8"),
        ("u32:-1", "does not fit u32"),
        ("f16:70000", "does not fit f16"),
        ("i32:1.5", "not a whole number"),
        ("f32:0x10", "0x and 8 digits"),
        ("bytes:abc", "pairs"),
        ("bytes:0x0102", "memory order"),
        ("zeros:f31:4", "not a type"),
        ("64", "none of these forms"),
    ] {
        assert_refused(text.parse::<Spec>(), cause);
    }
}

#[test]
fn buffers_take_shapes_seeds_and_offsets() {
    let random = Source::Random(Element::Bf16, vec![64, 32], Some(7));
    for (text, source, offset) in [
        ("random:bf16:64x32:7+0x40", random.clone(), 64),
        ("RANDOM:BF16:0x40,32:7", random, 0),
        ("a+1.npy+8", Source::File(file("a+1.npy")), 8),
    ] {
        assert_eq!(text.parse::<Spec>().unwrap(), Spec::Buffer(source, offset));
    }
    assert_refused(Array::zeros(Element::F32, &[1 << 40, 1 << 40]), "limit is 64 GiB");
}

#[test]
fn constant_ranged_and_permutation_buffers_hold_their_values() {
    let binary = fs::read(fixture("../fuzz/kernels/bin/gather.bmg.zebin")).unwrap();
    let module = xesim::zebin::Module::parse(&binary).unwrap();
    let generate = |text: &str| {
        let specs = [text, "null", "null", "i32:0"].map(|text| text.parse().unwrap());
        let inputs = xesim::data::Inputs::load(&module.kernels[0], specs.into()).unwrap();
        inputs.array("0".parse().unwrap()).unwrap().bytes().to_vec()
    };
    let list_distinct = |text| {
        let values = generate(text).into_iter().map(u8::cast_signed);
        Vec::from_iter(std::collections::BTreeSet::from_iter(values))
    };
    assert_eq!(generate("full:i16:5:-1,7"), [-1i16, 7, -1, 7, -1].as_bytes());
    assert_eq!(generate("full:f32:2:1e+5"), [1e5f32; 2].as_bytes());
    assert_eq!(generate("randint:bf16:2:13..13"), [bf16::from_f32(13.0); 2].as_bytes());
    assert_eq!(list_distinct("randint:i8:200:-2..1"), [-2, -1, 0, 1]);
    assert_eq!(list_distinct("randint:i8:200:-2:1"), [-2, -1, 0]);
    assert_eq!(list_distinct("perm:i8:4x16"), Vec::from_iter(0..64));
    assert_ne!(generate("perm:i8:64:1"), generate("perm:i8:64:2"));
    let sparse = list_distinct("perm:i8:40:10..99");
    assert!(sparse.len() == 40 && sparse[0] >= 10 && sparse[39] <= 99, "{sparse:?}");
    for (text, cause) in [
        ("randint:i32:4", "needs a range"),
        ("randint:i32:4:3:3", "is empty"),
        ("perm:u8:300", "u8 does not hold every integer up to 299"),
        ("perm:i32:5:0..3", "5 distinct values from 0..3"),
        ("full:u8:4:256", "does not fit"),
    ] {
        assert_refused(text.parse::<Spec>(), cause);
    }
}

#[test]
fn random_floats_spread_from_minus_one_to_one() {
    let [a, again, b] = [1, 1, 2].map(|seed| Array::random(Element::F32, &[4000], seed).unwrap());
    assert!(a.bytes() == again.bytes() && a.bytes() != b.bytes());
    let mut quarters = [0; 4];
    for &bytes in a.bytes().as_chunks().0 {
        quarters[(2.0 * f32::from_le_bytes(bytes) + 2.0) as usize] += 1;
    }
    assert!(quarters.iter().all(|count| (900..1100).contains(count)), "{quarters:?}");
}
