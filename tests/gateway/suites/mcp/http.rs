//! Who is served over HTTP.

use reqwest::Method;
use serde_json::json;

use super::client::{assert_says, front, probe};
use crate::client::http::request;
use crate::rig::process::Process;
use crate::suites::agents::bench::Folder;

#[test]
fn only_the_key_from_a_known_host_and_origin_is_served() {
    let (folder, servers) = (Folder::new(), json!({"probe": probe(json!({}))}));
    let open = front(&folder, servers.clone(), &["--listen", "0.0.0.0:0"]).output().unwrap();
    assert!(!open.status.success());
    assert_says(&String::from_utf8_lossy(&open.stderr), &["set --client-key"]);

    let flags = ["--listen", "0", "--allow-host", "tools.test", "--allow-origin", "https://app.test:443"];
    let mut process = Process::spawn(front(&folder, servers, &flags).env("TOOLSIEVE_CLIENT_KEY", "sesame")).unwrap();
    let url = process.wait_for("listening on ").unwrap();
    let params =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}).to_string();
    let key = ("authorization", "Bearer sesame");
    let cases: [(&[(&str, &str)], u16); 8] = [
        (&[], 401),
        (&[("authorization", "Bearer sesam")], 401),
        (&[key], 200),
        (&[("x-toolsieve-key", "sesame")], 200),
        (&[key, ("host", "other.test")], 403),
        (&[key, ("origin", "https://other.test")], 403),
        (&[key, ("origin", "null")], 403),
        (&[key, ("host", "tools.test"), ("origin", "https://app.test")], 200),
    ];
    for (headers, status) in cases {
        let bare = request(Method::POST, &url).header("content-type", "application/json").body(hello.clone());
        let bare = bare.header("accept", "application/json, text/event-stream");
        let sent = headers.iter().fold(bare, |request, (name, value)| request.header(*name, *value));
        assert_eq!(sent.send().unwrap().status(), status, "{headers:?}");
    }
    process.terminate();
    assert!(process.succeeds());
}
