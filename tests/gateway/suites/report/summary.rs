//! The report of logs whose figures can be worked out by hand.

use serde_json::{Value, json};

use super::{figures, log_of, record, report};
use crate::catalog::{QUESTION, omitted, picked};
use crate::json::text;
use crate::provider::CACHING;
use crate::rig::Rig;
use crate::rig::gateway::toolsieve;
use crate::suites::operations::{assert_holds, complaint, records};
use crate::wire::CHAT;

fn costs(totals: &Value) -> [i64; 3] {
    ["direct", "sieved", "saved"].map(|key| totals[key].as_i64().unwrap())
}

#[test]
fn a_dropped_token_that_would_have_been_cached_saves_little_and_losses_show() {
    let log = log_of(&[record("10:00", json!({})), record("10:01", json!({})), record("11:00", json!({}))]);
    // Directly: 10,100 + 50, then 1,000 + 100 + 50 from the cache, and 10,150 again once that has expired.
    let all = figures(log.path(), &["--price", "gpt-5 input=100"]);
    let totals = &all["modes"]["auto"];
    assert_eq!(costs(totals), [21_450, 6450, 15_000]);
    assert_eq!([&totals["losing_requests"], &totals["lost"]], [1, 1000]);
    assert!((totals["saved_money"].as_f64().unwrap() - 1.5).abs() < 1e-9);
    assert_eq!(
        (&all["period_seconds"], &all["periods"][0]["saved"], &all["periods"][12]["saved"]),
        (&json!(300), &json!(7000), &json!(8000))
    );
    assert_holds(&report(log.path(), &[]), &["auto: saved ~69.9%", "~21,450 → 6,450", "1 request cost more, by 1,000"]);
    assert_eq!(figures(log.path(), &["--since", "2026-03-01T10:30"])["requests"], 1);
    assert_eq!(figures(log.path(), &["--since", "1m"])["requests"], 0);

    let busy = log_of(&(10..40).map(|minute| record(&format!("10:{minute}"), json!({}))).collect::<Vec<_>>());
    assert_holds(&report(busy.path(), &[]), &["auto: lost ~48.3%", "-1,000"]);
}

#[test]
fn hidden_calls_are_paid_for_and_requests_without_usage_are_marked() {
    let call = json!({"input": 2100, "cached": 0, "written": 0, "output": 10});
    let log = log_of(&[
        record(
            "10:00",
            json!({"usage": [call, call], "reroutes": 1, "fallback": "signatures", "chooser": ["small", call]}),
        ),
        record("11:00", json!({"mode": "shadow", "usage": []})),
        record("12:00", json!({"status": 429, "usage": []})),
        record("13:00", json!({"format": "other"})),
    ]);
    let all = figures(log.path(), &[]);
    assert_eq!(costs(&all["modes"]["auto"]), [10_150, 6450, 3700]);
    assert_eq!(costs(&all["modes"]["shadow"]), [10_100, 2100, 8000]);
    assert_eq!((&all["fallbacks"], &all["modes"]["auto"]["saved_money"]), (&json!({"signatures": 1}), &Value::Null));
    let said = [
        "3 requests from 2026-03-01 10:00 to 2026-03-01 12:00 UTC; 1 failed",
        "1 reroute, 1 fallback call, 1 chooser call: 4,300 of that cost",
        "~10,100 → ~2,100",
        "no usage reported for 1 request",
    ];
    assert_holds(&report(log.path(), &[]), &said);
}

#[test]
fn torn_foreign_and_absurd_lines_cost_no_other() {
    let (log, good) = (log_of(&[]), record("10:00", json!({})).to_string());
    let later = record("10:05", json!({"version": 2})).to_string();
    let lines = [
        b"\xef\xbb\xbf",
        good.as_bytes(),
        b"\r\n\r\n{}\n\xff\0\n",
        &good.as_bytes()[..90],
        b"\n",
        later.as_bytes(),
        b"\n",
        good.as_bytes(),
    ];
    std::fs::write(log.path().join("usage-2.jsonl"), lines.concat()).unwrap();
    let all = figures(log.path(), &[]);
    assert_eq!([&all["requests"], &all["skipped_lines"]], [2, 4]);
    assert_holds(&report(&log.path().join("usage-2.jsonl"), &[]), &["4 lines of the log could not be read"]);

    let most = u64::MAX;
    let absurd = |mode, time| {
        let usage = json!({"input": most, "cached": 5, "written": most, "output": most});
        let layout = json!({"rest": most, "fresh": most, "appended": most, "caches": true});
        let tokens = json!({"before": most, "after": most - 1});
        record(
            "10:00",
            json!({"mode": mode, "time": time, "usage": [usage, usage], "layout": layout, "tokens": tokens}),
        )
    };
    let times = ["0001-01-01T00:00:00Z", "9999-01-01T00:00:00Z", "9999-01-01T00:00:01Z"];
    let log =
        log_of(&times.into_iter().flat_map(|time| [absurd("auto", time), absurd("shadow", time)]).collect::<Vec<_>>());
    assert_holds(&(report(log.path(), &[]) + &report(log.path(), &["--html"])), &["6 requests", "</html>"]);
}

#[test]
fn a_missing_or_foreign_log_is_named() {
    let log = log_of(&[json!({"some": "other program"})]);
    assert_holds(&complaint(toolsieve().arg("report").arg(log.path())), &["holds no record"]);
    let missing = complaint(toolsieve().arg("report").env("TOOLSIEVE_USAGE_LOG", log.path().join("nowhere")));
    assert_holds(&missing, &["no usage log at", "nowhere"]);
}

#[test]
fn the_suggested_pin_and_keyword_each_end_the_misses() {
    const VAGUE: [&str; 2] =
        ["List the invoices, and do the zanzibar check.", "客户的 invoices 呢？Zanzibar too, please."];
    let misses = |flags: &[&str]| {
        let rig = Rig::start(CACHING, &[&["--mode", "shadow", "--log-prompts"], flags].concat());
        VAGUE.into_iter().for_each(|words| rig.turn(&mut rig.client(CHAT), words, &[omitted()]));
        rig.turn(&mut rig.client(CHAT), QUESTION, &[picked()]);
        records(&rig, 6);
        figures(&rig.state.join("usage"), &[])
    };
    let all = misses(&[]);
    assert_eq!((all["tools"].as_array().unwrap().len(), all["never_called"].as_array().unwrap().len()), (124, 122));
    let missed = &all["missed"][0];
    assert_eq!(
        (text(&missed["name"]), &missed["missed"], &missed["keyword"]["fixes"]),
        (&*omitted().name, &json!(2), &json!(2))
    );

    assert_eq!(misses(&["--pin", text(&missed["pin"])])["missed"], json!([]));
    let registry = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(&registry, format!("[tools.{}]\nkeywords = [{}]\n", missed["name"], missed["keyword"]["word"]))
        .unwrap();
    assert_eq!(misses(&["--registry", registry.path().to_str().unwrap()])["missed"], json!([]));
}

#[test]
fn a_loss_on_a_dear_model_outweighs_a_saving_on_a_cheap_one() {
    let whole = json!({"model": "dear", "tokens": {"before": 1000, "after": 2000}});
    let log = log_of(&[record("10:00", json!({"model": "cheap"})), record("10:01", whole)]);
    let said = report(log.path(), &["--price", "cheap input=0.1;dear input=100"]);
    assert_holds(&said, &["auto: lost", "0.10 lost in money"]);
}
