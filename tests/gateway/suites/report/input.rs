//! Where the bill goes: the parts of the input, the floor, and the time spent in hidden calls.

use serde_json::{Value, json};

use super::{figures, log_of, record, report};
use crate::catalog::{QUESTION, Tool, picked};
use crate::client::RESULT;
use crate::json::list;
use crate::provider::{PLAIN, Step};
use crate::rig::{Rig, each};
use crate::suites::operations::{assert_holds, records};
use crate::wire::EVERY_FORMAT;

fn named<'a>(rows: &'a Value, name: &str) -> &'a Value {
    list(rows).iter().find(|row| row["name"] == name).expect("a row of that name")
}

#[test]
fn the_input_is_split_into_its_parts_and_each_result_goes_to_its_tool_and_server() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    let export = Tool::new("books__export_invoices", "Export the unpaid invoices of a customer.", &["customer"], 1);
    each(EVERY_FORMAT.into_iter().enumerate(), |(number, wire)| {
        let mut client = rig.client(wire);
        client.system = "Be brief. ".repeat(400);
        client.tools.push(export.clone());
        rig.provider.script([Step::Reach(vec![picked(), export.call(0)])]);
        client.ask(QUESTION);
        // The second of the two results becomes 8,000 bytes longer.
        let body = client.body().to_string();
        let (before, after) = body.rsplit_once(RESULT).unwrap();
        assert_eq!(client.post(format!("{before}{RESULT}{}{after}", "row,".repeat(2000))).status, 200);

        let lines = records(&rig, 2 * number + 2).split_off(2 * number);
        let listing = crate::suites::operations::log_text(&rig.state.join("usage"));
        let listings = listing.lines().filter(|line| line.contains("\"offered\"")).map(|line| line.parse().unwrap());
        let log = log_of(&listings.chain(lines).collect::<Vec<Value>>());
        let figures = figures(log.path(), &[]);
        let tokens = |value: &Value| value.as_u64().unwrap();
        let input = &figures["input"];
        assert_eq!([&input["requests"], &input["system"]].map(|value| tokens(value) / 20), [0, 100]);
        assert!((40..120).contains(&tokens(&input["history"])), "{input}");
        assert!(tokens(&input["definitions_needed"]) < tokens(&input["definitions_sent"]));
        assert!(tokens(&input["definitions_sent"]) * 4 < tokens(&input["definitions"]));

        let [short, long] = [&picked().name, &export.name].map(|name| named(&figures["tools"], name));
        assert!(tokens(&short["result_tokens"]) < 15 && (2005..2015).contains(&tokens(&long["result_tokens"])));
        assert_eq!(tokens(&input["results"]), tokens(&short["result_tokens"]) + tokens(&long["result_tokens"]));
        // The log lists the catalog once, as the first format wrote it.
        let called = tokens(&short["tokens"]) + tokens(&long["tokens"]);
        assert!(tokens(&input["definitions_needed"]).abs_diff(2 * called) < called / 4, "{input}");
        assert_eq!(named(&figures["servers"], "books")["result_tokens"], long["result_tokens"]);
    });
    assert_holds(&report(&rig.state.join("usage"), &[]), &["Where the input goes", "Costliest results", "floor: ~"]);
}

#[test]
fn the_floor_is_the_direct_bill_without_the_tools_that_were_not_called() {
    let layout = |needed: u64| json!({"catalog": "c", "opening": "o", "rest": 100, "fresh": 100, "needed": needed});
    let flags = ["--price", "gpt-5 output=5"];
    let log = log_of(&[record("10:00", json!({"layout": layout(300)}))]);
    let totals = &figures(log.path(), &flags)["modes"]["auto"];
    assert_eq!([&totals["direct"], &totals["sieved"], &totals["floor"]], [10_150, 2150, 450]);

    // A record that does not say what was called has no floor to show.
    assert!(!report(log_of(&[record("10:00", json!({}))]).path(), &flags).contains("floor"));
}

#[test]
fn the_wait_is_the_time_of_the_calls_that_the_client_never_saw() {
    let call = |milliseconds: u64, hidden: Value| json!({"milliseconds": milliseconds, "hidden": hidden});
    let attempts = [call(1200, json!("reroute")), call(300, json!("refusal")), call(2000, Value::Null)];
    let log = log_of(&[
        record("10:00", json!({"milliseconds": 3600, "attempts": attempts})),
        record("10:01", json!({"milliseconds": 2400, "attempts": [call(2300, Value::Null)]})),
    ]);
    assert_holds(&report(log.path(), &[]), &["1 request waited 1.5 s for hidden calls, 25.0% of the time of all"]);
}
