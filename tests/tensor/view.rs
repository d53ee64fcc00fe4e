use ndarray::{ArrayD, Axis, Slice};
use xesim::Arch;
use xesim::block::Rule;
use xesim::data::Element;
use xesim::runtime::Options;
use xesim::tensor::{Cure, Tensor, Tile, View};
use xesim::testing::create_quickcheck;

#[test]
fn a_sliced_cloned_and_permuted_tensor_reads_back_and_needs_a_copy() {
    let mut data: Vec<i32> = (1..=20).collect();
    let rows = View::row_major(Element::I32, &[5, 4]).unwrap().slice(0, 1..3).unwrap();
    let view = rows.clone_axis(0, 2).unwrap().permute(&[1, 0, 2]).unwrap();
    assert_eq!(view.shape(), [2, 2, 4]);
    let tensor = Tensor::new(view.clone(), &mut data[..]).unwrap();
    assert_eq!(
        tensor.to_vec::<i32>().unwrap(),
        [5, 6, 7, 8, 5, 6, 7, 8, 9, 10, 11, 12, 9, 10, 11, 12]
    );
    assert_eq!((tensor.get(&[1, 0, 2]), tensor.get::<i32>(&[2, 0, 0])), (Some(11), None));

    for arch in Arch::ALL {
        let plan = view.plan(Tile::default(), arch).unwrap();
        let narrow = plan.faults.iter().find(|fault| fault.rule == Some(Rule::WidthMin)).unwrap();
        assert_eq!(narrow.message, "rows have 16 bytes, but a width must be at least 64");
        assert_eq!((plan.count(), plan.cures), (0, vec![Cure::Copy { pitch_bytes: 64 }]));
    }
    let run = tensor.prefetch(Arch::Bmg, &Options::default()).unwrap();
    assert_eq!(
        (run.report.statistics.block_prefetches, run.copies.len(), run.report.findings.len()),
        (1, 1, 0)
    );
}

#[test]
fn a_prefetch_sends_a_message_for_each_tile_and_loads_nothing() {
    let mut data = vec![0u16; 3 * 40 * 1024];
    let view = View::row_major(Element::F16, &[3, 40, 1024]).unwrap().slice(2, 2..602).unwrap();
    let tensor = Tensor::new(view.permute(&[2, 0, 1]).unwrap(), &mut data[..]).unwrap();
    for arch in Arch::SIMULATED {
        let run = tensor.prefetch(arch, &Options::default()).unwrap();
        assert!(run.copies.is_empty() && run.report.findings.is_empty(), "{run:?}");
        let statistics = run.report.statistics;
        assert_eq!((statistics.block_prefetches, statistics.block_loads), (3 * 3 * 19, 0));
    }
}

/// One random change, made to a view and to an ndarray alike.
fn change(view: View, mut array: ArrayD<u32>, random: &mut fastrand::Rng) -> (View, ArrayD<u32>) {
    let (rank, axis) = (array.ndim(), random.usize(..array.ndim()));
    let (extent, start) = (array.shape()[axis], random.usize(..array.shape()[axis]));
    let view = match random.u8(..5) {
        0 => {
            let end = random.usize(start + 1..=extent);
            array.slice_axis_inplace(Axis(axis), (start..end).into());
            view.slice(axis, start..end)
        }
        1 => {
            let step = random.choice([-3, -1, 2]).unwrap();
            array.slice_axis_inplace(Axis(axis), Slice::new(0, None, step));
            view.step(axis, step)
        }
        2 if rank > 1 => {
            array.index_axis_inplace(Axis(axis), start);
            view.select(axis, start)
        }
        3 if rank < 5 => {
            let (axis, extent) = (random.usize(..=rank), random.usize(1..4));
            array = ndarray::stack(Axis(axis), &vec![array.view(); extent]).unwrap();
            view.clone_axis(axis, extent)
        }
        _ => {
            let mut order: Vec<_> = (0..rank).collect();
            random.shuffle(&mut order);
            array = array.permuted_axes(&order[..]);
            view.permute(&order)
        }
    };
    (view.unwrap(), array)
}

#[test]
fn random_chains_of_views_agree_with_direct_indexing() {
    fn property(seed: u64) -> bool {
        let mut random = fastrand::Rng::with_seed(seed);
        (1..=5).all(|rank| {
            let shape: Vec<_> =
                (0..rank).map(|_| random.usize(1..=100 / (rank * rank) + 2)).collect();
            let mut data: Vec<_> = (0..shape.iter().product::<usize>() as u32).collect();
            let start = (
                View::row_major(Element::U32, &shape).unwrap(),
                ArrayD::from_shape_vec(shape, data.clone()).unwrap(),
            );
            let (view, array) = (0..random.u8(..7))
                .fold(start, |(view, array), _| change(view, array, &mut random));
            let flat = view.reshape(&[array.len()]);
            let tensor = Tensor::new(view, &mut data[..]).unwrap();
            crate::indices(array.shape())
                .iter()
                .all(|index| tensor.get(index) == Some(array[&index[..]]))
                && tensor.view().shape() == array.shape()
                && tensor.to_vec::<u32>().unwrap().iter().eq(&array)
                && flat.is_none_or(|flat| flat.offsets().eq(array.iter().map(|&at| at as usize)))
        })
    }
    create_quickcheck().quickcheck(property as fn(_) -> bool);
}

#[test]
fn impossible_views_are_refused_with_the_cause() {
    let view = || View::row_major(Element::F32, &[5, 4]).unwrap();
    for (result, cause) in [
        (view().slice(0, 3..9), "outside axis 0 of extent 5"),
        (view().slice(2, ..), "no axis 2"),
        (view().step(0, 0), "cannot be 0"),
        (view().permute(&[0, 0]), "not an order"),
        (view().clone_axis(0, usize::MAX), "2^44"),
        (View::row_major(Element::F32, &[usize::MAX; 3]), "2^44"),
        (View::row_major(Element::F32, &[3, 0]), "extent 0"),
        (View::new(Element::F32, &[5], &[-1], 3), "4 elements back"),
        (View::new(Element::F32, &[5], &[1, 1], 0), "2 strides"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(
        Tensor::new(view(), &mut [0f32; 19]).unwrap_err().to_string().contains("needs 80 bytes")
    );
}
