//! Metrics, JSON logs and request ids.

use reqwest::Method;
use serde_json::Value;

use super::{assert_holds, records};
use crate::catalog::{QUESTION, omitted};
use crate::client::{Reply, http};
use crate::provider::{CACHING, PLAIN, Step};
use crate::rig::Rig;
use crate::wire::{CHAT, GEMINI};

fn get(url: &str) -> Reply {
    Reply::read(http::request(Method::GET, url).send().unwrap())
}

#[test]
fn metrics_count_reasons_and_fallbacks_under_labels_that_no_client_chooses() {
    let mut rig = Rig::start(CACHING, &["--metrics-listen", "0"]);
    let url = rig.gateway.process.wait_for("metrics at ").unwrap();
    assert!(url.starts_with("http://127.0.0.1:") && !url.starts_with(&format!("{}/", rig.gateway.url)));

    let mut client = rig.client(GEMINI.model("gemini-of-the-client"));
    client.path += &format!("?key={}", client.key);
    rig.turn(&mut client, QUESTION, &[omitted()]);
    for tools in [0, 3, 3] {
        let mut client = rig.client(CHAT);
        client.tools.truncate(tools);
        let mut body = client.say(QUESTION).body();
        body.as_object_mut().unwrap().retain(|key, _| tools > 0 || key != "tools");
        client.submit(&body);
    }
    rig.provider.script([Step::Fail(400, "unknown field")]);
    rig.client(CHAT).ask(QUESTION);
    rig.provider.script([Step::Fail(429, "slow down")]);
    let mut client = rig.client(CHAT);
    let body = client.say(QUESTION).body();
    assert_eq!(client.post(body.to_string()).status, 429);
    // On the gateway's own port the path is the provider's.
    assert_eq!(get(&format!("{}/metrics", rig.gateway.url)).body, "");

    let logged = records(&rig, 8);
    let reply = get(&url);
    assert!(reply.header("content-type").starts_with("application/openmetrics-text"));
    let usages = logged.iter().flat_map(|record| record["usage"].as_array().unwrap());
    let input: u64 = usages.map(|usage| usage["input"].as_u64().unwrap()).sum();
    assert_holds(
        &reply.body,
        &[
            "toolsieve_requests_total{mode=\"auto\",format=\"gemini\",status=\"200\"} 2\n",
            "toolsieve_requests_total{mode=\"auto\",format=\"chat\",status=\"429\"} 1\n",
            "toolsieve_untrimmed_requests_total{mode=\"auto\",reason=\"no-tools\"} 1\n",
            "toolsieve_untrimmed_requests_total{mode=\"auto\",reason=\"small-catalog\"} 2\n",
            "toolsieve_untrimmed_requests_total{mode=\"auto\",reason=\"other-path\"} 1\n",
            "toolsieve_fallbacks_total{mode=\"auto\",class=\"original\"} 1\n",
            "toolsieve_reroutes_total{mode=\"auto\"} 1\n",
            &format!("toolsieve_provider_tokens_total{{mode=\"auto\",kind=\"input\"}} {input}\n"),
            "toolsieve_request_duration_seconds_count{mode=\"auto\"} 7\n",
            "toolsieve_usage_records_lost_total 0\n",
        ],
    );
    assert!(!reply.body.contains("sk-test") && !reply.body.contains("of-the-client"));
    assert_eq!(get(&url.replace("/metrics", "/v1/models")).status, 404);

    let manual = include_str!("../../../../docs/team.md");
    for name in reply.body.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert_holds(manual, &[name]);
    }
}

#[test]
fn one_id_joins_the_answer_the_json_log_and_the_usage_log() {
    let rig = Rig::start(PLAIN, &["--model", "none", "--log-format", "json"]);
    let ask = |given: Option<&'static str>| {
        let mut client = rig.client(CHAT.model("two\nlines"));
        client.headers.extend(given.map(|id| ("x-request-id", id)));
        client.ask(QUESTION).reply.header("x-toolsieve-request-id").to_owned()
    };
    let ids = [ask(Some("job-7.2")), ask(None), ask(Some("not \"plain\""))];
    assert!(ids[0] == "job-7.2" && ids[1] != ids[2] && !ids[2].contains("plain"), "{ids:?}");

    assert_eq!(records(&rig, 3).iter().map(|record| record["id"].as_str().unwrap()).collect::<Vec<_>>(), ids);
    let lines: Vec<Value> = rig.gateway.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for id in &ids {
        let line = lines.iter().find(|line| line["id"] == *id).expect("the request's line");
        assert_eq!([&line["level"], &line["message"], &line["model"]], ["INFO", "request", "two\nlines"]);
        assert_eq!([&line["status"], &line["tools_before"]], [200, 124]);
    }
}
