//! A finished record as spans: one for the request, and under it one in the GenAI conventions for each call.
//!
//! Only the calls have usage, so that a sum over a trace counts each token once. No span holds a prompt, an
//! argument, a path or an error's text.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Array, Context, KeyValue, StringValue, Value};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;

use crate::usage::{Attempt, Record, Verification, Whereabouts};
use crate::wire::{Usage, Vendor};

pub(super) fn write(tracer: &SdkTracer, record: &Record) {
    let Some(whereabouts) = &record.whereabouts else { return };
    let arrival = SystemTime::UNIX_EPOCH + record.time.as_duration().unsigned_abs();
    let at = |milliseconds: f64| arrival + Duration::from_micros((milliseconds * 1e3) as u64);
    let end_of = |attempt: &Attempt| attempt.start + attempt.milliseconds;
    let (kind, start, end, attributes) = match (&record.verification, &record.attempts[..]) {
        (None, _) => (SpanKind::Server, 0.0, record.milliseconds, of_request(record)),
        (Some(_), []) => return,
        (Some(verification), attempts @ [first, ..]) => {
            let end = attempts.iter().map(end_of).fold(0.0, f64::max);
            (SpanKind::Internal, first.start, end, of_verification(record, verification))
        }
    };
    let builder = SpanBuilder::from_name(format!("toolsieve {}", record.format)).with_kind(kind);
    let builder = builder.with_start_time(at(start)).with_attributes(attributes);
    let mut request = builder.start_with_context(tracer, &caller(whereabouts));
    if let Some(kind) = failure_of_request(record) {
        fail(&mut request, kind);
    }
    let parent = Context::new().with_span(request);
    // Counting tokens and compacting are no inference.
    for attempt in record.attempts.iter().filter(|_| record.asks_a_model() || record.verification.is_some()) {
        let (operation, attributes) = of_call(record, whereabouts, attempt);
        let name = format!("{operation} {}", record.model).trim_end().to_owned();
        let builder = SpanBuilder::from_name(name).with_kind(SpanKind::Client).with_start_time(at(attempt.start));
        let mut call = builder.with_attributes(attributes).start_with_context(tracer, &parent);
        if !attempt.was_answered() {
            fail(&mut call, attempt.status.map_or_else(|| "no_answer".to_owned(), |status| status.to_string()));
        }
        call.end_with_timestamp(at(end_of(attempt)));
    }
    parent.span().end_with_timestamp(at(end));
}

fn caller(whereabouts: &Whereabouts) -> Context {
    let mut headers = HashMap::<String, String>::new();
    for (name, value) in &whereabouts.trace {
        let value = value.to_str().unwrap_or_default();
        headers.entry(name.to_string()).and_modify(|list| *list += &format!(",{value}")).or_insert(value.to_owned());
    }
    TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)
}

fn fail(span: &mut impl Span, kind: String) {
    span.set_attribute(KeyValue::new("error.type", kind));
    span.set_status(Status::error(""));
}

/// A status below 500 is the client's fault, and no error of a server's span.
fn failure_of_request(record: &Record) -> Option<String> {
    match record.status {
        500.. => Some(record.status.to_string()),
        ..300 if record.error.is_some() => Some("broken_answer".to_owned()),
        _ => None,
    }
}

fn count(key: &'static str, count: impl TryInto<i64>) -> KeyValue {
    KeyValue::new(key, count.try_into().unwrap_or(i64::MAX))
}

fn names(key: &'static str, names: &[String]) -> Option<KeyValue> {
    let list = names.iter().cloned().map(StringValue::from).collect();
    (!names.is_empty()).then(|| KeyValue::new(key, Value::Array(Array::String(list))))
}

fn of_request(record: &Record) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("toolsieve.request.id", record.id.clone()),
        KeyValue::new("toolsieve.mode", record.mode.to_string()),
        KeyValue::new("http.request.method", "POST"),
        count("http.response.status_code", record.status),
    ];
    if record.tools.before > 0 {
        attributes.extend([
            count("toolsieve.tools.before", record.tools.before),
            count("toolsieve.tools.after", record.tools.after),
            count("toolsieve.tokens.before", record.tokens.before),
            count("toolsieve.tokens.after", record.tokens.after),
            count("toolsieve.reroutes", record.reroutes),
            count("toolsieve.repairs", record.repairs),
        ]);
    }
    attributes.extend(record.reason.map(|reason| KeyValue::new("toolsieve.reason", reason.to_string())));
    attributes.extend(record.fallback.map(|class| KeyValue::new("toolsieve.fallback", class.to_string())));
    attributes.extend(names("toolsieve.tools.called", &record.called));
    attributes.extend(names("toolsieve.tools.missed", &record.missed));
    attributes.extend(names("toolsieve.agents", &record.agents));
    attributes
}

fn of_verification(record: &Record, verification: &Verification) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("toolsieve.request.id", record.id.clone()),
        KeyValue::new("toolsieve.verification", verification.outcome()),
    ];
    attributes.extend(names("toolsieve.tools.silently_missed", &verification.silently_missed));
    attributes
}

/// The operation, and the attributes.
fn of_call(record: &Record, whereabouts: &Whereabouts, attempt: &Attempt) -> (&'static str, Vec<KeyValue>) {
    let upstream = &whereabouts.upstream;
    let (operation, provider) = match whereabouts.format.vendor() {
        Vendor::OpenAi if upstream.host().ends_with(".azure.com") => ("chat", "azure.ai.openai"),
        Vendor::OpenAi => ("chat", "openai"),
        Vendor::Anthropic => ("chat", "anthropic"),
        Vendor::Gemini if upstream.host().contains("aiplatform.") => ("generate_content", "gcp.vertex_ai"),
        Vendor::Gemini => ("generate_content", "gcp.gemini"),
        Vendor::Bedrock => ("chat", "aws.bedrock"),
        Vendor::Vertex => ("chat", "gcp.vertex_ai"),
        Vendor::Ollama => ("chat", "ollama"),
    };
    let mut attributes = vec![
        KeyValue::new("gen_ai.operation.name", operation),
        KeyValue::new("gen_ai.provider.name", provider),
        KeyValue::new("server.address", upstream.host().to_owned()),
    ];
    attributes.extend(upstream.port().map(|port| count("server.port", port)));
    attributes.extend((!record.model.is_empty()).then(|| KeyValue::new("gen_ai.request.model", record.model.clone())));
    attributes.extend(attempt.hidden.map(|why| KeyValue::new("toolsieve.hidden", why.name())));
    attributes.extend(attempt.usage.iter().flat_map(of_usage));
    (operation, attributes)
}

/// The input includes what was read from the cache and written to it, as the conventions ask.
fn of_usage(usage: &Usage) -> impl Iterator<Item = KeyValue> {
    let written = Some(usage.written).filter(|tokens| *tokens > 0);
    let counts = [
        ("gen_ai.usage.input_tokens", Some(usage.input)),
        ("gen_ai.usage.output_tokens", Some(usage.output)),
        ("gen_ai.usage.cache_read.input_tokens", usage.cached),
        ("gen_ai.usage.cache_write.input_tokens", written),
        // The same under the name that earlier conventions have, and many backends read.
        ("gen_ai.usage.cache_creation.input_tokens", written),
    ];
    counts.into_iter().filter_map(|(key, tokens)| Some(count(key, tokens?)))
}
