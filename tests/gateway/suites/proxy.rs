//! The gateway as an HTTP proxy: what passes untouched, addresses, errors, headers and settings.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use crate::catalog::{QUESTION, omitted};
use crate::client::{Client, Reply, http};
use crate::json::{remove, text};
use crate::provider::{Behaviour, OUTPUT_TOKENS, PLAIN, Prompt, Provider, Step, error_body};
use crate::rig::gateway::{Gateway, serve};
use crate::rig::process::{Process, eventually};
use crate::rig::relay::{Link, Relay};
use crate::rig::{Rig, assert_trimmed, each};
use crate::wire::{CHAT, FORMATS, Format, GEMINI, MESSAGES, RESPONSES, WIRES};

fn gateway(state: &TempDir, flags: &[&str]) -> Gateway {
    Gateway::start(serve(flags).arg("--state").arg(state.path()))
}

#[test]
fn other_paths_and_methods_pass_byte_for_byte() {
    let rig = Rig::start(PLAIN, &[]);
    let with_tools = rig.client(CHAT).say(QUESTION).body().to_string();
    let cases = [
        (Method::GET, "/v1/models?after=a%2Fb&limit=2", ""),
        (Method::GET, "/v1/responses/resp_1", ""),
        (Method::DELETE, "/v1/files/file_1", ""),
        (Method::POST, "/v1/embeddings", "{ \"input\" : 1.50 }"),
        (Method::PUT, "/v1/chat/completions", with_tools.as_str()),
    ];
    rig.each(cases, |(method, path, body)| {
        let request = http::request(method.clone(), &format!("{}{path}", rig.gateway.url));
        let reply = Reply::read(request.body(body.to_owned()).send().unwrap());
        let sent = rig.provider.first();
        assert_eq!((sent.method, sent.uri.to_string()), (method, path.into()));
        assert!(sent.raw == body && reply.body == body);
    });
}

#[test]
fn bodies_without_tools_or_beyond_reading_pass_byte_for_byte() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS, |wire| {
        let client = rig.client(wire).say(QUESTION).clone();
        let mut toolless = client.body();
        remove(&mut toolless, "tools");
        let cases = [
            (format!("{toolless:#}").into_bytes(), "no-tools"),
            (client.body().to_string().as_bytes()[..5000].to_vec(), "unreadable"),
            (vec![0xC3, 0x28, 0, 1], "unreadable"),
        ];
        for (body, reason) in cases {
            assert_eq!(client.post(body.clone()).header("x-toolsieve-reason"), reason);
            assert!(rig.provider.last().raw == body);
        }
        assert_eq!(rig.provider.count(), 3);
    });
}

#[test]
fn fields_that_the_gateway_does_not_edit_keep_their_text() {
    let rig = Rig::start(PLAIN, &[]);
    let fields =
        [r#""top_p":0.950"#, r#""x_trace":123456789012345678901234567890"#, r#""x_order":{"z":1e2,"a":"\u00e9"}"#];
    rig.each(FORMATS, |wire| {
        let client = rig.client(wire).say(QUESTION).clone();
        rig.provider.script([Step::Reach(vec![omitted()])]);
        client.post(format!("{{{},{}", fields.join(","), &client.body().to_string()[1..]));
        assert_eq!(rig.provider.count(), 2);
        for sent in rig.provider.exchanges() {
            let raw = String::from_utf8_lossy(&sent.raw);
            assert!(fields.iter().all(|field| raw.contains(field)));
        }
    });
}

#[test]
fn two_processes_send_the_same_bytes() {
    let rigs = [Rig::start(PLAIN, &[]), Rig::start(PLAIN, &[])];
    each(FORMATS, |wire| {
        let mut client = rigs[0].client(wire);
        client.say(QUESTION);
        let [first, second] = rigs.each_ref().map(|rig| {
            client.base.clone_from(&rig.gateway.url);
            client.clone().send();
            rig.provider.last()
        });
        assert_trimmed(&first.prompt);
        assert!(first.raw == second.raw);
    });
}

#[test]
fn errors_about_credentials_rate_and_size_come_back_at_once_and_unchanged() {
    let rig = Rig::start(PLAIN, &[]);
    let errors = [
        (401, "invalid API key"),
        (429, "slow down"),
        (503, "overloaded"),
        (400, "This model's maximum context length is 8192 tokens."),
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
    ];
    let wires = FORMATS.into_iter().flat_map(|wire| [wire, wire.streamed()]);
    rig.each(wires.flat_map(|wire| errors.map(|error| (wire, error))), |(wire, (status, message))| {
        rig.provider.script([Step::Fail(status, message)]);
        let reply = Reply::read(rig.client(wire).say(QUESTION).open());
        assert_eq!((reply.status, rig.provider.count()), (status, 1));
        assert_eq!(reply.body, error_body(wire.format, status, message).to_string());
        assert_eq!(reply.header("x-request-id"), "req_7");
        assert_eq!(reply.header("retry-after"), if status == 429 { "11" } else { "" });
    });
}

#[test]
fn an_unreachable_upstream_gives_an_error_in_the_providers_shape() {
    let (upstream, state) = (Relay::start(Link::Down), TempDir::new().unwrap());
    let gateway = gateway(&state, &["--upstream", &format!("http://{}", upstream.address)]);
    each(FORMATS, |wire| {
        let reply = Reply::read(Client::new(&gateway.url, wire).say(QUESTION).open());
        let body = reply.json();
        assert_eq!(reply.status, 502);
        assert_ne!(text(&body["error"]["message"]), "");
        match wire.format {
            Format::Chat | Format::Responses => assert!(body["error"]["type"].is_string()),
            Format::Messages => assert!(body["type"] == "error" && body["error"]["type"].is_string()),
            Format::Gemini => assert!(body["error"]["code"] == 502 && body["error"]["status"].is_string()),
            Format::Converse | Format::Ollama => unreachable!("not among the formats"),
        }
    });
}

#[test]
fn hop_by_hop_headers_stop_here_and_the_rest_go_on() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(["/v1/chat/completions", "/v1/embeddings"], |path| {
        let body = rig.client(CHAT).say(QUESTION).body().to_string();
        let address = rig.gateway.address();
        let mut socket = TcpStream::connect(address).unwrap();
        let head = [
            &format!("POST {path} HTTP/1.1\r\nhost: {address}\r\ncontent-length: {}", body.len()),
            "content-type: application/json\r\nconnection: close, x-hop\r\nx-hop: 1\r\nkeep-alive: timeout=9",
            "proxy-authorization: Basic bm9uZQ==\r\nauthorization: Bearer sk-test\r\nopenai-project: shop",
        ];
        write!(socket, "{}\r\n\r\n{body}", head.join("\r\n")).unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply:.300}");
        let headers = rig.provider.first().headers;
        for name in ["x-hop", "keep-alive", "proxy-authorization"] {
            assert!(!headers.contains_key(name), "{name} was forwarded");
        }
        assert_eq!(headers["authorization"], "Bearer sk-test");
        assert_eq!(headers["openai-project"], "shop");
        assert_eq!(headers["host"], rig.provider.url.trim_start_matches("http://"));
    });
}

#[test]
fn the_upstream_may_be_typed_with_a_version_or_a_prefix() {
    let (provider, state) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let cases = [("/", ""), ("/v1", ""), ("/v1/", ""), ("/team/llm", "/team/llm"), ("/team/llm/v1", "/team/llm")];
    each(cases, |(typed, prefix)| {
        let gateway = gateway(&state, &["--upstream", &format!("{}{typed}", provider.url)]);
        for wire in [CHAT, RESPONSES, MESSAGES] {
            Client::new(&gateway.url, wire).ask(QUESTION);
            assert_eq!(provider.last().uri.path(), format!("{prefix}{}", wire.path()));
        }
    });
}

#[test]
fn each_format_can_have_its_own_upstream() {
    let [rest, openai, anthropic, gemini] = [PLAIN; 4].map(Provider::start);
    let flags = [
        ["--openai-upstream", &openai.url],
        ["--anthropic-upstream", &anthropic.url],
        ["--gemini-upstream", &gemini.url],
    ];
    let state = TempDir::new().unwrap();
    let gateway = gateway(&state, &[flags.as_flattened(), &["--upstream", &rest.url]].concat());
    for wire in FORMATS {
        Client::new(&gateway.url, wire).ask(QUESTION);
    }
    assert_eq!([&rest, &openai, &anthropic, &gemini].map(Provider::count), [0, 2, 1, 1]);
    assert_eq!(gemini.first().uri.path(), GEMINI.path());
}

#[test]
fn azure_paths_are_trimmed_and_kept() {
    let rig = Rig::start(PLAIN, &[]);
    let cases = [
        (CHAT, "/openai/deployments/shop/chat/completions?api-version=2025-04-01-preview"),
        (CHAT.streamed(), "/openai/v1/chat/completions"),
        (RESPONSES, "/openai/v1/responses"),
    ];
    rig.each(cases, |(wire, path)| {
        let mut client = rig.client(wire);
        (client.path, client.headers) = (path.into(), vec![("api-key", "azure-test")]);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        assert_trimmed(&rig.provider.first().prompt);
        for sent in rig.provider.exchanges() {
            assert_eq!(sent.uri, path);
            assert_eq!(sent.headers["api-key"], "azure-test");
        }
    });
}

#[test]
fn a_32_megabyte_body_is_trimmed() {
    let rig = Rig::start(PLAIN, &[]);
    let mut client = rig.client(MESSAGES);
    let source = json!({"type": "base64", "media_type": "application/pdf", "data": "JVBE".repeat(8_000_000)});
    client.history.push(json!({"role": "user", "content": [{"type": "document", "source": source}]}));
    client.ask(QUESTION);
    let sent = rig.provider.first();
    assert_trimmed(&sent.prompt);
    assert!(sent.raw.len() > 32_000_000);
}

#[test]
fn compressed_answers_are_rerouted_too() {
    let rig = Rig::start(Behaviour { gzips: true, ..PLAIN }, &[]);
    rig.each(WIRES, |wire| {
        let mut client = rig.client(wire);
        client.headers = vec![("accept-encoding", "gzip")];
        rig.turn(&mut client, QUESTION, &[omitted()]);
        assert_eq!(rig.provider.count(), 3);
    });
}

#[test]
fn headers_and_the_log_give_the_figures() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        rig.provider.script([Step::Reach(vec![omitted()])]);
        let logged = rig.gateway.process.log().len();
        let reply = client.ask(QUESTION).reply;
        assert_eq!((reply.figure("tools-before"), reply.figure("reroutes")), (client.tools.len(), 1));
        assert!((1..=30).contains(&reply.figure("tools-after")));
        assert!((1..reply.figure("tokens-before") / 2).contains(&reply.figure("tokens-after")));
        assert_eq!(reply.header("x-toolsieve-reason"), "");
        let lines = || rig.gateway.process.log()[logged..].matches(reply.header("x-toolsieve-tokens-before")).count();
        eventually("the log line", || lines() > 0);
        let log = rig.gateway.process.log();
        assert!(!log.contains(&client.key) && !log.contains(QUESTION), "the log holds private text");
    });
}

#[test]
fn billed_usage_sums_the_inputs_too() {
    let rig = Rig::start(PLAIN, &["--billed-usage"]);
    rig.each(WIRES, |wire| {
        rig.provider.script([Step::Reach(vec![omitted()])]);
        let usage = rig.client(wire).ask(QUESTION).usage;
        let inputs = rig.provider.first().usage.input + rig.provider.last().usage.input;
        assert_eq!(usage, (inputs, 2 * OUTPUT_TOKENS));
    });
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let (provider, folder) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let file = folder.path().join("toolsieve.toml");
    std::fs::write(&file, format!("upstream = {:?}\nmode = \"lossless\"\npin = [\"dim_*\"]\n", provider.url)).unwrap();
    let send = |flags: &[&str], variables: &[(&str, &str)]| {
        let mut command = serve(flags);
        command.arg("--config").arg(&file).env("TOOLSIEVE_STATE", folder.path().join("state"));
        let gateway = Gateway::start(command.envs(variables.iter().copied()));
        Client::new(&gateway.url, CHAT).ask(QUESTION);
        provider.last().prompt
    };
    let untouched = |name: &str, prompt: &Prompt| prompt.declared[name].get("$schema").is_some();
    let lossless = send(&[], &[]);
    assert!(lossless.declared.len() > 100 && !untouched("dim_lights", &lossless));
    assert!(untouched("dim_lights", &send(&[], &[("TOOLSIEVE_MODE", "off")])));
    let trimmed = send(&["--mode", "auto"], &[("TOOLSIEVE_MODE", "off")]);
    assert_trimmed(&trimmed);
    assert!(trimmed.offers("dim_lights"));
}

#[test]
fn a_bad_setting_stops_the_start_and_is_named() {
    let (provider, folder) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let file = folder.path().join("toolsieve.toml");
    std::fs::write(&file, "mdoe = \"off\"\n").unwrap();
    let cases: [(&[&str], &str); 4] = [
        (&[], "upstream"),
        (&["--upstream", "not a url"], "not a url"),
        (&["--upstream", &provider.url, "--mode", "fast"], "fast"),
        (&["--upstream", &provider.url, "--config", file.to_str().unwrap()], "mdoe"),
    ];
    each(cases, |(flags, cause)| {
        let mut process = Process::spawn(serve(flags).env("TOOLSIEVE_STATE", folder.path())).unwrap();
        assert_eq!(process.wait_for("listening on"), None);
        assert!(!process.succeeds() && process.log().contains(cause));
    });
}
