import dataclasses
import json
import pickle

import numpy as np
import pytest
import xesim
from ml_dtypes import bfloat16, float8_e4m3fn
from xesim import Batch, Descriptor, FindingsError

DWORDS = [0x1000_0000, 0x7F, 127, 63, 191, 2**32 - 4, 3, 0x1070F]
TILE = Descriptor(
    elem_bytes=2,
    base=0x7F_1000_0000,
    width_bytes=128,
    height=64,
    pitch_bytes=192,
    x=-4,
    y=3,
    block_width=16,
    block_height=8,
    array_len=2,
)


def vectors(root, name):
    return [json.loads(line) for line in (root / "spec/vectors" / name).read_text().splitlines()]


def random(shape, dtype):
    return np.random.default_rng(0).uniform(1, 100, shape).astype(dtype)


@pytest.mark.parametrize(
    "payload",
    [
        DWORDS,
        DWORDS + [0xDEAD] * 8,
        [*DWORDS[:5], -4, *DWORDS[6:]],
        np.array(DWORDS, "<u4").tobytes(),
        np.array(DWORDS, ">u4"),
        np.array(DWORDS, "u4").view("i4"),
        np.repeat(np.array(DWORDS, "u4"), 2)[::2],
    ],
)
def test_every_form_of_a_payload_decodes(payload):
    assert xesim.decode(payload, elem_bytes=2) == TILE
    assert xesim.encode(TILE).tolist() == DWORDS


def test_the_compilers_encodings_decode_and_encode(root):
    for case in vectors(root, "compiler-encodings.jsonl"):
        payload = [0, 0, *(int(d, 16) for d in [*case["payload_dw2_6"], case["payload_dw7"]])]
        desc = int(case["desc"], 16)
        if case["instr"] == "send":
            d = xesim.decode(payload, desc=desc, exdesc=int(case["ex_desc"], 16))
            assert xesim.encode_send(d) == (desc, int(case["ex_desc"], 16))
        else:
            d = xesim.decode(payload, sendg=desc, op=case["op"])
        assert (d.op, d.elem_bytes * 8, d.vnni) == (case["op"], case["enc_elem_bits"], case["vnni"])
        assert (d.pitch_bytes, d.x) == (case["args"]["pitch"], case["args"]["x"])
        assert xesim.encode(d).tolist() == payload


def test_field_faults_get_their_verdicts(root):
    names = {field.name for field in dataclasses.fields(Descriptor)}
    for case in vectors(root, "field-faults.jsonl"):
        base = case["base"] = int(case["base"], 16)
        d = Descriptor(**{name: case[name] for name in names & case.keys()})
        size = case.get("allocation_bytes")
        memory = None if size is None else range(base, base + size)
        found = xesim.findings(d, case["arch"].replace("any", "bmg"), memory)
        assert {f.field for f in found if f.severity == "error"} == set(case["broken"]), case["id"]


def test_an_error_raises_and_a_warning_warns():
    odd = TILE.replace(pitch_bytes=200)
    with pytest.raises(FindingsError) as caught:
        xesim.check(odd, "BMG")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.rules, error.findings[0].nearest) == ({"pitch-alignment"}, 208)
    assert str(error) == str(caught.value)
    with pytest.warns(xesim.FindingWarning, match="legal here") as warned:
        xesim.check(odd, "pvc")
    assert warned[0].filename == __file__
    xesim.check(odd, "bmg", allow="pitch-alignment")


def test_a_batch_has_a_verdict_each_and_a_finding_for_each_rule():
    pitch, x = np.meshgrid(np.arange(128, 256, 4), np.arange(6))
    batch = TILE.vary(pitch_bytes=pitch, x=x)
    faults = xesim.faults(batch, "bmg")
    assert np.array_equal(faults.legal, ((pitch % 16 == 0) & (x % 2 == 0)).ravel())
    assert np.array_equal(faults.breaks("x-alignment"), (x % 2 == 1).ravel())
    found = [(f.rule, f.index, f.count) for f in xesim.findings(batch, "bmg")]
    assert found == [("pitch-alignment", 1, 144), ("x-alignment", 32, 96)]
    xesim.check(batch[faults.legal], "bmg")
    xesim.check(Batch([]), "bmg")
    assert xesim.decode_batch(xesim.encode(Batch([])), elem_bytes=2) == Batch([])
    assert xesim.load(Batch([]), "bmg", MATRIX).size == 0
    assert batch[33] == TILE.replace(pitch_bytes=132, x=1)
    assert Batch(list(batch[::2])) == batch[::2] != batch[1::2]
    assert xesim.decode_batch(xesim.encode(batch), elem_bytes=2) == batch


@pytest.mark.parametrize("dtype", [float8_e4m3fn, bfloat16, np.float16, np.float32, np.int64])
def test_loads_and_stores_are_slices(dtype):
    width = 64 // np.dtype(dtype).itemsize
    matrix = random((20, 4 * width), dtype)
    tile = Descriptor.of(matrix[:, : 3 * width], block_width=width, block_height=8)
    y, x = np.mgrid[0:24:8, 0 : 3 * width : width]
    images = xesim.load(tile.vary(x=x, y=y), "bmg", matrix)
    assert images.dtype == dtype
    loaded = images.reshape(3, 3, 8, width).swapaxes(1, 2).reshape(24, -1)
    assert np.array_equal(loaded[:20], matrix[:, : 3 * width]) and not loaded[20:].any()

    copy = np.zeros_like(matrix)
    xesim.store(tile.vary(op="store", x=x, y=y), "bmg", copy, images)
    assert np.array_equal(copy[:, : 3 * width], loaded[:20]) and not copy[:, 3 * width :].any()


def test_vnni_and_transposed_images():
    matrix = random((32, 32), bfloat16)
    pairs = Descriptor.of(matrix, block_width=16, block_height=16, vnni=True)
    expected = matrix[:16, :16].reshape(8, 2, 16).swapaxes(1, 2)
    assert np.array_equal(xesim.load(pairs, "bmg", matrix).ravel(), expected.ravel())
    dwords = matrix.view(np.uint32)
    turned = Descriptor.of(dwords, block_width=8, block_height=16, transpose=True)
    assert np.array_equal(xesim.load(turned, "bmg", dwords), dwords[:16, :8].T)


def test_a_faulty_batch_stores_nothing():
    matrix = np.zeros((8, 16), np.float32)
    stores = Descriptor.of(matrix, op="store", block_width=16, block_height=8, height=16)
    with pytest.raises(FindingsError, match="allocation"):
        xesim.store(stores.vary(y=[0, 8]), "bmg", matrix, np.ones((2, 8, 16), np.float32))
    assert not matrix.any()


def test_a_stray_block_shows_where_the_memory_is():
    with pytest.raises(FindingsError, match="buffer: from 0x7f10000000 to 0x7f10003000"):
        xesim.load(TILE.replace(base=0), "bmg", MATRIX)
    (overrun,) = xesim.findings(TILE.replace(base=2**64 - 64), "bmg", range(2**64 - 1))
    assert overrun.nearest == 2**64


MATRIX = np.zeros((64, 96), np.uint16)
STORE = TILE.replace(op="store", array_len=1)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: xesim.decode(DWORDS), "give either"),
        (lambda: xesim.decode(DWORDS, elem_bytes=2, desc=0x02800403), "give either"),
        (lambda: xesim.decode(DWORDS, elem_bytes=3), "elem_bytes"),
        (lambda: xesim.decode(DWORDS, desc=0), "not a 2D block message"),
        (lambda: xesim.decode(DWORDS[:7], elem_bytes=2), "8 or 16 dwords"),
        (lambda: xesim.decode([2**32] * 8, elem_bytes=2), "32 bits"),
        (lambda: xesim.decode([0.5] * 8, elem_bytes=2), "32 bits"),
        (lambda: xesim.encode(TILE.vary(height=[1, 0])), "descriptor 1: height is 0"),
        (lambda: xesim.check(DWORDS, "bmg"), "Descriptor is needed"),
        (lambda: xesim.check(TILE, "dg2"), "no chip is named"),
        (lambda: xesim.check(TILE, "bmg", allow=["pitch"]), "no rule is named"),
        (lambda: xesim.check(TILE.replace(x=0.5), "bmg"), "x takes whole numbers"),
        (lambda: xesim.check(TILE.replace(base=2**64), "bmg"), "base takes whole numbers"),
        (lambda: xesim.check(TILE.replace(op="read"), "bmg"), "op must be"),
        (lambda: TILE.vary(block_width=[16, -1]), "block_width takes whole numbers"),
        (lambda: TILE.vary(pitch=[64]), "no field 'pitch'"),
        (lambda: Descriptor.of(MATRIX.T, block_width=16, block_height=8), "unbroken rows"),
        (lambda: xesim.load(STORE, "bmg", MATRIX), "op is store"),
        (lambda: xesim.load(TILE, "bmg", MATRIX.astype(">u2")), "little-endian"),
        (lambda: xesim.store(STORE, "bmg", MATRIX, MATRIX[0]), "192 bytes, and need 256"),
        (lambda: xesim.store(STORE, "bmg", np.frombuffer(bytes(9999), "u1"), MATRIX), "read-only"),
    ],
)
def test_unusable_input_names_its_cause(call, text):
    with pytest.raises((TypeError, ValueError), match=text):
        call()
