import runpy
from pathlib import Path

import pytest
import xesim

ROOT = Path(__file__).parents[3]
attention = runpy.run_path(str(ROOT / "tests/fuzz/attention.py"))["reference"]


def fuzz_attention(reference):
    return xesim.fuzz(
        ROOT / "opencl/bin/attention.bmg.zebin",
        *("random:bf16:{q}x2x64", "random:bf16:{k}x2x64", "random:bf16:{k}x2x64"),
        *("zeros:bf16:{q}x2x64", "full:i32:2:0,{q}", "full:i32:2:0,{k}"),
        *("f32:0.5", "i32:{causal}"),
        let={"q": "1..70", "k": "q..100", "causal": "0,1"},
        global_size="{round_up(q,64)},2,1",
        reference=reference,
        cases=30,
    )


def test_attention_matches_its_reference():
    result = fuzz_attention(attention)
    assert result.launches > 10 and not result.unreached_lines


def test_a_mismatch_is_shrunk():
    with pytest.raises(xesim.FindingsError, match=r"argument 3 differ.*with q=2, k=2, causal=1"):
        fuzz_attention(lambda *arguments: attention(*arguments[:-1], 0))


def test_an_exception_in_the_reference_names_the_case():
    with pytest.raises(ValueError, match="with q=1, k=1, causal=0: ZeroDivisionError") as error:
        fuzz_attention(lambda *_: 1 / 0)
    assert isinstance(error.value.__cause__, ZeroDivisionError)
