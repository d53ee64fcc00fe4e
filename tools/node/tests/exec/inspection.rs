//! Profiles, printed values and the NaN check.

use serde_json::json;

use crate::exec;

#[test]
fn launches_are_profiled_printed_and_checked_for_nans() {
    let ended =
        exec("--profile --check nan --print <source>:2 --print-group 1 python inspection.py");
    let expected = json!({"array": "argument 0 (in)", "index": [37]});
    assert_eq!(ended.finding()["values"]["loaded_from"], expected);

    let (profile, records) = (&ended.json["profile"], &ended.json["print"]["records"]);
    assert_eq!(profile["totals"]["global_bytes_read"], 3 * 64 * 4);
    assert_eq!(profile["kernels"][0]["launches"], 3);
    assert_eq!(profile["kernels"][0]["buffers"][1]["name"], "argument 1 (out)");
    assert!(ended.err.contains("profile of `scale` on bmg, 3 launches"), "{}", ended.err);

    let store = records.as_array().unwrap().iter().find(|record| record["kind"] == "store");
    assert_eq!(store.unwrap()["values"][0][1], 66.0);
}
