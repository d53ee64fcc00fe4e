use xesim::Arch;
use xesim::block::{Operation, Rule, reference};
use xesim::data::Element;
use xesim::tensor::{Contraction, Cure, Operand, Plan, Tile, Type, View};
use xesim::testing::create_quickcheck;

/// A slice of a larger tensor, often nearly legal, and a tile.
fn generate_case(random: &mut fastrand::Rng) -> (View, Tile) {
    let element = random.choice([Element::I8, Element::Bf16, Element::F32, Element::F64]).unwrap();
    let mut bytes = |most: usize| {
        let step = random.choice([1, 4, 4, 8, 16, 64]).unwrap().max(element.size());
        random.usize(..=most) / step * step / element.size()
    };
    let (left, width) = (bytes(80), bytes(200).max(1));
    let pitch = (left + width + bytes(80)).next_multiple_of(bytes(16).max(1));
    let (rows, gap) = (random.usize(1..40), random.choice([0, 0, 8, 64]).unwrap() / element.size());
    let strides = [(rows * pitch + gap) as isize, pitch as isize, 1];
    let view = View::new(element, &[random.usize(1..4), rows, width], &strides, left).unwrap();
    let view = match random.u8(..12) {
        0..3 => view.permute(&[0, 2, 1]),
        3 => view.step(random.usize(..3), random.choice([-1, 2]).unwrap()),
        4 => view.clone_axis(random.usize(..4), 2),
        5 => view.select(0, 0).and_then(|view| view.select(0, 0)),
        _ => Ok(view),
    };
    let op = random
        .choice([Operation::Load, Operation::Load, Operation::Store, Operation::Prefetch])
        .unwrap();
    let vnni = op == Operation::Load && element.size() < 4 && random.bool();
    (
        view.unwrap(),
        Tile { op, shape: random.bool().then(|| [random.u32(1..70), random.u32(1..70)]), vnni },
    )
}

/// Loads every descriptor through the reference engine, and holds what arrives to direct indexing.
/// A prefetch brings nothing and may be wider than any load, so only its addresses count.
fn assert_legal_and_exact(view: &View, plan: &Plan, random: &mut fastrand::Rng) {
    let (size, arch) = (view.element().size(), plan.arch);
    let memory: Vec<_> = (0..view.bytes().end).map(|_| random.u8(1..)).collect();
    let (mut arrived, mut nonzero) = (Vec::new(), 0);
    for descriptor in plan.descriptors() {
        let errors = descriptor.faults(arch, Some(0..memory.len() as u64)).errors;
        assert!(errors.is_empty() && descriptor.encode().is_ok(), "{descriptor}: {errors:?}");
        if descriptor.op == Operation::Prefetch {
            let starts = descriptor.elements(arch).filter_map(|element| element.address);
            let bytes = starts.flat_map(|at| at..at + u64::from(descriptor.element.bytes()));
            arrived.extend(bytes.map(|at| (at as usize, memory[at as usize])));
            nonzero = arrived.len();
            continue;
        }
        let load = xesim::block::Descriptor { op: Operation::Load, ..descriptor };
        let mut registers = [0; 2048];
        reference::load(&load, arch, 0, &memory, &mut registers);
        nonzero += registers.iter().filter(|&&byte| byte != 0).count();
        for element in load.elements(arch) {
            let bytes = (0..load.element.bytes() as usize).filter_map(|byte| {
                Some((element.address? as usize + byte, registers[element.register_byte + byte]))
            });
            arrived.extend(bytes);
        }
    }
    let locate = |index: Vec<usize>| {
        let steps = index.iter().zip(view.strides()).map(|(&at, stride)| at as isize * stride);
        (view.offset() as isize + steps.sum::<isize>()) as usize * size
    };
    let addresses =
        crate::indices(&view.shape()).into_iter().map(locate).flat_map(|at| at..at + size);
    let mut expected: Vec<_> = addresses.map(|at| (at, memory[at])).collect();
    expected.sort_unstable();
    arrived.sort_unstable();
    assert!(arrived == expected && nonzero == expected.len(), "{view}: {plan:?}");
    assert_eq!(plan.descriptors().count(), plan.count());
}

/// The view and the tile after the first of `plan`'s cures, if that cure changes either.
fn apply_cure(view: &View, tile: Tile, plan: &Plan) -> Option<(View, Tile)> {
    let (element, mut shape, mut strides) = (view.element(), view.shape(), view.strides());
    // A vector is one row.
    if let [_] = shape[..] {
        (shape, strides) = (vec![1, shape[0]], vec![0, strides[0]]);
    }
    let is_contiguous = |axis: usize| shape[axis] > 1 && strides[axis] == 1;
    let (mut rows, mut columns) = (shape.len() - 2, shape.len() - 1);
    if is_contiguous(rows) && !is_contiguous(columns) {
        (rows, columns) = (columns, rows);
    }
    let mut offset = view.offset();
    match plan.cures.first()? {
        Cure::Shift | Cure::TransposeDwords | Cure::Divide => return None,
        Cure::Retile { shape } => {
            assert_ne!(tile.shape, Some(*shape));
            return Some((view.clone(), Tile { shape: Some(*shape), ..tile }));
        }
        Cure::Widen { columns: extent, padding } => {
            assert!(*padding > 0 && shape[columns] + padding == *extent, "{view}: {plan:?}");
            (shape[columns], strides[columns]) = (*extent, 1);
        }
        Cure::Restride { strides: new } => {
            let changes = |axis: usize| shape[axis] > 1 && strides[axis] != new[axis];
            assert!((0..shape.len() - 2).any(changes), "{view}: {plan:?}");
            strides = new.clone();
        }
        Cure::Pad { pitch, strides: new, .. } => {
            let old = strides[rows] as usize;
            assert!(*pitch > old && shape[rows] > 1, "{view}: {plan:?}");
            (offset, strides) = (offset / old * pitch + offset % old, new.clone());
        }
        Cure::Copy { pitch_bytes } => {
            *shape.last_mut().unwrap() = pitch_bytes / element.size();
            let copy = View::row_major(element, &shape).unwrap();
            assert_ne!((copy.strides(), 0), (strides, offset), "{view}: {plan:?}");
            return Some((copy, tile));
        }
    }
    Some((View::new(element, &shape, &strides, offset).unwrap(), tile))
}

#[test]
fn each_cure_changes_something_and_leads_to_a_legal_plan_that_reads_exactly_the_view() {
    fn property(seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..6 {
            let (mut view, mut tile) = generate_case(&mut random);
            let arch = random.choice(Arch::ALL).unwrap();
            let mut plan = view.plan(tile, arch).unwrap();
            assert_eq!(plan.faults.is_empty(), plan.cures.is_empty(), "{view}: {plan:?}");
            while let Some(cured) = apply_cure(&view, tile, &plan) {
                let next = cured.0.plan(cured.1, arch).unwrap();
                assert_eq!(next.cures, plan.cures[1..], "{view}: {plan:?}");
                assert!(!plan.in_place() || plan.descriptors().count() == next.count());
                ((view, tile), plan) = (cured, next);
            }
            assert!(plan.in_place(), "{view}: {plan:?}");
            assert_legal_and_exact(&view, &plan, &mut random);
        }
    }
    create_quickcheck().quickcheck(property as fn(_));
}

#[test]
fn four_bit_elements_are_planned_as_pairs() {
    let plan = |shape: [usize; 2], strides: [isize; 2], tile| {
        let view = View::strided(Element::U8, &shape, &strides).unwrap();
        view.plan_4bit(Tile { shape: tile, ..Tile::default() }, Arch::Bmg).unwrap()
    };
    let legal = plan([64, 256], [256, 1], Some([32, 64]));
    let last = legal.descriptors().last().unwrap();
    assert_eq!((legal.cures.len(), legal.count()), (0, 8));
    assert_eq!((last.width_bytes, last.pitch_bytes, last.x, last.block_width), (128, 128, 96, 32));
    for (shape, strides, tile, cure) in [
        (
            [8, 264],
            [264, 1],
            None,
            Cure::Pad { pitch_bytes: 144, pitch: 288, strides: vec![288, 1] },
        ),
        ([8, 130], [160, 1], None, Cure::Widen { columns: 136, padding: 6 }),
        ([8, 127], [160, 1], None, Cure::Widen { columns: 128, padding: 1 }),
        ([8, 129], [129, 1], None, Cure::Copy { pitch_bytes: 128 }),
        ([8, 256], [256, 1], Some([8, 256]), Cure::Retile { shape: [8, 128] }),
        ([256, 8], [1, 256], None, Cure::TransposeDwords),
    ] {
        assert_eq!(plan(shape, strides, tile).cures, [cure], "{shape:?}");
    }
}

#[test]
fn a_prefetch_on_cri_keeps_rows_of_256_bytes() {
    let view = View::strided(Element::F64, &[3, 22, 7], &[204, 1, 28]).unwrap();
    let tile = Tile { op: Operation::Prefetch, shape: Some([32, 64]), vnni: false };
    let plan = view.plan(tile, Arch::Cri).unwrap();
    assert_eq!(plan.cures, [Cure::Retile { shape: [32, 32] }]);
    assert_legal_and_exact(&view, &plan, &mut fastrand::Rng::with_seed(0));
}

#[test]
fn each_fault_has_its_cheapest_cure() {
    use Rule::*;
    let matrix = |element, shape: [usize; 2]| View::row_major(element, &shape).unwrap();
    let square = || matrix(Element::Bf16, [64, 256]);
    let pad = Cure::Pad { pitch_bytes: 272, pitch: 136, strides: vec![136, 1] };
    for (view, tile, rules, cures) in [
        (Ok(square()), Some([32, 16]), &[][..], vec![]),
        (square().slice(1, 8..72), None, &[Some(BaseAlignment)], vec![Cure::Shift]),
        (
            square().slice(1, 1..65),
            None,
            &[Some(BaseAlignment)],
            vec![Cure::Copy { pitch_bytes: 128 }],
        ),
        (square().permute(&[1, 0]), None, &[Some(TransposeElement)], vec![Cure::TransposeDwords]),
        (
            Ok(square()),
            Some([64, 16]),
            &[Some(BlockHeight)],
            vec![Cure::Retile { shape: [32, 16] }],
        ),
        (Ok(matrix(Element::Bf16, [64, 132])), None, &[Some(PitchAlignment)], vec![pad]),
        (square().step(1, 2), None, &[None], vec![Cure::Copy { pitch_bytes: 256 }]),
        (
            square().select(0, 0).unwrap().clone_axis(0, 8),
            None,
            &[Some(PitchMin), Some(PitchBelowWidth)],
            vec![Cure::Copy { pitch_bytes: 512 }],
        ),
        (Ok(matrix(Element::F32, [1 << 25, 16])), None, &[Some(HeightMax)], vec![Cure::Divide]),
    ] {
        let view = view.unwrap();
        let plan = view.plan(Tile { shape: tile, ..Tile::default() }, Arch::Bmg).unwrap();
        let broken: Vec<_> = plan.faults.iter().map(|fault| fault.rule).collect();
        assert_eq!((&broken[..], plan.cures), (rules, cures), "{view}");
    }
}

#[test]
fn a_large_batched_gemm_has_its_faults_named_until_it_is_padded() {
    let identifier = "Contraction_l_Ailk_Bljk_Cijk_Dijk".parse().unwrap();
    let dense = Contraction::from_sizes(identifier, Type::F32, &[1534, 3481, 28, 2147]).unwrap();
    let dense = dense.with_scales(1.0, 1.5).unwrap();
    let leading = Operand::ALL.into_iter().zip([1536, 2176, 1536, 1568]);
    let padded = leading.fold(dense.clone(), |problem, (operand, leading)| {
        problem.with_leading(operand, leading).unwrap()
    });
    for (arch, base_multiple, pitch_multiple) in [
        (Arch::Pvc, 64, 8),
        (Arch::Bmg, 64, 16),
        (Arch::Lnl, 64, 16),
        (Arch::Ptl, 64, 16),
        (Arch::Cri, 64, 16),
    ] {
        let matrices = [(1534, 2147), (2147, 3481), (1534, 3481), (1534, 3481)];
        for (placement, (first, second)) in dense.plan(arch).unwrap().into_iter().zip(matrices) {
            let (pitch, base) = (4 * first, 4 * first * second);
            let expected = [
                (pitch % pitch_multiple != 0).then_some((Rule::PitchAlignment, pitch, None)),
                (base % base_multiple != 0).then_some((Rule::BaseAlignment, base, Some(vec![1]))),
            ];
            let found = placement
                .faults
                .into_iter()
                .map(|fault| (fault.rule.unwrap(), fault.value.unwrap(), fault.batch));
            assert_eq!(
                Vec::from_iter(found),
                Vec::from_iter(expected.into_iter().flatten()),
                "{} on {arch}",
                placement.operand
            );
            assert!(placement.copied);
        }
        let plan = padded.plan(arch).unwrap();
        assert!(
            plan.len() == 4 && plan.iter().all(|each| each.faults.is_empty() && !each.copied),
            "{plan:?}"
        );
    }
}
