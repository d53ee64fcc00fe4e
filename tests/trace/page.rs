//! What a page embeds. `browser.py` tests how it behaves.

use std::fs;

use serde_json::{Value, json};

use super::*;

fn read_page(directory: &Folder, traces: &str) -> (String, Value) {
    directory.expect(&format!("view {traces} -o page.html"), 0, "");
    let page = fs::read_to_string(directory.path("page.html")).unwrap();
    let data = page.split_once("application/json\">").unwrap().1.split_once('<').unwrap().0;
    let data = serde_json::from_str(data).unwrap();
    (page, data)
}

#[test]
fn a_kernels_name_stays_text_and_nothing_is_fetched() {
    let (directory, name) = (Folder::new(), "</script><!--<img src=x>{data}");
    directory
        .write("t", &[Record::standalone(&launch(name), 1, Body::Block(run(tile(), Arch::Bmg)))]);
    let (page, data) = read_page(&directory, "t");
    assert_eq!(data["surfaces"][0]["kernel"], name);
    assert!(!page.contains("<img") && !page.contains("://"));
}

#[test]
fn a_long_trace_is_capped_but_keeps_its_counts_and_a_late_difference() {
    let (directory, model) =
        (Folder::new(), run(Descriptor { block_height: 1, ..tile() }, Arch::Bmg));
    let mut records = series((0..130_000).map(|y| {
        let mut block = model.clone();
        block.payload.y.set(y);
        Body::Block(block)
    }));
    directory.write("a", &records);
    records.remove(129_000);
    directory.write("b", &records);
    let (page, data) = read_page(&directory, "a b");
    assert!(page.len() < 12 << 20, "{} bytes", page.len());
    assert_eq!(
        (&data["tallies"][0], &data["totals"]["undrawn"]),
        (&json!([130_000, 0, 0, 0, 1]), &json!(9999))
    );
    let index = data["differences"][0]["message"].as_u64().unwrap();
    assert_eq!(data["messages"][index as usize][0], 129_001);
    assert!(data["details"][index.to_string()]["images"][0].is_object());
}

#[test]
#[ignore = "needs Chromium, which tools/peers installs"]
fn the_page_works_in_a_browser() {
    let mut command = Command::new("tools/peers");
    command.args(["chromium", "python", "tests/trace/browser.py", env!("CARGO_BIN_EXE_xesim")]);
    assert!(command.status().unwrap().success());
}

#[test]
fn an_appended_trace_keeps_each_finding_with_its_launch() {
    let directory = Folder::new();
    let run = "run @/fuzz/kernels/bin/planted.bmg.zebin --kernel sound --global 16,1 --trace part \
               --arg zeros:u16:8x66 --arg zeros:u16:16 --arg i32:8 --arg i32:64 --arg i32:66";
    directory.expect(run, 1, "pitch-alignment");
    for (target, source) in [("two", "part"), ("four", "two")] {
        let header = Header::new(Source::Simulator);
        let mut writer = Writer::create(directory.path(target), &header).unwrap();
        (0..2).for_each(|_| writer.append(Reader::open(directory.path(source)).unwrap()).unwrap());
        writer.finish().unwrap();
    }
    let (_, data) = read_page(&directory, "four");
    let launches = data["findings"].as_array().unwrap().iter().map(|finding| &finding["launch"]);
    assert_eq!(json!(Vec::from_iter(launches)), json!([0, 1, 2, 3]));
}

#[test]
fn neither_a_trace_nor_an_earlier_page_is_lost() {
    let directory = Folder::new();
    let trace = fs::read(directory.write("t", &[])).unwrap();
    directory.expect("view t -o ./t", 2, "would replace the input");
    fs::write(directory.path("bad"), [&trace[..], b"{}\n"].concat()).unwrap();
    directory.expect("view bad -o t", 2, "bad:3");
    assert_eq!(fs::read(directory.path("t")).unwrap(), trace);
}
