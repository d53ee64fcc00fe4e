//! Races between commands, each beside a twin that something orders.

use std::collections::BTreeMap;

use crate::exec;

#[test]
fn commands_race_unless_something_orders_them() {
    for (api, copy) in
        [("opencl", "clEnqueueReadBuffer"), ("level_zero", "zeCommandListAppendMemoryCopy")]
    {
        exec(&format!("--check race python ordering.py {api} 0")).assert_clean();
        let ended = exec(&format!("--check race python ordering.py {api} 1"));
        let findings = ended.json["findings"].as_array().unwrap().iter();
        let messages = BTreeMap::from_iter(
            findings.map(|it| (it["kernel"].as_str().unwrap(), it["message"].as_str().unwrap())),
        );
        let expected =
            "atomics barrier chain event halves host_wait in_order late_signal poll produce";
        assert!(messages.keys().copied().eq(expected.split(' ')), "{api}: {messages:#?}");
        assert!(messages["halves"].starts_with("load at offset 1020 of "), "{messages:#?}");
        assert!(messages["event"].ends_with("races with the store of a launch of `produce`"));
        assert!(messages["produce"].ends_with(&format!("races with the load of {copy}")));
    }
}
