import numpy as np
import pytest
import xesim


@pytest.fixture(scope="module")
def inspected(root):
    return xesim.Module.load(root / "tests/run/kernels/bin/inspected.bmg.zebin")


@pytest.fixture(scope="module")
def attend(root):
    directory = root / "tests/run/attention"
    module = xesim.Module.load(directory / "bin/paged.bmg.zebin")
    names = ("q", "k_cache", "v_cache", "pages", "expected")
    *inputs, expected = (np.load(directory / f"{name}.npy") for name in names)

    def launch(kernel, **options):
        # A view, so that an index differs from a position in memory.
        out = np.zeros((20, 32), np.float32)[4:]
        options = {"expect": {5: expected}, "atol": 1e-5} | options
        return module[kernel].launch(*inputs, 40, out, global_size=16, **options)

    return launch


def test_a_nan_and_a_wrong_element_are_traced(attend):
    with pytest.raises(xesim.FindingsError) as error:
        attend("v1", check="nan", expect=None)
    origin = error.value.findings[0].details["values"]["loaded_from"]
    # Tokens 40 to 47 are the unused half of page 3.
    assert origin["array"] == "argument 2 (v_cache)" and 56 <= origin["index"][0] < 64

    with pytest.raises(xesim.FindingsError) as error:
        attend("v2")
    details = error.value.findings[0].details
    assert details["values"]["pattern"] == "exactly [:, 16:32]"
    assert "high / sum" in details["source_text"]


def test_profiles_are_budgeted_saved_and_compared(attend, tmp_path):
    with pytest.raises(xesim.FindingsError, match="spill_bytes is") as error:
        attend("v3", budget={"spill_bytes": 0})
    error.value.report.profile.save(tmp_path / "before.json")
    after = attend("v4", profile=True).profile
    assert after.totals["global_bytes_written"] == 16 * 32 * 4
    assert "profile of `v4` on bmg" in str(after)
    comparison = xesim.Profile.load(tmp_path / "before.json").compare(after)
    assert comparison["totals"]["spill_bytes"] == {"before": 2 * 16 * 40 * 4, "after": 0}
    assert attend("v4").profile is None


def test_a_line_is_printed(inspected, root, capsys):
    lines = (root / "tests/run/kernels/inspected.cl").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith("// subtract"))
    x, y, out = np.arange(96, dtype=np.float32).reshape(3, 32) ** 2
    options = {"global_size": 32, "local_size": 16, "print_group": 1}
    report = inspected["arithmetic"].launch(x, y, out, print=f"inspected.cl:{line}", **options)
    assert [record["values"] for record in report.printed] == [[(x - y)[16:].tolist()]]
    assert "work-group (1, 0, 0)" in capsys.readouterr().out
    with pytest.warns(xesim.FindingWarning, match="nothing was printed at inspected.cl:1"):
        inspected["arithmetic"].launch(x, y, out, print="inspected.cl:1", **options)


def test_a_trace_is_read_as_numbers(tile, tmp_path):
    surface, path = np.arange(128, dtype=np.uint32).reshape(8, 16), tmp_path / "trace.jsonl"
    tile.launch(surface, np.zeros(16, np.uint32), 64, global_size=16, trace=path)
    assert xesim.read_trace(path)[0]["matrices"]["data"]["values"] == surface.tolist()


def test_types_and_options_are_checked(inspected):
    def launch(counts, **options):
        inspected["divergent"].launch(counts, 0, 0, global_size=16, **options)

    with pytest.warns(xesim.FindingWarning, match=r"array of i64, but its parameter is `int\*`"):
        launch(np.zeros(16, np.int64))
    counts = np.zeros(16, np.int32)
    launch(counts, expect={0: 0})
    for options, cause in [
        ({"expect": {1: counts}}, "names argument 1"),
        ({"expect": {0: counts[:8]}}, "has shape"),
        ({"atol": -1}, "not negative"),
        ({"budget": {"spills": 0}}, "no counter"),
        ({"print": "nowhere"}, "FILE:LINE"),
    ]:
        with pytest.raises(ValueError, match=cause):
            launch(counts, **options)
