"""Test the page of `xesim view` in Chromium, and take the manual's screenshot of it.

tools/peers chromium python tests/trace/browser.py target/debug/xesim [--picture docs/view.png]
"""

import argparse
import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)>"
PLANTED = Path(__file__).resolve().parents[1] / "fuzz/kernels/bin/planted.bmg.zebin"
WIDE = {"width": 1500, "height": 1000}
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def run_xesim(command, *arguments, status=0):
    words = [XESIM, *command.split(), *arguments]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr


def open_page(page, arguments):
    run_xesim(f"view {arguments} -o page.html")
    page.goto("about:blank")
    page.goto(Path("page.html").resolve().as_uri())
    expect(page.locator("#traces")).not_to_be_empty()


def read_trace(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_trace(path, lines):
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))


def record_launches(path, pitches, buffer_names=None):
    """Write a trace with a launch for each pitch. Every buffer has the same address."""
    merged, definition_counts = [], {"site": 0, "buffer": 0, "data": 0}
    for index, pitch in enumerate(pitches):
        values = f"random:u16:16x{pitch // 2} zeros:u16:16 i32:16 i32:64 i32:{pitch // 2}"
        options = [f"--arg={value}" for value in values.split()]
        command = "run --kernel sound --global 64,2 --trace part.jsonl"
        run_xesim(command, PLANTED, *options, status=int(pitch % 16 != 0))
        header, *lines, _end = read_trace("part.jsonl")
        first = dict(definition_counts)
        for line in lines:
            ((kind, fields),) = line.items()
            if kind in first:
                fields["id"] += first[kind]
                definition_counts[kind] += 1
            if kind == "launch":
                fields["index"] = index
            elif kind == "buffer" and buffer_names:
                fields["name"] = buffer_names[index]
            elif kind == "block":
                for key in fields.keys() & {"site", "buffer", "memory", "registers"}:
                    fields[key] += first.get(key, first["data"])
        merged += lines
    record_count = sum("block" in line for line in merged)
    write_trace(path, [header, *merged, {"end": {"records": record_count}}])


def get_pixels(page):
    return page.locator("#plot").evaluate("canvas => canvas.toDataURL()")


def wait_for_layout(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def remove_zero_fill(source, target):
    """Copy a trace, giving the first VNNI load at x=128 y=32 data past the right edge."""
    lines = read_trace(source)
    sites = [line["site"] for line in lines if "site" in line]
    images = [line["data"] for line in lines if "data" in line]
    blocks = (line["block"] for line in lines if "block" in line)
    load = next(
        block
        for block in blocks
        if sites[block["site"]]["message"]["vnni"] and block["payload"][5:7] == [128, 32]
    )
    image = images[load["registers"]]
    registers = bytearray(base64.b64decode(image["base64"]))
    for register in range(16, 20):
        registers[64 * register + 32 : 64 * register + 64] = b"\x50\x41" * 16  # bf16 13
    image["base64"] = base64.b64encode(registers).decode()
    write_trace(target, lines)


def test_difference_is_shown(page):
    run_xesim("gemm 100 152 72 --trace gemm.jsonl")
    remove_zero_fill("gemm.jsonl", "edited.jsonl")
    open_page(page, "gemm.jsonl edited.jsonl")
    expect(page.locator("#verdict")).to_contain_text("NOT equal")
    expect(page.locator("#fields")).to_contain_text("missing zero fill")
    expect(page.locator("#element")).to_contain_text("x=152 y=32, zero-filled")
    expect(page.locator("#in-memory td.differs")).to_have_count(64)
    expect(page.locator("#surfaces button")).to_have_count(3)
    if OPTIONS.picture:
        page.screenshot(path=OPTIONS.picture)

    # VNNI puts row 3 of column 5 in the high half of register 1's dword 5.
    page.locator("#in-memory tbody tr").nth(3).locator("td").nth(5).hover()
    expect(page.locator("#element")).to_contain_text("register 1, byte 22, lane 5")
    page.select_option("#labels", "float")
    page.locator("#in-memory td.differs").first.hover()
    expect(page.locator("#element")).to_contain_text("A 0, B 13 as bf16")
    expect(page.locator("#value-type")).to_contain_text("from the kernel's name")


def test_tiles_and_records_are_selected(page):
    page.locator("#surfaces button").nth(2).click()
    page.locator("#plot").click()
    expect(page.locator("#fields")).to_contain_text("store d32")
    expect(page.locator("#fields")).to_contain_text("x=96 y=64")
    page.fill("#number", "1")
    page.press("#number", "Enter")
    expect(page.locator("#element")).to_have_text("A prefetch has no registers.")
    page.click("#next")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#number")).to_have_value("3")


def test_selection_keeps_the_zoom_and_the_layout(page):
    """A prefetch has no maps, so the panel below the plot changes its height."""
    page.locator("#plot").press("+")
    wait_for_layout(page)
    before = page.locator("#plot").bounding_box(), get_pixels(page)
    load = page.evaluate(
        """() => {
            const { messages, sites } = JSON.parse(document.getElementById("data").textContent);
            const surface = messages[2][2];
            return messages.find((row) => row[2] === surface && sites[row[1]].layout)[0];
        }"""
    )
    for record in (load, 3):
        page.fill("#number", str(record))
        page.press("#number", "Enter")
        expect(page.locator("#in-memory")).to_have_count(int(record == load))
        wait_for_layout(page)
        assert page.locator("#plot").bounding_box() == before[0]
    page.locator("#plot").focus()
    assert get_pixels(page) == before[1]

    page.emulate_media(color_scheme="dark")
    wait_for_layout(page)
    assert get_pixels(page) != before[1]
    page.emulate_media(color_scheme="light")


def test_axis_labels_fit_the_canvas(page):
    record_launches("one.jsonl", [128])
    page.add_init_script(
        """window.labels = {};
        const { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            labels[text] = x >= 0 && x + this.measureText(text).width <= this.canvas.width;
            fillText.call(this, text, x, y);
        };"""
    )
    open_page(page, "one.jsonl")
    assert page.evaluate("labels") == {"0": True, "x = 64": True, "y = 16": True}


def test_keyboard_selects_tiles_and_elements_and_reload_keeps_them(page):
    for key in ("ArrowRight", "ArrowRight", "ArrowDown"):
        page.locator("#plot").press(key)
    expect(page.locator("#fields")).to_contain_text("x=32 y=8")
    for key in ("ArrowDown", "ArrowRight", "ArrowRight"):
        page.locator("#in-memory table").press(key)
    page.select_option("#labels", "float")
    page.wait_for_url("**/*element=36&show=float")
    page.reload()
    expect(page.locator("#element")).to_contain_text("row 1, column 2 (x=34 y=9)")
    # Nothing in this trace says which 16-bit type it has.
    expect(page.locator("#element")).to_contain_text("as bf16")
    expect(page.locator("#element")).to_contain_text("as f16")


def test_adjacent_floats_are_distinct(page):
    run_xesim("elementwise 1.5 --sizes 16,8 --trace a.jsonl")
    run_xesim("elementwise 1.5000001 --sizes 16,8 --trace b.jsonl")
    open_page(page, "a.jsonl b.jsonl")
    page.select_option("#labels", "float")
    expect(page.locator("#element")).to_contain_text("A 1.5, B 1.5000001 as f32")


def test_launches_are_separate(page):
    names = ["query", "key", "value"]
    record_launches("same.jsonl", [128] * 3, names)
    open_page(page, "same.jsonl")
    expect(page.locator("#launches button")).to_have_count(3)
    for index, name in enumerate(names):
        page.locator("#launches button").nth(index).click()
        expect(page.locator("#surfaces button b")).to_have_text([name])
        expect(page.locator("#surfaces button")).to_contain_text("8 loads")
        expect(page.locator("#fields")).to_contain_text(f"{index}: sound on bmg")


def test_each_finding_opens_the_message_of_its_launch(page):
    pitches = [132, 152, 164]
    record_launches("faulty.jsonl", pitches)
    page.set_viewport_size({"width": 800, "height": 600})
    open_page(page, "faulty.jsonl")
    for pitch in pitches:
        page.locator("#findings button", has_text=f"is {pitch}").click()
        expect(page.locator("#fields dl")).to_contain_text(f"pitch {pitch}")
        expect(page.locator("#fields .note").first).to_be_in_viewport(ratio=0.99)
    page.reload()
    expect(page.locator("#fields .note").first).to_contain_text("is 164")
    page.set_viewport_size(WIDE)

    open_page(page, "same.jsonl faulty.jsonl")
    expect(page.locator("#findings button b")).to_have_text(["B: error[pitch-alignment]"] * 3)
    page.locator("#findings button").last.click()
    expect(page.locator("#fields dl")).to_contain_text("pitch=164B")


def test_text_stays_text(page):
    trace = Path("faulty.jsonl")
    trace.write_text(trace.read_text().replace("sound", MARKUP).replace("planted.cl", MARKUP))
    open_page(page, "faulty.jsonl")
    expect(page.locator("#fields")).to_contain_text("the nearest legal value is")
    expect(page.locator("#fields dl")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)

    trace.write_text(trace.read_text().splitlines(keepends=True)[0])
    open_page(page, "faulty.jsonl")
    expect(page.locator("#notice")).to_contain_text("cut short")


def test_profile_is_shown(page):
    run_xesim("gemm 128 128 64 --profile-output profile.json")
    open_page(page, "gemm.jsonl --profile profile.json")
    expect(page.locator("#roofline figcaption")).to_contain_text("Arc B580")
    expect(page.locator("#roofline circle").first).to_contain_text("21.3 operations per byte")
    operation_count = 2 * 128 * 128 * 64
    cell = page.locator(f"#source td[title='dpas_operations: {operation_count:,}']")
    expect(page.locator("#source tr", has=page.locator("td[title^=dpas_]"))).to_contain_text("mad")
    expect(cell).to_have_count(1)
    page.locator("#launches button").click()
    expect(page.locator("#plot")).to_be_visible()

    open_page(page, "profile.json")
    expect(page.locator("#roofline")).to_be_visible()


def test_omissions_are_stated(page):
    """The first launch exceeds the limit on tiles, and the second that on surfaces."""
    lines, launch_index = [], -1
    for line in read_trace("same.jsonl"):
        launch_index += "launch" in line
        lines.append(line)
        if "block" in line and line["block"]["payload"][5:7] == [48, 8] and launch_index < 2:
            dword, count = [(6, 121_000), (3, 1100)][launch_index]
            for step in range(2, count + 2):
                block = line["block"] | {"at": line["block"]["at"] | {"step": step}}
                block["payload"] = [*block["payload"][:dword], step, *block["payload"][dword + 1 :]]
                lines.append({"block": block})
    lines[-1] = {"end": {"records": sum("block" in line for line in lines)}}
    write_trace("long.jsonl", lines)
    open_page(page, "long.jsonl")
    expect(page.locator("#notice")).to_contain_text("this page embeds")
    expect(page.locator("#omitted")).to_contain_text("are omitted")
    page.fill("#number", "121000")
    page.press("#number", "Enter")
    expect(page.locator("#fields")).to_contain_text("Record 121000 is not embedded")
    expect(page.locator("#fields dl")).to_have_count(0)
    page.locator("#launches button").nth(1).click()
    expect(page.locator("#surfaces")).to_contain_text("Further surfaces")
    page.locator("#launches button").nth(2).click()
    expect(page.locator("#surface-title")).to_contain_text("value")
    expect(page.locator("#element")).to_contain_text("0x")


parser = argparse.ArgumentParser(description="Test the page of `xesim view` in Chromium.")
parser.add_argument("xesim", type=lambda path: Path(path).resolve())
parser.add_argument("--picture", type=lambda path: Path(path).resolve())
OPTIONS = parser.parse_args()
XESIM = OPTIONS.xesim

with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    os.chdir(directory)
    browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=OFFLINE_FLAGS)
    page = browser.new_page(viewport=WIDE)
    # A loaded host may take long over any step.
    page.set_default_timeout(300_000)
    expect.set_options(timeout=60_000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    # Each test continues with the page and the files of those before it.
    for name, test in list(globals().items()):
        if name.startswith("test_"):
            print(name, flush=True)
            test(page)
            assert not errors, errors
