//! Where a request goes, and who signs it. Only the operator names hosts: a request can choose among them at most.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;
use http::header::CONTENT_ENCODING;
use http::request::Parts;

use super::by_model::ByModel;
use crate::fault::Fault;
use crate::json::Object;
use crate::upstream::aws::{Keys, Scope, Signer};
use crate::upstream::{Base, decompress};
use crate::wire::{self, Format, Signature, Vendor};

/// A larger body is not read on an async worker.
const LARGE_BYTES: usize = 1 << 20;
/// No model has a longer name.
const MAX_MODEL_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub(super) struct Destinations {
    /// By vendor; `None` has the general one.
    pub upstreams: BTreeMap<Option<Vendor>, Base>,
    pub routes: Vec<ByModel<Base>>,
    /// The models that stand behind names which say nothing.
    pub aliases: Vec<ByModel<String>>,
    /// With them, signed requests to Bedrock are signed anew.
    pub aws_keys: Option<Arc<Keys>>,
}

/// Where one request to a model goes.
pub(super) struct Destination<'a> {
    pub base: &'a Base,
    /// The model, where the operator has named it.
    pub model: Option<&'a str>,
}

impl Destinations {
    pub fn all(&self) -> impl Iterator<Item = &Base> {
        self.upstreams.values().chain(self.routes.iter().map(|route| &route.value))
    }

    /// The upstream of a request that no route takes.
    pub fn by_format(&self, head: &Parts) -> Result<&Base, Fault> {
        let found = wire::vendors(&head.uri, &head.headers).iter().find_map(|vendor| self.upstreams.get(vendor));
        found.ok_or_else(|| Fault::NoUpstream { vendor: wire::owner(&head.uri, &head.headers).vendor().name() })
    }

    /// `body` may hold `limit` bytes once it is decompressed.
    pub async fn by_model(
        &self,
        format: &dyn Format,
        head: &Parts,
        body: &Bytes,
        limit: usize,
    ) -> Result<Destination<'_>, Fault> {
        let asked = match format.model_in(head.uri.path()) {
            None if self.routes.len() + self.aliases.len() > 0 => model_in_body(head, body, limit).await,
            in_path => in_path,
        };
        let asked = asked.as_deref().filter(|model| model.len() <= MAX_MODEL_BYTES);
        let alias = asked.and_then(|asked| self.aliases.iter().find(|alias| alias.is_for(asked)));
        let model = alias.map(|alias| alias.value.as_str());
        let route = self.routes.iter().find(|route| asked.iter().chain(&model).any(|name| route.is_for(name)));
        Ok(Destination { base: route.map_or_else(|| self.by_format(head), |route| Ok(&route.value))?, model })
    }

    /// What signs a request to a model anew, if it is signed, goes to Bedrock, and the operator wants that.
    pub fn signer(&self, base: &Base, head: &Parts) -> Option<Signer> {
        let (keys, signature) = (self.aws_keys.as_ref()?, Signature::of(&head.headers)?);
        let is_declared = self.upstreams.get(&Some(Vendor::Bedrock)) == Some(base);
        let claimed = || Scope::claimed(signature.service, signature.region).filter(|_| is_declared);
        Some(Signer { keys: Arc::clone(keys), scope: Scope::of_host(base.host()).or_else(claimed)? })
    }

    pub fn has_bedrock(&self) -> bool {
        self.upstreams.contains_key(&Some(Vendor::Bedrock))
            || self.all().any(|base| Scope::of_host(base.host()).is_some())
    }
}

async fn model_in_body(head: &Parts, body: &Bytes, limit: usize) -> Option<String> {
    let is_quick = body.len() <= LARGE_BYTES && !head.headers.contains_key(CONTENT_ENCODING);
    let (headers, body) = (head.headers.clone(), body.clone());
    let read = move || {
        let text = ByteString::try_from(decompress(&headers, &body, limit).ok()?).ok()?;
        Some(Object::parse(text)?.get("model")?.text().into())
    };
    if is_quick { read() } else { tokio::task::spawn_blocking(read).await.ok()? }
}
