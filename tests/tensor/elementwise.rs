use half::{bf16, f16};
use xesim::Arch;
use xesim::data::Element;
use xesim::runtime::Options;
use xesim::tensor::{Elementwise, Operator, Run, Tensor, View};
use zerocopy::{FromBytes, IntoBytes};

const CHIPS: [Arch; 3] = [Arch::Pvc, Arch::Bmg, Arch::Ptl];
const UNTOUCHED: f32 = -77.0;

fn dense(shape: &[usize]) -> View {
    View::column_major(Element::F32, shape, &[]).unwrap()
}

fn random_data(view: &View, seed: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..view.bytes().end / 4).map(|_| random.f32()).collect()
}

/// Runs a formula, and returns all of the output's memory. The library's comparison must pass it.
fn run(
    formula: &Elementwise,
    arch: Arch,
    views: &[View],
    data: &mut [Vec<f32>],
    output: &View,
) -> (Run, Vec<f32>) {
    let inputs = views
        .iter()
        .zip(data)
        .map(|(view, data)| Tensor::new(view.clone(), &mut data[..]).unwrap());
    let (inputs, mut result) = (Vec::from_iter(inputs), vec![UNTOUCHED; output.bytes().end / 4]);
    let tensor = Tensor::new(output.clone(), &mut result[..]).unwrap();
    let options = Options { check_all: output.count() < 9999, ..Options::default() };
    let run = formula.run(arch, &inputs, &tensor, &options).unwrap();
    assert!(run.report.findings.is_empty(), "{formula} on {arch}: {}", run.report);
    assert_eq!(
        formula.compare(&inputs, &tensor).unwrap().first_wrong,
        None,
        "{formula} on {arch}: {views:?}"
    );
    (run, result)
}

#[test]
#[expect(clippy::approx_constant, reason = "Eigen's test has 3.14")]
fn eigens_seven_operations_are_right_on_a_cube_of_100() {
    type Host = fn([f32; 3]) -> f32;
    let cases: [(&str, Host); 7] = [
        ("1.2", |_| 1.2),
        ("b * 1.2", |[b, ..]| b * 1.2),
        ("a * b", |[a, b, _]| a * b),
        ("a + b", |[a, b, _]| a + b),
        ("a * a", |[a, ..]| a * a),
        ("a * 3.14 + b * 2.7", |[a, b, _]| a * 3.14 + b * 2.7),
        ("select(a > 0.5, b, c)", |[a, b, c]| if a > 0.5 { b } else { c }),
    ];
    let cube = dense(&[100, 100, 100]);
    let mut data = [0, 1, 2].map(|seed| random_data(&cube, seed));
    for (text, host) in cases {
        let formula: Elementwise = text.parse().unwrap();
        let expected: Vec<_> =
            (0..1_000_000).map(|at| host([0, 1, 2].map(|input| data[input][at]))).collect();
        for arch in CHIPS {
            let (run, result) =
                run(&formula, arch, &vec![cube.clone(); formula.inputs().len()], &mut data, &cube);
            assert!(result == expected && run.copies.is_empty(), "{text} on {arch}");
        }
    }
}

#[test]
fn the_trinary_form_permutes_its_modes_with_every_pair_of_operators() {
    type Host = fn(f32, f32) -> f32;
    let operators: [(Operator, Host); 4] = [
        (Operator::Add, |x, y| x + y),
        (Operator::Multiply, |x, y| x * y),
        (Operator::Min, f32::min),
        (Operator::Max, f32::max),
    ];
    for ((ab, inner), (abc, outer)) in
        operators.into_iter().flat_map(|ab| operators.map(|abc| (ab, abc)))
    {
        let formula =
            Elementwise::trinary([(1.1, "whc"), (0.9, "whc"), (1.3, "whc")], ab, abc, "cwh")
                .unwrap();
        for ([w, h, c], in_place) in
            [([12, 11, 20], true), ([7, 5, 19], false), ([2, 3, 4], false), ([1, 1, 1], false)]
        {
            let views = [(); 3].map(|()| dense(&[w, h, c]));
            let mut data = [0, 1, 2].map(|seed| random_data(&views[0], seed));
            let expected = (0..w * h * c).map(|at| at / c + at % c * w * h);
            let expected: Vec<_> = expected
                .map(|at| outer(1.3 * data[2][at], inner(1.1 * data[0][at], 0.9 * data[1][at])))
                .collect();
            for arch in CHIPS {
                let (run, result) = run(&formula, arch, &views, &mut data, &dense(&[c, w, h]));
                assert_eq!(
                    (&result, run.copies.is_empty()),
                    (&expected, in_place),
                    "{formula} on {arch}"
                );
            }
        }
    }
}

/// A slice of a larger tensor whose axes lie in any order, now and then backwards.
fn random_view(shape: &[usize], random: &mut fastrand::Rng) -> View {
    let mut order: Vec<_> = (0..shape.len()).collect();
    random.shuffle(&mut order);
    let (mut strides, mut stride) = (vec![0; shape.len()], 1);
    for axis in order {
        strides[axis] = stride as isize * if random.u8(..12) == 0 { -1 } else { 1 };
        stride *= shape[axis] + random.choice([0, 0, 1, 16]).unwrap();
    }
    let least = View::strided(Element::F32, shape, &strides).unwrap().offset();
    View::new(Element::F32, shape, &strides, least + random.choice([0, 0, 3]).unwrap()).unwrap()
}

#[test]
fn any_views_and_broadcasts_are_right_and_nothing_else_is_written() {
    let mut random = fastrand::Rng::with_seed(5);
    let formula: Elementwise = "D[i,j,k] = max(A[k,i,j], B[j] - 2 * C[i,k])".parse().unwrap();
    for _ in 0..150 {
        let shape @ [i, j, k] = [(); 3].map(|()| random.choice([1, 3, 16, 17, 32]).unwrap());
        let views = [&[k, i, j][..], &[j], &[i, k]].map(|shape| random_view(shape, &mut random));
        let (output, mut data) = (
            random_view(&shape, &mut random),
            [0, 1, 2].map(|input| random_data(&views[input], input)),
        );
        let (_, result) =
            run(&formula, random.choice(Arch::SIMULATED).unwrap(), &views, &mut data, &output);
        let mut expected = vec![UNTOUCHED; result.len()];
        let read =
            |input: usize, index: &[usize]| data[input][views[input].offset_of(index).unwrap()];
        for at in crate::indices(&shape) {
            let (i, j, k) = (at[0], at[1], at[2]);
            expected[output.offset_of(&at).unwrap()] =
                read(0, &[k, i, j]).max(read(1, &[j]) - 2.0 * read(2, &[i, k]));
        }
        assert!(result == expected, "{views:?} into {output}");
    }
}

#[test]
fn vectors_of_any_length_are_right() {
    let formula: Elementwise = "a + 1".parse().unwrap();
    for shape in [&[][..], &[15], &[1023], &[1031], &[4112], &[(1 << 22) + 1]] {
        let (view, mut data) = (dense(shape), [random_data(&dense(shape), 0)]);
        let (_, result) = run(&formula, Arch::Bmg, std::slice::from_ref(&view), &mut data, &view);
        assert!(result.into_iter().eq(data[0].iter().map(|a| a + 1.0)), "{shape:?}");
    }
}

#[test]
fn the_output_may_be_an_input_even_transposed() {
    for (text, copies) in [("a + a", 0), ("D[i,j] = A[j,i] + A[i,j]", 1)] {
        let mut data: Vec<_> = (0..48 * 48).map(|at| at as f32).collect();
        let tensor = Tensor::new(dense(&[48, 48]), &mut data[..]).unwrap();
        let formula: Elementwise = text.parse().unwrap();
        let inputs = std::slice::from_ref(&tensor);
        assert_eq!(
            formula.run(Arch::Bmg, inputs, &tensor, &Options::default()).unwrap().copies.len(),
            copies
        );
        assert!(formula.compare(inputs, &tensor).unwrap().wrong > 2000, "the input has changed");
        let other = |at: usize| if copies == 0 { at } else { at / 48 + at % 48 * 48 };
        assert!(data.into_iter().eq((0..48 * 48).map(|at| (at + other(at)) as f32)), "{text}");
    }
}

fn encode_number(element: Element, value: f64) -> Vec<u8> {
    match element {
        Element::F16 => f16::from_f64(value).as_bytes().into(),
        Element::Bf16 => bf16::from_f64(value).as_bytes().into(),
        Element::F32 => (value as f32).as_bytes().into(),
        Element::I32 => (value as i32).as_bytes().into(),
        _ => value.as_bytes().into(),
    }
}

fn decode_number(element: Element, bytes: &[u8]) -> f64 {
    match element {
        Element::F16 => f16::read_from_bytes(bytes).unwrap().into(),
        Element::Bf16 => bf16::read_from_bytes(bytes).unwrap().into(),
        Element::F32 => f32::read_from_bytes(bytes).unwrap().into(),
        Element::I32 => i32::read_from_bytes(bytes).unwrap().into(),
        _ => f64::read_from_bytes(bytes).unwrap(),
    }
}

/// Runs `text` on ragged, misaligned views, with every second input transposed, and compares the
/// result with `host` in f64. `generate` gives values that every type holds exactly.
fn assert_matches_host(
    text: &str,
    element: Element,
    arch: Arch,
    mut generate: impl FnMut() -> f64,
    host: impl Fn(&[f64]) -> f64,
) -> Run {
    const SHAPE: [usize; 2] = [34, 38];
    let (formula, size) = (text.parse::<Elementwise>().unwrap(), element.size());
    let count = formula.inputs().len();
    let create_view = |index| {
        let strides = if index % 2 == 1 && index < count { [1, 96] } else { [96, 1] };
        View::new(element, &SHAPE, &strides, 2 + index % 3 * 2).unwrap()
    };
    let views = Vec::from_iter((0..=count).map(create_view));
    let values = Vec::from_iter((0..=count).map(|_| [(); 40 * 96].map(|()| generate())));
    let encode = |values: &[f64; _]| values.map(|value| encode_number(element, value)).concat();
    let mut buffers = Vec::from_iter(values.iter().map(encode));
    let tensors = views.iter().zip(&mut buffers);
    let tensors = Vec::from_iter(
        tensors.map(|(view, bytes)| Tensor::new(view.clone(), &mut bytes[..]).unwrap()),
    );
    let (inputs, output) = (&tensors[..count], &tensors[count]);
    let options = Options { check_all: true, ..Options::default() };
    let run = formula.run(arch, inputs, output, &options).unwrap();
    let context = format!("{text:.80} in {element} on {arch}");
    assert!(run.report.findings.is_empty(), "{context}: {}", run.report);
    assert_eq!(formula.compare(inputs, output).unwrap().first_wrong, None, "{context}");

    let mut expected = values[count];
    for index in crate::indices(&SHAPE) {
        let read = |input: usize| values[input][views[input].offset_of(&index).unwrap()];
        expected[views[count].offset_of(&index).unwrap()] =
            host(&Vec::from_iter((0..count).map(read)));
    }
    let tolerance = match element {
        Element::F16 => 1e-3,
        Element::Bf16 => 4e-3,
        Element::F32 => 4e-6,
        _ => 1e-14,
    };
    for (bytes, expected) in buffers[count].chunks(size).zip(expected) {
        let actual = decode_number(element, bytes);
        let is_close = (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
        let is_same = actual == expected || actual.is_nan() && expected.is_nan();
        assert!(is_close || is_same, "{context}: {actual}, expected {expected}");
    }
    run
}

#[test]
fn every_function_and_operator_matches_the_host_in_every_float_type() {
    type Host = fn(&[f64]) -> f64;
    let cases: [(&str, Host); 7] = [
        ("exp(a - b) / (c * c + 1) + a * b", |x| {
            (x[0] - x[1]).exp() / (x[2] * x[2] + 1.0) + x[0] * x[1]
        }),
        ("sqrt(a) - tanh(b) * abs(c)", |x| x[0].sqrt() - x[1].tanh() * x[2].abs()),
        ("log(relu(a)) + erf(-b)", |x| x[0].max(0.0).ln() + libm::erf(-x[1])),
        ("rsqrt(a + 3) - sigmoid(b)", |x| 1.0 / (x[0] + 3.0).sqrt() - 1.0 / (1.0 + (-x[1]).exp())),
        ("floor(a) / ceil(b)", |x| x[0].floor() / x[1].ceil()),
        ("select(a * b >= c, 1 - (a - c), select(a != b, 2 / (b + 3), b))", |x| match x {
            [a, b, c] if a * b >= *c => 1.0 - (a - c),
            [a, b, _] if a != b => 2.0 / (b + 3.0),
            _ => x[1],
        }),
        ("(a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a > b)", |x| match x[0] - x[1] {
            0.0 => 6.0,
            ..0.0 => 3.0,
            _ => 8.0,
        }),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for element in [Element::F16, Element::Bf16, Element::F32, Element::F64] {
        for (arch, (text, host)) in
            Arch::SIMULATED.into_iter().flat_map(|arch| cases.map(|case| (arch, case)))
        {
            let generate = || f64::from(random.i8(..)) / 64.0;
            assert!(assert_matches_host(text, element, arch, generate, host).copies.is_empty());
        }
    }
}

#[test]
fn integers_wrap_and_divide_as_in_c() {
    let mut random = fastrand::Rng::with_seed(2);
    for arch in Arch::SIMULATED {
        let generate = || {
            let choices = [i32::MIN, -1, 0, random.i32(-99..99), random.i32(..)];
            f64::from(random.choice(choices).unwrap())
        };
        let host = |x: &[f64]| {
            let [a, b, c] = [0, 1, 2].map(|index| x[index] as i32);
            let quotient = if b == 0 { 0 } else { a.wrapping_div(b) };
            let product = c.wrapping_abs().wrapping_mul(a.max(0).wrapping_add(16_777_217));
            f64::from(quotient.wrapping_sub(product).wrapping_add(b.min(c).wrapping_neg()))
        };
        let text = "a / b - abs(c) * (relu(a) + 16777217) + -min(b, c)";
        assert_matches_host(text, Element::I32, arch, generate, host);
    }
}

#[test]
fn formulas_may_have_many_terms_and_tensors() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut generate = || f64::from(random.i8(-3..=3));
    let chain = Vec::from_iter((0..600).map(|term| format!("t{:02} * {}", term % 20, term % 7)));
    let host = |x: &[f64]| (0..600).map(|term| x[term % 20] * (term % 7) as f64).sum();
    let run = assert_matches_host(&chain.join(" + "), Element::F32, Arch::Pvc, &mut generate, host);
    assert_eq!(run.copies.len(), 5, "the inputs after the 15th share a pointer");

    // Each level of a balanced tree needs one more temporary.
    let mut tree = Vec::from_iter((0..64).map(|leaf| format!("t{:02}", leaf % 13)));
    while tree.len() > 1 {
        tree = tree.chunks(2).map(|pair| format!("({} - {})", pair[0], pair[1])).collect();
    }
    let sign = |leaf: usize| if leaf.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
    let host = |x: &[f64]| (0..64).map(|leaf| sign(leaf) * x[leaf % 13]).sum();
    assert_matches_host(&tree[0], Element::F64, Arch::Bmg, &mut generate, host);
}

#[test]
fn the_comparison_allows_only_the_error_of_transcendental_functions() {
    for (text, ulps, wrong_count) in [("a / 3", 1, 1), ("exp(a) * 2", 1, 0), ("exp(a) * 2", 16, 1)]
    {
        let (formula, mut input, mut result) =
            (text.parse::<Elementwise>().unwrap(), [0.7f32], [0f32]);
        let inputs = [Tensor::new(dense(&[1]), &mut input).unwrap()];
        let output = Tensor::new(dense(&[1]), &mut result).unwrap();
        formula.run(Arch::Bmg, &inputs, &output, &Options::default()).unwrap();
        output.memory().write(0, &(output.memory().read::<u32>(0) + ulps));
        assert_eq!(formula.compare(&inputs, &output).unwrap().wrong, wrong_count, "{text}");
    }
}

#[test]
fn formulas_are_parsed_as_written_or_refused_with_the_cause() {
    for (text, expected) in [
        ("a*3.14f+b*2.7f", "D = A * 3.14 + B * 2.7"),
        ("-a - (b - -2) / (c * 0x10)", "D = A * -1.0 - (B - -2.0) / (C * 16.0)"),
        ("out[cw] = MIN(1e-3 * C[w, c], mul(A[w], b))", "OUT[c,w] = min(0.001 * C[w,c], A[w] * B)"),
        ("where(a == -1, 0, (c))", "D = select(A == -1.0, 0.0, C)"),
    ] {
        let formula: Elementwise = text.parse().unwrap();
        assert_eq!(
            (formula.to_string().as_str(), expected.parse().ok()),
            (expected, Some(formula))
        );
    }
    for (text, cause) in [
        ("a % b", "at `% b`"),
        ("sinh(a)", "no function is named sinh"),
        ("max(a, b", "needs `)`"),
        ("exp(a, b)", "needs `)`"),
        ("D[i] = A[i,j]", "mode j"),
        ("D[i,i] = 1", "mode i is twice"),
        ("1e999", "a finite number"),
        (&"(".repeat(32), "ends where"),
        (&"-(".repeat(1000), "more than 64 levels"),
        (&"(".repeat(70_000), "the limit is 65536"),
    ] {
        let message = text.parse::<Elementwise>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}
