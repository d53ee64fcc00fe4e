use half::{bf16, f16};
use xesim::Arch;
use xesim::data::Element;
use xesim::host::SharedBytesMut;
use xesim::runtime::Options;
use xesim::tensor::{Contraction, Identifier, Operand, Run, Scalar, Tensor, Type, View};
use zerocopy::IntoBytes;

const NN: &str = "Contraction_l_Ailk_Bljk_Cijk_Dijk";
/// As a float of any type this is NaN, so padding that is read corrupts the result.
const POISON: u8 = 0xff;

type Complex = [i32; 2];

fn encode(element: Element, [re, im]: Complex) -> Vec<u8> {
    match element {
        Element::Bf16 => bf16::from_f32(re as f32).to_le_bytes().into(),
        Element::F16 => f16::from_f32(re as f32).to_le_bytes().into(),
        Element::I8 => vec![re as u8],
        Element::I32 => re.to_le_bytes().into(),
        Element::F32 => (re as f32).to_le_bytes().into(),
        _ => [re, im].map(|part| (part as f32).to_le_bytes()).concat(),
    }
}

fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

/// Runs a problem on small integers amid poison. All of D's memory must be as plain loops over the
/// identifier's text leave it, and the library's own comparison must agree.
fn assert_right(problem: &Contraction, arch: Arch, options: &Options) -> Run {
    let text = problem.identifier().to_string();
    let parts: Vec<_> = text.split('_').skip(1).collect();
    let written = |operand: Operand| parts[operand as usize + 1][1..].trim_end_matches('C');
    let names = written(Operand::D).to_lowercase() + parts[0];
    let locate = |operand, at: &[usize]| {
        let view = problem.view(operand);
        let steps = written(operand).chars().zip(view.strides()).map(|(letter, stride)| {
            let index = names.find(letter.to_ascii_lowercase()).unwrap();
            stride
                * if letter.is_uppercase() {
                    problem.sizes()[index] - 1 - at[index]
                } else {
                    at[index]
                } as isize
        });
        view.offset().wrapping_add_signed(steps.sum())
    };
    let conjugate = |operand: Operand, [re, im]: Complex| {
        [re, if parts[operand as usize + 1].ends_with('C') { -im } else { im }]
    };
    let value = |operand: Operand, offset: usize| {
        let mut random = fastrand::Rng::with_seed((4 * offset + operand as usize) as u64);
        [random.i32(-9..=9), if problem.element() == Type::C32 { random.i32(-9..=9) } else { 0 }]
    };
    let store = |bytes: &mut [u8], operand, offset: usize, value| {
        let encoded = encode(problem.view(operand).element(), value);
        bytes[offset * encoded.len()..][..encoded.len()].copy_from_slice(&encoded);
    };

    let mut buffers = Operand::ALL.map(|operand| vec![POISON; problem.view(operand).bytes().end]);
    for operand in problem.operands().filter(|&operand| operand != Operand::D) {
        for offset in problem.view(operand).offsets() {
            store(&mut buffers[operand as usize], operand, offset, value(operand, offset));
        }
    }
    let mut expected = buffers[3].clone();
    let (outer, inner) = problem.sizes().split_at(written(Operand::D).len());
    let [alpha, beta] = problem.scales().map(|scale| [scale.re as i32, scale.im as i32]);
    let (read, inner) = (
        |operand, at: &[usize]| conjugate(operand, value(operand, locate(operand, at))),
        crate::indices(inner),
    );
    for free in crate::indices(outer) {
        let terms = inner.iter().map(|bound| {
            let at = [&free[..], bound].concat();
            times(alpha, times(read(Operand::A, &at), read(Operand::B, &at)))
        });
        let sum = terms.fold(times(beta, read(Operand::C, &free)), |sum, term| {
            [sum[0] + term[0], sum[1] + term[1]]
        });
        store(&mut expected, Operand::D, locate(Operand::D, &free), conjugate(Operand::D, sum));
    }

    let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
    let run = problem.run(arch, memory, options).unwrap();
    assert!(run.report.findings.is_empty(), "{problem:?} on {arch}: {}", run.report);
    assert_eq!(problem.compare(memory).unwrap().first_wrong, None, "{problem:?} on {arch}");
    // Integers have no negative zero.
    let size = problem.output().size().min(4);
    let negative_zero = &[0, 0, 0, 0x80][4 - size..];
    let normalize = |bytes: &[u8]| {
        let words = bytes.chunks(size);
        Vec::from_iter(
            words.map(|word| if word == negative_zero { vec![0; size] } else { word.into() }),
        )
    };
    assert!(normalize(&buffers[3]) == normalize(&expected), "{problem:?} on {arch}");
    run
}

fn problem(identifier: &str, element: Type, sizes: &[usize]) -> Contraction {
    let im = f64::from(element == Type::C32);
    let dense = Contraction::from_sizes(identifier.parse().unwrap(), element, sizes).unwrap();
    dense.with_scales(Scalar { re: 2.0, im }, Scalar { re: -3.0, im }).unwrap()
}

/// Every leading dimension rounded up to `multiple`, and then `extra` longer.
fn padded(problem: Contraction, multiple: usize, extra: usize) -> Contraction {
    Operand::ALL.into_iter().fold(problem, |problem, operand| {
        let first = problem.view(operand).shape()[0];
        problem.with_leading(operand, first.next_multiple_of(multiple) + extra).unwrap()
    })
}

fn transpositions() -> [String; 4] {
    ["ilk_Bljk", "lik_Bljk", "ilk_Bjlk", "lik_Bjlk"]
        .map(|middle| format!("Contraction_l_A{middle}_Cijk_Dijk"))
}

fn copied(run: &Run) -> String {
    run.copies.iter().map(|copy| copy.operand.as_str()).collect()
}

#[test]
fn every_transposition_and_type_is_right_batched_and_padded_at_tiny_and_ragged_sizes() {
    for (identifier, element) in
        transpositions().iter().flat_map(|each| Type::ALL.map(|element| (each, element)))
    {
        for arch in Arch::SIMULATED {
            for sizes in [[1, 1, 1, 1], [5, 6, 4, 2], [35, 17, 2, 19]] {
                let dense = problem(identifier, element, &sizes);
                assert_right(&dense, arch, &Options::default());
                assert_right(&padded(dense, 16, 16), arch, &Options::default());
            }
        }
    }
}

#[test]
fn sixteen_bit_outputs_are_rounded_once_to_nearest_even() {
    let transposed_c = "Contraction_l_Alik_Bjlk_Cjik_Dijk";
    for element in [Type::Bf16, Type::F16, Type::Tf32, Type::F32] {
        for (arch, output) in Arch::SIMULATED
            .into_iter()
            .flat_map(|arch| [(arch, Element::F16), (arch, Element::Bf16)])
        {
            let create = |identifier, sizes| {
                problem(identifier, element, sizes)
                    .with_scales(7.0, -3.0)
                    .unwrap()
                    .with_output(output)
                    .unwrap()
            };
            assert_right(&create(NN, &[35, 17, 2, 39]), arch, &Options::default());
            let in_place = padded(create(transposed_c, &[38, 34, 1, 42]), 32, 0);
            assert_eq!(copied(&assert_right(&in_place, arch, &Options::default())), "");
        }
    }
}

#[test]
fn the_comparison_of_a_sixteen_bit_output_finds_one_ulp() {
    for output in [Element::F16, Element::Bf16] {
        let dense = Contraction::from_sizes("ik,kj->ij".parse().unwrap(), Type::Bf16, &[9, 40, 70]);
        let problem = dense.unwrap().with_output(output).unwrap();
        let mut buffers = problem.seeded(0).unwrap();
        let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
        problem.run(Arch::Bmg, memory, &Options::default()).unwrap();
        memory[3].write(2 * 43, &(memory[3].read::<u16>(2 * 43) ^ 1));
        let comparison = problem.compare(memory).unwrap();
        assert_eq!((comparison.wrong, comparison.first_wrong.unwrap().index), (1, vec![1, 3]));
    }
}

#[test]
fn an_einsum_matches_plain_loops() {
    let sizes = |name| 3 + 5 * "bBijkl".find(name).unwrap() % 17;
    for (text, output) in [
        ("bik,bjk->bij", "bij"),
        ("ki, kj", "ij"),
        ("bi,Bi->Bb", "Bb"),
        ("i,i", ""),
        ("i,j->ji", "ji"),
        ("ik,ik->ik", "ik"),
        ("ilk,kjb->ij", "ij"),
        (",ij->j", "j"),
    ] {
        let identifier: Identifier = text.parse().unwrap();
        let names = String::from_iter(identifier.indices().iter().map(|index| index.name));
        let extents = Vec::from_iter(names.chars().map(sizes));
        let inputs = text.split("->").next().unwrap().split_once(',').unwrap();
        let subscripts = [inputs.0, inputs.1.trim(), "", output];
        let mut data = subscripts.map(|letters| {
            let count = letters.chars().map(sizes).product::<usize>();
            Vec::from_iter((0..count).map(|index| (index * 7 % 11) as f32 - 5.0))
        });
        let mut expected = vec![0.0; data[3].len()];
        for index in crate::indices(&extents) {
            let [a, b, _, d] = subscripts.map(|letters| {
                let append = |offset, name| offset * sizes(name) + index[names.find(name).unwrap()];
                letters.chars().fold(0, append)
            });
            expected[d] += data[0][a] * data[1][b];
        }
        for (arch, element) in
            Arch::SIMULATED.into_iter().zip([Type::F32, Type::Tf32].into_iter().cycle())
        {
            let problem = Contraction::from_sizes(identifier.clone(), element, &extents).unwrap();
            data[3].fill(f32::NAN);
            let memory = data.each_mut().map(|values| SharedBytesMut::from(values.as_mut_bytes()));
            problem.run(arch, memory, &Options::default()).unwrap();
            assert_eq!(problem.compare(memory).unwrap().wrong, 0, "{text} on {arch}");
            assert_eq!(data[3], expected, "{text} on {arch}");
        }
    }
}

#[test]
fn mirrored_and_conjugated_operands_are_right() {
    for identifier in transpositions() {
        let mirror = |text: &str, from, to| text.replacen(from, to, 1);
        let mirrored_a = mirror(&mirror(&identifier, "Ail", "AiL"), "Ali", "ALi");
        let mirrored_b = |text: &str| mirror(&mirror(text, "Blj", "BLj"), "Bjl", "BjL");
        let mirrored = [mirrored_b(&identifier), mirrored_b(&mirrored_a), mirrored_a.clone()];
        let conjugated = [
            identifier.replace("_B", "C_B"),
            identifier.replace("_Cijk", "C_Cijk"),
            mirrored_a.replace("k_", "kC_") + "C",
        ];
        let real = mirrored.iter().flat_map(|each| [(each, Type::F32), (each, Type::Bf16)]);
        for (identifier, element) in real.chain(conjugated.iter().map(|each| (each, Type::C32))) {
            for arch in Arch::SIMULATED {
                assert_right(
                    &problem(identifier, element, &[5, 6, 4, 2]),
                    arch,
                    &Options::default(),
                );
                assert_right(
                    &padded(problem(identifier, element, &[17, 9, 2, 33]), 16, 0),
                    arch,
                    &Options::default(),
                );
            }
        }
    }
}

#[test]
fn legal_operands_are_used_in_place_wherever_they_start() {
    let all_checks = Options { check_all: true, ..Options::default() };
    let transposed_c = "Contraction_l_Ailk_Bljk_Cjik_Dijk".to_owned();
    for (index, identifier) in transpositions().iter().chain([&transposed_c]).enumerate() {
        for (element, arch) in
            Type::ALL.into_iter().zip(Arch::SIMULATED.into_iter().cycle().skip(index))
        {
            let wide = padded(problem(identifier, element, &[68, 72, 2, 68]), 64, 80);
            let views = Operand::ALL.map(|operand| {
                let view = wide.view(operand);
                View::new(view.element(), &view.shape(), &view.strides(), 4 + 4 * operand as usize)
                    .unwrap()
            });
            let [alpha, beta] = wide.scales();
            let shifted = Contraction::new(wide.identifier().clone(), element, views)
                .unwrap()
                .with_scales(alpha, beta);
            let run = assert_right(&shifted.unwrap(), arch, &all_checks);
            assert_eq!(copied(&run), "", "{identifier} in {element}");
        }
    }
}

#[test]
fn any_valid_identifier_runs() {
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..240 {
        let mut names = 'i'..='z';
        let [free_a, free_b, batch, bound] =
            [(); 4].map(|()| String::from_iter(names.by_ref().take(random.usize(..3))));
        let mut tensor = |groups: [&str; 3]| {
            let mut letters: Vec<_> = groups.concat().chars().collect();
            if round % 4 != 0 {
                random.shuffle(&mut letters);
            }
            String::from_iter(
                letters
                    .into_iter()
                    .map(|name| if random.u8(..8) == 0 { name.to_ascii_uppercase() } else { name }),
            )
        };
        let [a, b] = [tensor([&free_a, &bound, &batch]), tensor([&bound, &free_b, &batch])];
        let [c, d] = [(); 2].map(|()| tensor([&free_a, &free_b, &batch]));
        let text = format!("Contraction_{bound}_A{a}_B{b}_C{c}_D{d}");
        let count = text.parse::<Identifier>().unwrap().indices().len();
        let sizes: Vec<_> = (0..count)
            .map(|_| random.choice(if count < 4 { [1, 16, 20, 32] } else { [1, 2, 4, 4] }).unwrap())
            .collect();
        assert_right(
            &problem(&text, Type::ALL[round % 6], &sizes),
            random.choice(Arch::SIMULATED).unwrap(),
            &Options::default(),
        );
    }
}

#[test]
fn indices_collapse_where_their_strides_allow() {
    let run = |identifier| {
        copied(&assert_right(
            &problem(identifier, Type::F32, &[4, 4, 3, 2, 2, 8]),
            Arch::Bmg,
            &Options::default(),
        ))
    };
    assert_eq!(run("Contraction_mn_Aijmnl_Bmnkl_Cijkl_Dijkl"), "");
    assert_eq!(run("Contraction_mn_Aimjnl_Bmnkl_Cijkl_Dijkl"), "A");
    assert_eq!(run("Contraction_mn_AijMNl_BMNkl_Cijkl_Dijkl"), "");
}

#[test]
fn with_beta_zero_c_is_not_read() {
    let problem = problem(NN, Type::F32, &[16, 3, 2, 16]).with_scales(1.0, 0.0).unwrap();
    let loads =
        assert_right(&problem, Arch::Bmg, &Options::default()).report.statistics.block_loads;
    assert_eq!(loads, 2 * 2);
}

#[test]
fn d_may_share_memory_with_its_inputs() {
    let square = problem("Contraction_l_Ail_Blj_Cij_Dij", Type::F32, &[48, 48, 48])
        .with_scales(1.0, 1.0)
        .unwrap();
    for (shares, copies) in [([false, false, true], ""), ([true, true, true], "D")] {
        let (mut other, mut shared) = (vec![2f32; 48 * 48], vec![2f32; 48 * 48]);
        let [other, d] = [&mut other, &mut shared]
            .map(|data| Tensor::new(square.view(Operand::D).clone(), &mut data[..]).unwrap());
        let [a, b, c] = shares.map(|shares| if shares { d.memory() } else { other.memory() });
        assert_eq!(
            copied(&square.run(Arch::Bmg, [a, b, c, d.memory()], &Options::default()).unwrap()),
            copies
        );
        assert_eq!(shared, [4.0 * 48.0 + 2.0; 48 * 48]);
    }
}

#[test]
fn the_comparison_finds_every_wrong_or_unwritten_element() {
    let problem = problem(NN, Type::F16, &[515, 517, 2, 3]).with_scales(1.0, 0.0).unwrap();
    let mut buffers = problem.seeded(7).unwrap();
    let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
    assert_eq!(problem.compare(memory).unwrap().wrong, 515 * 517 * 2);

    problem.run(Arch::Bmg, memory, &Options::default()).unwrap();
    for index in [[514, 0, 0], [3, 516, 1], [514, 516, 1]] {
        let at = 4 * problem.view(Operand::D).offset_of(&index).unwrap();
        memory[3].write(at, &(memory[3].read::<f32>(at) + 1.0));
    }
    let comparison = problem.compare(memory).unwrap();
    let first = comparison.first_wrong.unwrap();
    assert_eq!(
        (comparison.wrong, first.index, first.actual.re - first.expected.re),
        (3, vec![3, 516, 1], 1.0)
    );
}

#[test]
fn fractions_pass_within_rounding_and_true_f32_is_not_tf32() {
    let [single, truncated] = [Type::F32, Type::Tf32]
        .map(|element| problem(NN, element, &[20, 9, 1, 40]).with_scales(0.3, 1.7).unwrap());
    let mut buffers = single.seeded(0).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    buffers
        .iter_mut()
        .for_each(|bytes| bytes.as_chunks_mut().0.fill_with(|| random.f32().to_le_bytes()));
    let memory = buffers.each_mut().map(|bytes| SharedBytesMut::from(&mut bytes[..]));
    for (ran, other) in [(&single, &truncated), (&truncated, &single)] {
        ran.run(Arch::Ptl, memory, &Options::default()).unwrap();
        assert_eq!([ran, other].map(|problem| problem.compare(memory).unwrap().wrong), [0, 180]);
    }
}
