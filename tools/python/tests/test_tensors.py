import numpy as np
import pytest
import xesim
from ml_dtypes import bfloat16

NN = "Contraction_l_Ailk_Bljk_Cijk_Dijk"


def integers(*shape, dtype=np.float32):
    values = np.random.default_rng(shape).integers(-4, 5, (2, *shape))
    return (values[0] + 1j * values[1] if dtype == np.complex64 else values[0]).astype(dtype)


def test_a_plans_descriptors_read_exactly_the_view():
    view = np.arange(1, 3 * 40 * 96 + 1, dtype=np.int32).reshape(3, 40, 96)[1:, 3:30, 5:70]
    for arch, plan in xesim.plan(view, tile=(8, 16)).items():
        # Xe3p's bases are multiples of 4 bytes.
        expected = [] if arch in ("cri", "nvl-p") else ["base-alignment"]
        assert plan.in_place and [fault[:14] for fault in plan.faults[:1]] == expected
        read = xesim.load(plan.descriptors, arch, view)
        assert np.array_equal(np.sort(read[read != 0]), view.ravel())


def test_narrow_rows_need_a_copy():
    rows = np.arange(1, 21, dtype=np.int32).reshape(5, 4)[1:3]
    plan = xesim.plan(np.broadcast_to(rows, (2, 2, 4)).swapaxes(0, 1))["bmg"]
    assert not plan.in_place and not plan.descriptors
    assert "16 bytes" in str(plan.faults) and plan.cures[0].startswith("copy")


@pytest.mark.parametrize("dtype", [bfloat16, np.float16, np.int8, np.float32, np.complex64])
def test_a_contraction_matches_einsum(dtype):
    a, b = integers(20, 37, 2, dtype=dtype)[::-1], integers(2, 18, 37, dtype=dtype).T
    a.flags.writeable = False
    product = xesim.contract(NN, a, b, arch="pvc").out
    expected = np.einsum("ilk,ljk->ijk", a.astype(complex), b.astype(complex))
    assert np.array_equal(product, expected)
    assert xesim.contract(NN, a, b, product, alpha=2, beta=3, out=product).out is product
    assert np.array_equal(product, 5 * expected)


@pytest.mark.parametrize("order", "CF")
def test_well_laid_out_matrices_are_used_in_place(order):
    a, b = np.ones((64, 128), np.float16, order), np.ones((128, 32), np.float16, order)
    run = xesim.contract("Contraction_l_Ail_Blj_Cij_Dij", a, b)
    assert (run.out == 128).all() and not run.copies


def test_elementwise_operations_match_numpy():
    a, b, c = integers(20, 18, 17), integers(20, 18, 34)[..., ::2], integers(20)
    run = xesim.elementwise("D[c,w,h] = max(3 * C[w], A[w,h,c] + 2 * B[w,h,c])", A=a, B=b, C=c)
    assert np.array_equal(run.out, np.maximum(3 * c[:, None, None], a + 2 * b).transpose(2, 0, 1))
    filled = np.zeros((4, 40), np.float32)
    xesim.elementwise("1.5", out=filled[:, 3:9])
    assert filled.sum() == filled[:, 3:9].sum() == 1.5 * 24


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [(np.float16, 1e-3), (bfloat16, 8e-3), (np.float32, 1e-6), (np.float64, 1e-14)],
)
def test_a_formula_with_functions_and_a_scalar_matches_numpy(dtype, tolerance):
    arrays = np.random.default_rng(0).uniform(0, 1, (3, 19, 37)).astype(dtype)
    formula = "exp(a - b) / (c * c + 1) + alpha * a * b"
    actual = xesim.elementwise(formula, a=arrays[0], b=arrays[1], c=arrays[2], alpha=2.5).out
    a, b, c = arrays.astype(np.float64)
    assert actual.dtype == dtype
    expected = np.exp(a - b) / (c * c + 1) + 2.5 * a * b
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=tolerance)


@pytest.mark.parametrize("subscripts", ["bhqd,bhkd->bhqk", "abcd,abce", "bhqd,BhKd->Kq"])
def test_einsum_subscripts_match_numpy(subscripts):
    a = 9 * integers(2, 3, 7, 10)
    run = xesim.contract(subscripts, a.astype(bfloat16), a.astype(bfloat16), out_dtype=bfloat16)
    assert np.array_equal(run.out, np.einsum(subscripts, a, a).astype(bfloat16))


A = integers(4, 4, 1)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: xesim.contract(NN, A, A[:3]), "index l has extent 4"),
        (lambda: xesim.contract(NN, A.astype(float), A), "not f64"),
        (lambda: xesim.contract(NN, A, A, beta=1), "beta needs c"),
        (lambda: xesim.contract(NN, A, A, out=np.broadcast_to(A, A.shape)), "read-only"),
        (lambda: xesim.elementwise("a + b", a=A), "takes a, b, and was given a"),
        (lambda: xesim.elementwise("a * a", a=A.astype(np.int8)), "holds i8"),
        (lambda: xesim.plan(np.frombuffer(bytes(65), np.float32, offset=1)), "split an element"),
    ],
)
def test_unusable_input_names_its_cause(call, text):
    with pytest.raises((TypeError, ValueError), match=text):
        call()
