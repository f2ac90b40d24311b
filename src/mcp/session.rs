//! One run of a server, from its opening to its end.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use regex::Regex;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitationCapability, ErrorCode, Implementation, ProtocolVersion,
    ServerCapabilities, SubscriptionFilter, Tool,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, Peer, RunningServiceCancellationToken, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::{ClientCacheConfig, RoleClient};

use super::launch::Launch;
use super::listener::{InOrder, Inbox, Listener};
use super::process::{self, Group, Log};
use super::server::McpServer;
use crate::error::with_causes;
use crate::text::head;

/// A launcher such as `npx` may have to download its server first.
const START: Duration = Duration::from_secs(60);
/// How long a server has to end after its input is closed, and again after SIGTERM. Our own client waits little longer.
const GRACE: Duration = Duration::from_millis(700);

pub(crate) fn our_implementation() -> Implementation {
    Implementation::new("toolsieve", env!("CARGO_PKG_VERSION"))
}

/// What a server has to give.
#[derive(PartialEq)]
pub(crate) struct Offer {
    /// Those that the user's filters let through.
    pub tools: Vec<Tool>,
    pub instructions: Option<String>,
    pub capabilities: ServerCapabilities,
}

/// What requests share of a run.
pub(super) struct Session {
    pub peer: Peer<RoleClient>,
    pub inbox: Arc<Inbox>,
    pub log: Option<Log>,
    is_lost: AtomicBool,
}

impl Session {
    pub fn is_alive(&self) -> bool {
        !self.is_lost.load(Ordering::Relaxed) && !self.peer.is_transport_closed()
    }

    pub fn mark_lost(&self) {
        self.is_lost.store(true, Ordering::Relaxed);
        // This wakes the keeper, which ends a run whose process lingers.
        self.inbox.tools_changed.notify_one();
    }

    pub async fn last_words(&self) -> String {
        match &self.log {
            Some(log) => log.last_words().await.unwrap_or_else(|| "it ended without a word".to_owned()),
            None => "the connection to it was lost".to_owned(),
        }
    }

    pub fn is_toolsieve(&self) -> bool {
        let ours = our_implementation().name;
        self.peer.peer_info().is_some_and(|info| info.server_info.as_ref().is_some_and(|server| server.name == ours))
    }

    pub async fn offer(&self, server: &McpServer) -> Result<Offer, String> {
        let patience = server.start_timeout.unwrap_or(START);
        let mut tools = match tokio::time::timeout(patience, self.peer.list_all_tools()).await {
            // A server may have only prompts or resources.
            Ok(Err(ServiceError::McpError(error))) if error.code == ErrorCode::METHOD_NOT_FOUND => Vec::new(),
            Ok(Err(ServiceError::TransportClosed)) => return Err(self.last_words().await),
            Ok(listed) => listed.map_err(|error| describe(&error))?,
            Err(_) => return Err(late(patience, self.log.as_ref())),
        };
        let mut seen = std::collections::HashSet::new();
        tools.retain(|tool| server.filters.iter().all(|filter| filter.allows(&tool.name)));
        tools.retain(|tool| seen.insert(tool.name.clone()));
        let info = self.peer.peer_info();
        let instructions = info.as_ref().and_then(|info| info.instructions.clone());
        Ok(Offer { tools, instructions, capabilities: info.map(|info| info.capabilities.clone()).unwrap_or_default() })
    }

    /// Since 2026-07-28 a server tells of changes only those who ask. Never returns.
    pub async fn listen_for_changes(&self) {
        let is_stateless = self.peer.peer_info().is_some_and(|info| info.protocol_version >= ProtocolVersion::LATEST);
        let mut wanted = SubscriptionFilter::new();
        wanted.tools_list_changed = Some(true);
        if is_stateless && let Ok(mut changes) = self.peer.listen(wanted).await {
            while let Ok(Some(_)) = changes.next().await {
                self.inbox.tools_changed.notify_one();
            }
        }
        std::future::pending().await
    }
}

/// Owns a run. Dropping it kills the server.
pub(super) struct Run {
    pub session: Arc<Session>,
    /// Ready once the server and all that it started have ended.
    pub ended: Fuse<BoxFuture<'static, ()>>,
    cancel: RunningServiceCancellationToken,
    group: Group,
}

/// Why a server did not open, and whether the other era's opening might have done better.
struct Unopened {
    cause: String,
    is_late: bool,
}

impl Run {
    pub async fn start(server: &McpServer, takes_questions: bool) -> Result<Self, String> {
        // Not `ClientLifecycleMode::Auto`: a server that is slow to start would get both openings.
        let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        match Self::open(server, takes_questions, ClientLifecycleMode::Initialize).await {
            Ok(run) => Ok(run),
            Err(Unopened { cause, is_late: true }) => Err(cause),
            Err(Unopened { cause, .. }) => Self::open(server, takes_questions, stateless).await.map_err(|_| cause),
        }
    }

    async fn open(server: &McpServer, takes_questions: bool, lifecycle: ClientLifecycleMode) -> Result<Self, Unopened> {
        let failed = |cause| Unopened { cause, is_late: false };
        let inbox = Inbox::new();
        let listener = Listener { config: config(takes_questions), inbox: Arc::clone(&inbox) };
        let (opening, group, log) = match Launch::new(server).map_err(failed)? {
            Launch::Http(config) => {
                let transport = InOrder(StreamableHttpClientTransport::from_config(*config), Arc::clone(&inbox));
                (listener.serve_with_lifecycle(transport, lifecycle).boxed(), Group::NONE, None)
            }
            Launch::Child(program) => {
                let (transport, group, log) = process::spawn(*program).map_err(failed)?;
                let transport = InOrder(transport, Arc::clone(&inbox));
                (listener.serve_with_lifecycle(transport, lifecycle).boxed(), group, Some(log))
            }
        };
        let patience = server.start_timeout.unwrap_or(START);
        let service = match (tokio::time::timeout(patience, opening).await, &log) {
            (Ok(Ok(service)), _) => service,
            (Ok(Err(error)), Some(log)) => {
                return Err(failed(log.last_words().await.unwrap_or_else(|| describe(&error))));
            }
            (Ok(Err(error)), None) => return Err(failed(describe(&error))),
            (Err(_), log) => return Err(Unopened { cause: late(patience, log.as_ref()), is_late: true }),
        };
        let peer = service.peer().clone();
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self {
            session: Arc::new(Session { peer, inbox, log, is_lost: AtomicBool::new(false) }),
            cancel: service.cancellation_token(),
            ended: service.waiting().map(drop).boxed().fuse(),
            group,
        })
    }

    /// Closes the server's input, then asks it to end, and then kills it.
    pub async fn end(self) {
        let Self { mut ended, cancel, mut group, .. } = self;
        cancel.cancel();
        if !ended.is_terminated() && tokio::time::timeout(GRACE, &mut ended).await.is_err() {
            group.terminate();
            if tokio::time::timeout(GRACE, &mut ended).await.is_err() {
                return;
            }
        }
        group.forget();
    }
}

/// Roots are never offered: some servers take them in place of the folders that the user gave.
fn config(takes_questions: bool) -> ClientConfig {
    let mut capabilities = ClientCapabilities::default();
    let questions = || ElicitationCapability::new().with_form(Default::default()).with_url(Default::default());
    capabilities.elicitation = takes_questions.then(questions);
    ClientConfig::new(capabilities, our_implementation()).with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

fn late(patience: Duration, log: Option<&Log>) -> String {
    let said = log.and_then(Log::so_far).map(|words| format!(", and last said {words}")).unwrap_or_default();
    format!("it did not list its tools within {} seconds{said}", patience.as_secs_f64())
}

/// A server's URL often holds its key.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    static URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"https?://[^\s)]+").expect("a valid pattern"));
    head(&URL.replace_all(&with_causes(error), "…"), 500).to_owned()
}
