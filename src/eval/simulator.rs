//! A Chat Completions provider on loopback, with a prefix cache and a model that never errs: it gives
//! the recorded answer, and first asks for any tool of it that it was not shown.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use blake3::Hash;
use bytestring::ByteString;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::transcript::arguments;
use crate::conversation::{Call, Message};
use crate::cost::Price;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Object, object};
use crate::provider::Provider;
use crate::text::tokens;
use crate::wire::Usage;

pub(super) struct Simulator {
    pub provider: Provider,
    account: Arc<Mutex<Account>>,
    server: JoinHandle<()>,
}

/// What the provider has been asked, and has answered.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// In uncached input tokens.
    pub cost: f64,
    pub requests: usize,
    /// The calls to the client's tools.
    pub native_calls: usize,
    pub wrapped_calls: usize,
}

#[derive(Default)]
pub(super) struct Account {
    pub answer: Option<Message>,
    pub tally: Tally,
    /// The prefixes that are cached; `None` for a provider without a cache.
    cache: Option<HashSet<Hash>>,
    price: Price,
    counted: HashMap<Hash, u64>,
    calls_made: usize,
}

impl Simulator {
    pub async fn start(model: &str, price: Price) -> Result<Self> {
        let unbound = |error| Error::new(ErrorKind::Provider, format!("cannot start the simulated provider: {error}"));
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(unbound)?;
        let provider = Provider::new("chat", &format!("http://{}", listener.local_addr().map_err(unbound)?), model)?;
        let account = Arc::new(Mutex::new(Account { price, ..Account::default() }));
        Ok(Self { provider, server: tokio::spawn(serve(listener, Arc::clone(&account))), account })
    }

    /// The provider with an empty tally, and with an empty cache or none.
    pub fn afresh(&self, caches: bool) -> Result<Provider> {
        let mut account = self.account();
        (account.cache, account.tally) = (caches.then(HashSet::new), Tally::default());
        // What an engine has found out about a cache, it keeps for each provider's address.
        let path = if caches { "cached" } else { "uncached" };
        Provider::new("chat", &format!("{}/{path}", self.provider.base), &self.provider.model)
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(listener: TcpListener, account: Arc<Mutex<Account>>) {
    while let Ok((socket, _)) = listener.accept().await {
        let account = Arc::clone(&account);
        let service = service_fn(move |request: http::Request<Incoming>| {
            let account = Arc::clone(&account);
            async move {
                let body = ByteString::try_from(request.collect().await?.to_bytes()).ok().and_then(Object::parse);
                let answer = account.lock().unwrap_or_else(PoisonError::into_inner).respond(&body.unwrap_or_default());
                Ok::<_, hyper::Error>(http::Response::new(Full::new(answer.into_bytes())))
            }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

impl Account {
    fn respond(&mut self, request: &Object) -> Json {
        let (tools, messages) = (request.items("tools"), request.items("messages"));
        let message = self.message(&tools, &messages);
        let usage =
            Usage { output: tokens(Json::from(&message).as_str()) as u64, ..self.read(tools.iter().chain(&messages)) };
        self.tally.cost += self.price.of(&usage);
        self.tally.requests += 1;
        let mut counts = object! {"prompt_tokens": usage.input, "completion_tokens": usage.output};
        if let Some(cached) = usage.cached {
            counts.set("prompt_tokens_details", object! {"cached_tokens": cached, "cache_write_tokens": usage.written});
        }
        let finish = if message.has("tool_calls") { "tool_calls" } else { "stop" };
        object! {"choices": [object! {"message": message, "finish_reason": finish}], "usage": counts}.into()
    }

    /// A prompt is cached up to the last tool or message with which an earlier one began too.
    fn read<'a>(&mut self, blocks: impl Iterator<Item = &'a Json>) -> Usage {
        let (mut prefix, mut input, mut cached) = (blake3::Hasher::new(), 0, 0);
        for block in blocks {
            let key = blake3::hash(block.as_str().as_bytes());
            input += *self.counted.entry(key).or_insert_with(|| tokens(block.as_str()) as u64);
            let prefix = prefix.update(key.as_bytes()).finalize();
            if input >= self.price.minimum && self.cache.as_mut().is_some_and(|cache| !cache.insert(prefix)) {
                cached = input;
            }
        }
        let written = if self.cache.is_some() && input >= self.price.minimum { input - cached } else { 0 };
        Usage { input, cached: self.cache.as_ref().map(|_| cached), written, output: 0 }
    }

    fn message(&mut self, tools: &[Json], messages: &[Json]) -> Object {
        let answer = self.answer.clone().unwrap_or_else(|| Message::assistant(""));
        if answer.calls.is_empty() {
            return object! {"role": "assistant", "content": answer.text()};
        }
        let opening = |name: &str| format!("{{\"name\":{}", Json::from(name));
        let is_declared = |name: &str| {
            let opening = opening(name);
            tools.iter().any(|tool| tool.as_str().contains(&opening))
        };
        let is_noted =
            |name: &str| messages.iter().any(|message| message.open().text("content").contains(&opening(name)));
        let names = answer.calls.iter().map(|call| call.name.as_str());
        let lacking: Vec<&str> = names.filter(|name| !is_declared(name) && !is_noted(name)).collect();
        let route = |call: &Call| match arguments(call) {
            arguments if is_declared(&call.name) => (call.name.clone(), arguments),
            arguments => ("use_tool".to_owned(), object! {"name": &call.name, "arguments": arguments}.into()),
        };
        let calls = if lacking.is_empty() {
            let native = answer.calls.iter().filter(|call| is_declared(&call.name)).count();
            self.tally.native_calls += native;
            self.tally.wrapped_calls += answer.calls.len() - native;
            answer.calls.iter().map(route).collect()
        } else {
            vec![("need_tool".to_owned(), object! {"tools": lacking}.into())]
        };
        let numbered = |(name, arguments): (String, Json)| {
            self.calls_made += 1;
            let function = object! {"name": name, "arguments": arguments.as_str()};
            object! {"id": format!("call_{:09}", self.calls_made), "type": "function", "function": function}
        };
        object! {"role": "assistant", "tool_calls": calls.into_iter().map(numbered).collect::<Json>()}
    }
}
