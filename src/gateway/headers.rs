//! The `x-toolsieve-*` headers of requests and answers. None of them reaches the provider.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::fault::Fault;
use crate::mode::Mode;
use crate::text::switch;
use crate::turn::{AgentChoice, Options};
use crate::usage::Record;

pub(super) const KEY: &str = "x-toolsieve-key";
const MODE: &str = "x-toolsieve-mode";
const PLAN: &str = "x-toolsieve-plan";

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok().map(str::trim).filter(|text| !text.is_empty())
}

/// The client's own id where it is a plain one, so that its log and ours can be joined.
pub(super) fn request_id(headers: &HeaderMap) -> String {
    static PROCESS: LazyLock<u32> =
        LazyLock::new(|| std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()) as u32);
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    let is_plain =
        |id: &&str| id.len() <= 128 && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    let own = text(headers, "x-request-id").filter(is_plain);
    own.map_or_else(|| format!("{:08x}-{}", *PROCESS, SERIAL.fetch_add(1, Ordering::Relaxed)), str::to_owned)
}

pub(super) fn options(headers: &HeaderMap, id: &str) -> Result<Options, Fault> {
    let mode = text(headers, MODE).map(str::parse).transpose();
    let planning = text(headers, PLAN).map_or(Some(false), switch);
    let planning = planning.ok_or(Fault::BadHeader { name: PLAN, expected: "on or off" })?;
    Ok(Options {
        id: id.to_owned(),
        mode: mode.map_err(|_| Fault::BadHeader { name: MODE, expected: Mode::NAMES })?,
        agent: match text(headers, "x-toolsieve-agent") {
            None => AgentChoice::None,
            Some(name) if name.eq_ignore_ascii_case("auto") => AgentChoice::Routed,
            Some(name) => AgentChoice::Named(name.to_owned()),
        },
        locale: text(headers, "x-toolsieve-locale").map(str::to_owned),
        planning,
        ..Options::default()
    })
}

pub(super) fn describe(record: &Record, headers: &mut HeaderMap) {
    let texts = [
        ("x-toolsieve-request-id", Some(record.id.clone())),
        ("x-toolsieve-reason", record.reason.map(|reason| reason.to_string())),
        ("x-toolsieve-fallback", record.fallback.map(|fallback| fallback.to_string())),
        ("x-toolsieve-agent", record.agents.last().cloned()),
    ];
    for (name, value) in texts {
        headers.extend(
            value
                .and_then(|value| HeaderValue::from_bytes(value.as_bytes()).ok())
                .map(|value| (HeaderName::from_static(name), value)),
        );
    }
    let figures = [
        ("x-toolsieve-tools-before", record.tools.before),
        ("x-toolsieve-tools-after", record.tools.after),
        ("x-toolsieve-tokens-before", record.tokens.before),
        ("x-toolsieve-tokens-after", record.tokens.after),
        ("x-toolsieve-reroutes", record.reroutes as usize),
    ];
    if record.tools.before > 0 {
        headers.extend(figures.map(|(name, figure)| (HeaderName::from_static(name), HeaderValue::from(figure))));
    }
}
