//! OpenTelemetry traces, as a receiver gets them.

use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use serde_json::json;

use crate::catalog::{QUESTION, omitted};
use crate::client::RESULT;
use crate::provider::{CACHING, DONE, PLAIN, Step};
use crate::rig::collector::{Collector, Span};
use crate::rig::{Rig, each};
use crate::wire::{CHAT, CONVERSE, EVERY_FORMAT, MESSAGES};

const LEXICAL: &[&str] = &["--model", "none"];
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const SOON: (&str, &str) = ("OTEL_BSP_SCHEDULE_DELAY", "20");
const TRACEPARENT: &str = "00-5b8aa5a2d2c872e8321cf37308d69df2-051581bf3cb55c13-01";

fn has_failed(span: &Span) -> bool {
    span.raw.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error)
}

#[test]
fn every_call_is_a_span_in_the_clients_trace_and_none_holds_a_prompt() {
    let collector = Collector::start();
    let rig = Rig::with_variables(CACHING, LEXICAL, &[(ENDPOINT, &collector.url), SOON]);
    let providers =
        ["openai", "openai", "anthropic", "gcp.gemini", "gcp.vertex_ai", "aws.bedrock", "aws.bedrock", "ollama"];
    // Each round waits for a timed export, so the exporter must outlive its first.
    rig.each(EVERY_FORMAT.into_iter().zip(providers), |(wire, provider)| {
        let mut client = rig.client(wire.streamed());
        client.headers.extend([("traceparent", TRACEPARENT), ("tracestate", "shop=7")]);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let spans = collector.take(5);
        let [request, hidden, answered, next_request, next_call] = &spans[..] else { unreachable!() };

        assert_eq!(request.raw.kind(), SpanKind::Server);
        let parent = [&request.raw.trace_id, &request.raw.parent_span_id].map(hex::encode);
        assert_eq!(format!("00-{}-01", parent.join("-")), TRACEPARENT);
        assert_eq!((&*request.raw.trace_state, &request.resource["service.name"]), ("shop=7", &json!("toolsieve")));
        assert_eq!(request.attributes["toolsieve.tools.missed"], json!([omitted().name]));
        assert_eq!(hidden.attributes["toolsieve.hidden"], "reroute");
        assert!(answered.attributes["toolsieve.hidden"].is_null());
        assert!(hidden.raw.end_time_unix_nano <= answered.raw.start_time_unix_nano + 20_000);

        let calls = [(hidden, request), (answered, request), (next_call, next_request)];
        for ((call, parent), exchange) in calls.into_iter().zip(rig.provider.exchanges()) {
            let attribute = |name: &str| &call.attributes[format!("gen_ai.{name}")];
            let [operation, model] = ["operation.name", "request.model"].map(|name| attribute(name).as_str().unwrap());
            assert_eq!((call.raw.kind(), &call.raw.name), (SpanKind::Client, &format!("{operation} {model}")));
            assert_eq!((&call.raw.parent_span_id, attribute("provider.name")), (&parent.raw.span_id, &json!(provider)));
            assert_eq!(*attribute("usage.input_tokens"), exchange.usage.input);
            assert_eq!(format!("http://127.0.0.1:{}", call.attributes["server.port"]), rig.provider.url);
            assert_eq!(exchange.headers["traceparent"], TRACEPARENT);
        }
        let all = format!("{spans:?}");
        for private in ["sk-test", "unpaid", "small firm", "Évora", RESULT, DONE] {
            assert!(!all.contains(private), "{private} was exported");
        }
    });
}

#[test]
fn the_input_counts_cached_tokens_once_however_they_are_reported() {
    let collector = Collector::start();
    let rig = Rig::with_variables(PLAIN, LEXICAL, &[(ENDPOINT, &collector.url), SOON]);
    let converse = json!({
        "output": {"message": {"role": "assistant", "content": [{"text": "Yes."}]}}, "stopReason": "end_turn",
        "usage": {"inputTokens": 21, "outputTokens": 3, "cacheReadInputTokens": 1800, "cacheReadInputTokenCount": 1800,
            "cacheWriteInputTokens": 300, "cacheWriteInputTokenCount": 300},
    });
    let messages = json!({
        "type": "message", "role": "assistant", "content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn",
        "usage": {"input_tokens": 21, "output_tokens": 3, "cache_read_input_tokens": 1800, "cache_creation_input_tokens": 300},
    });
    rig.each([(CONVERSE, converse), (MESSAGES, messages)], |(wire, answer)| {
        rig.provider.script([Step::Verbatim(answer)]);
        let mut client = rig.client(wire);
        let body = client.say(QUESTION).body();
        assert_eq!(client.post(body.to_string()).status, 200);
        let call = &collector.take(2)[1];
        let kinds = ["input_tokens", "cache_read.input_tokens", "cache_write.input_tokens", "output_tokens"];
        assert_eq!(kinds.map(|kind| &call.attributes[format!("gen_ai.usage.{kind}")]), [2121, 1800, 300, 3]);
    });
}

#[test]
fn the_usual_variables_apply_and_the_last_spans_leave_at_the_exit() {
    each([("http/protobuf", ""), ("http/protobuf", "gzip"), ("grpc", "")], |(protocol, compression)| {
        let collector = Collector::start();
        let variables = [
            (ENDPOINT, &*collector.url),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", compression),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=billing"),
            ("OTEL_SERVICE_NAME", "shop-gateway"),
            ("OTEL_RESOURCE_ATTRIBUTES", "region=north"),
            ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
        ];
        let mut rig = Rig::with_variables(PLAIN, &["--model", "none", "--verify", "1"], &variables);
        let mut unsampled = rig.client(CHAT);
        unsampled.headers.push(("traceparent", "00-5b8aa5a2d2c872e8321cf37308d69df2-051581bf3cb55c13-00"));
        unsampled.ask(QUESTION);
        rig.client(CHAT).ask(QUESTION);
        rig.stop();

        let spans = collector.take(4);
        let names: Vec<&str> = spans.iter().map(|span| &*span.raw.name).collect();
        assert_eq!(names, ["toolsieve chat", "chat gpt-5.6", "toolsieve verify", "chat gpt-5.6"]);
        assert!(spans[0].raw.parent_span_id.is_empty());
        assert_eq!(spans[2].attributes["toolsieve.verification"], "same");
        assert_eq!([&spans[0].resource["service.name"], &spans[0].resource["region"]], ["shop-gateway", "north"]);
        assert_eq!(spans[0].headers["x-team"], "billing");
        assert_eq!(spans[0].headers.contains_key("content-encoding"), compression == "gzip");
    });
}

#[test]
fn a_refused_call_fails_its_span_and_only_a_server_error_fails_the_requests() {
    let collector = Collector::start();
    let rig = Rig::with_variables(PLAIN, LEXICAL, &[(ENDPOINT, &collector.url), SOON]);
    rig.each([(429, false), (503, true)], |(status, fails_request)| {
        rig.provider.script([Step::Fail(status, "rate limit reached for the unpaid account; overloaded")]);
        let mut client = rig.client(CHAT);
        let body = client.say(QUESTION).body();
        assert_eq!(client.post(body.to_string()).status, status);
        let spans = collector.take(2);
        assert_eq!([has_failed(&spans[0]), has_failed(&spans[1])], [fails_request, true]);
        assert_eq!(spans[1].attributes["error.type"], status.to_string());
        assert!(!format!("{spans:?}").contains("unpaid"));
    });
}

#[test]
fn traces_that_cannot_be_sent_cost_a_line_of_the_log_and_no_request() {
    let gone = Collector::start().url.replace("//", "//user:hunter2@");
    let cases = [
        (&*gone, "http/protobuf", "ExportError"),
        (&*gone, "http/json", "no traces are sent"),
        ("http://hunter2 nowhere", "grpc", "no traces are sent"),
    ];
    each(cases, |(endpoint, protocol, line)| {
        let variables = [(ENDPOINT, endpoint), ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol), SOON];
        let mut rig = Rig::with_variables(PLAIN, LEXICAL, &variables);
        assert_eq!(rig.client(CHAT).ask(QUESTION).text, DONE);
        assert!(rig.gateway.process.wait_for(line).is_some());
        rig.stop();
        assert!(!rig.gateway.process.log().contains("hunter2"), "{}", rig.gateway.process.log());
    });
}
