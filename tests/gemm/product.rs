use half::{bf16, f16};
use xesim::Arch;
use xesim::host::SharedBytesMut;
use xesim::machine::Tier;
use xesim::runtime::Options;
use xesim::tensor::{Gemm, NarrowGemm, NarrowType, Operand, Tensor, Type};

/// Every kernel, on padded matrices of this size.
fn kernels([m, n, k]: [usize; 3]) -> impl Iterator<Item = Gemm> {
    Type::DPAS.into_iter().flat_map(move |element| {
        [false, true].map(|transpose_b| Gemm { m, n, k, element, transpose_b, pad: true })
    })
}

fn assert_right(gemm: Gemm, arch: Arch) {
    let (report, comparison) = gemm.verify(arch, 1, &Options::default()).unwrap();
    assert!(!report.has_errors(), "{gemm:?} on {arch}: {report}");
    assert_eq!(comparison.first_wrong, None, "{gemm:?} on {arch}");
    assert_eq!(comparison.compared, (gemm.m * gemm.n) as u64);
}

#[test]
fn padded_products_are_right_at_tiny_and_ragged_sizes() {
    for size in [[1, 1, 1], [2, 3, 5], [33, 65, 17], [129, 131, 67], [7, 257, 129], [64, 132, 64]] {
        for arch in Arch::SIMULATED {
            kernels(size).for_each(|gemm| assert_right(gemm, arch));
        }
    }
}

#[test]
fn narrow_products_are_right_and_pass_every_check() {
    for (arch, [m, n, k], check_all) in [
        (Arch::Cri, [129, 131, 299], false),
        (Arch::NvlP, [33, 70, 161], true),
        (Arch::Cri, [1, 1, 1], true),
    ] {
        for (element, transpose_b) in
            NarrowType::ALL.into_iter().flat_map(|each| [(each, false), (each, true)])
        {
            let gemm = NarrowGemm { m, n, k, element, transpose_b, pad: true };
            let (report, comparison) =
                gemm.verify(arch, 1, &Options { check_all, ..Options::default() }).unwrap();
            assert!(
                !report.has_errors() && report.statistics.dpas > 0,
                "{gemm:?} on {arch}: {report}"
            );
            assert_eq!(
                (comparison.compared, comparison.first_wrong),
                ((m * n) as u64, None),
                "{gemm:?}"
            );
        }
    }
}

#[test]
fn padded_products_are_right_at_random_sizes() {
    let mut random = fastrand::Rng::with_seed(2);
    for arch in Arch::SIMULATED.into_iter().cycle().take(12) {
        kernels([(); 3].map(|()| random.usize(1..160))).for_each(|gemm| assert_right(gemm, arch));
    }
}

#[test]
fn dense_products_are_right_where_their_pitches_are_legal() {
    for arch in Arch::SIMULATED {
        kernels([131, 144, 80]).for_each(|gemm| assert_right(Gemm { pad: false, ..gemm }, arch));
    }
}

#[test]
fn the_longest_rows_are_legal() {
    assert_right(Gemm::new(1, 16, Gemm::MAX_SIZE, Type::Tf32), Arch::Bmg);
}

/// Fills a matrix with fractions, and returns the values that DPAS should see in it, row by row.
fn fill(matrix: &Tensor, element: Type, random: &mut fastrand::Rng) -> Vec<f64> {
    let store = |offset| {
        let (at, fraction) = (offset * element.size(), random.f32() - 0.5);
        let (brain, half, byte) =
            (bf16::from_f32(fraction), f16::from_f32(fraction), random.i8(..));
        let (value, bytes): (f64, &[u8]) = match element {
            Type::Bf16 => (brain.into(), &brain.to_le_bytes()),
            Type::F16 => (half.into(), &half.to_le_bytes()),
            Type::Int8 => (byte.into(), &byte.to_le_bytes()),
            _ => (half.into(), &half.to_f32().to_le_bytes()),
        };
        matrix.memory().write(at, bytes);
        value
    };
    matrix.view().offsets().map(store).collect()
}

#[test]
fn fractions_give_a_close_product_with_the_same_bits_in_every_tier_and_simd_level() {
    let mut random = fastrand::Rng::with_seed(3);
    for gemm in kernels([37, 70, 99]) {
        let Gemm { n, k, element, transpose_b, .. } = gemm;
        let problem = gemm.contraction().unwrap();
        let mut buffers = problem.seeded(0).unwrap();
        let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
        let [left, right, result] = [Operand::A, Operand::B, Operand::D]
            .map(|each| Tensor::shared(problem.view(each).clone(), memory[each as usize]).unwrap());
        let (a, b) = (fill(&left, element, &mut random), fill(&right, element, &mut random));
        let mut results = Vec::new();
        for arch in Arch::SIMULATED {
            for (tier, simd) in Tier::list_executors() {
                result.memory().write(0, &vec![0u8; result.memory().len()][..]);
                let options = Options { tier, simd, ..Options::default() };
                let report = gemm
                    .launch(arch, [&left, &right, &result].map(Tensor::memory), &options)
                    .unwrap();
                assert!(!report.has_errors(), "{report}");
                assert!(tier.has_run(&report.statistics), "{tier}");
                results.push(result.to_vec::<i32>().unwrap());
                assert!(results.last() == results.first(), "{gemm:?} on {arch} with {simd:?}");
            }
        }
        for (index, &bits) in results[0].iter().enumerate() {
            let (row, column) = (index / n, index % n);
            let right = |depth: usize| {
                if transpose_b { b[column * k + depth] } else { b[depth * n + column] }
            };
            let expected: f64 = (0..k).map(|depth| a[row * k + depth] * right(depth)).sum();
            let actual: f64 = if element == Type::Int8 {
                bits.into()
            } else {
                f32::from_bits(bits as u32).into()
            };
            assert!((actual - expected).abs() < 1e-5, "{gemm:?}: {actual} for {expected}");
        }
        assert_eq!(problem.compare(memory).unwrap().first_wrong, None);
    }
}
