//! A server that is kept running: started, watched, and started again when it ends.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, JsonObject, ServerResult};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::content::text_of;
use super::exchange::{Caller, Exchange};
use super::server::McpServer;
use super::session::{Offer, Run, Session};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After a run of this length, the pauses start again from the first.
const STEADY: Duration = Duration::from_secs(30);

/// What the servers are started for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Our own agents call them.
    Agents,
    /// An MCP client does, whose user can answer questions.
    Relay,
}

pub(crate) enum Health {
    Starting,
    Running,
    Down(String),
}

#[derive(Default)]
struct Status {
    /// The latest. It outlasts the run, so that a restart changes nobody's tools.
    offer: Option<Arc<Offer>>,
    session: Option<Arc<Session>>,
    /// Why the last run ended, or never began.
    fault: Option<String>,
    failed_starts: u64,
}

impl Status {
    fn live_session(&self) -> Option<Arc<Session>> {
        self.session.clone().filter(|session| session.is_alive())
    }
}

/// Dropping it ends the server.
pub(crate) struct Connection {
    /// Closed once the server has ended for good.
    status: watch::Receiver<Status>,
    stop: watch::Sender<bool>,
    wanted: Arc<Notify>,
    call_timeout: Option<Duration>,
}

impl Connection {
    /// Returns at once.
    pub fn start(name: &str, server: McpServer, purpose: Purpose) -> Self {
        let ((status, watched), (stop, stopped)) = (watch::channel(Status::default()), watch::channel(false));
        let (wanted, call_timeout) = (Arc::new(Notify::new()), server.call_timeout);
        let keeper = Keeper { name: name.to_owned(), server, purpose, status, stopped, wanted: Arc::clone(&wanted) };
        tokio::spawn(keeper.run());
        Self { status: watched, stop, wanted, call_timeout }
    }

    /// Waits until its first start has succeeded or failed.
    pub async fn tried(&self) {
        let _ended =
            self.status.clone().wait_for(|status| status.offer.is_some() || status.fault.is_some()).await.is_err();
    }

    pub fn offer(&self) -> Option<Arc<Offer>> {
        self.status.borrow().offer.clone()
    }

    pub fn health(&self) -> Health {
        let status = self.status.borrow();
        match (&status.session, &status.fault) {
            (Some(_), _) => Health::Running,
            (None, Some(fault)) => Health::Down(fault.clone()),
            (None, None) => Health::Starting,
        }
    }

    /// A server that is down is started at once for this, whatever is left of its pause.
    pub fn send(&self, request: ClientRequest, caller: Caller) -> Exchange {
        let (mut status, wanted) = (self.status.clone(), Arc::clone(&self.wanted));
        let session = async move {
            let (live, failed_before) = {
                let status = status.borrow();
                (status.live_session(), status.failed_starts)
            };
            if live.is_none() {
                wanted.notify_one();
            }
            let is_settled = |status: &Status| status.live_session().is_some() || status.failed_starts > failed_before;
            let _ended = status.wait_for(is_settled).await.is_err();
            let status = status.borrow();
            status.live_session().ok_or_else(|| status.fault.clone().unwrap_or_else(|| "it was closed".to_owned()))
        };
        Exchange::start(session, request, Caller { patience: self.call_timeout.unwrap_or(caller.patience), ..caller })
    }

    /// The result as text, or what the server or the tool complains of. The caller bounds the wait.
    pub async fn call(&self, tool: &str, arguments: JsonObject) -> Result<String, String> {
        let call = CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let exchange =
            self.send(ClientRequest::CallToolRequest(call), Caller { client: None, patience: Duration::MAX });
        match exchange.result().await.map_err(|failure| failure.to_string())? {
            ServerResult::CallToolResult(result) if result.is_error == Some(true) => Err(text_of(&result)),
            ServerResult::CallToolResult(result) => Ok(text_of(&result)),
            ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_) => Ok(String::new()),
            _ => Err("the server's answer is no result of a call".to_owned()),
        }
    }

    /// Gives the server the time to end by itself.
    pub async fn close(&self) {
        self.stop.send_replace(true);
        let _ended = self.status.clone().wait_for(|_| false).await.is_err();
    }
}

struct Keeper {
    name: String,
    server: McpServer,
    purpose: Purpose,
    status: watch::Sender<Status>,
    stopped: watch::Receiver<bool>,
    wanted: Arc<Notify>,
}

impl Keeper {
    async fn run(self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            match self.unless_stopped(self.start()).await {
                None => return,
                Some(Ok(mut run)) => {
                    let fault = self.unless_stopped(self.watch(&mut run)).await;
                    self.status.send_modify(|status| (status.session, status.fault) = (None, fault.clone()));
                    run.end().await;
                    let Some(fault) = fault else { return };
                    tracing::warn!("the server `{}` has stopped, and is started again: {fault}", self.name);
                    if began.elapsed() >= STEADY {
                        pause = FIRST_PAUSE;
                    }
                }
                Some(Err(fault)) => self.status.send_modify(|status| {
                    status.fault = Some(fault);
                    status.failed_starts += 1;
                }),
            }
            if self.unless_stopped(tokio::time::timeout(pause, self.wanted.notified())).await.is_none() {
                return;
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stopped = self.stopped.clone();
        tokio::select! {
            biased;
            _ = stopped.wait_for(|is_stopped| *is_stopped) => None,
            value = work => Some(value),
        }
    }

    async fn start(&self) -> Result<Run, String> {
        let run = Run::start(&self.server, self.purpose == Purpose::Relay).await?;
        if self.purpose == Purpose::Relay && run.session.is_toolsieve() {
            run.end().await;
            return Err("it is toolsieve itself".to_owned());
        }
        let session = Arc::clone(&run.session);
        self.publish(session.offer(&self.server).await?, &session);
        Ok(run)
    }

    fn publish(&self, offer: Offer, session: &Arc<Session>) {
        self.status.send_modify(|status| {
            if status.offer.as_deref() != Some(&offer) {
                status.offer = Some(Arc::new(offer));
            }
            status.session = Some(Arc::clone(session));
        });
    }

    /// Follows the server's list of tools until the run ends, and returns why it did.
    async fn watch(&self, run: &mut Run) -> String {
        let session = &run.session;
        let follow = async {
            let mut retry = None;
            while session.is_alive() {
                let changed = session.inbox.tools_changed.notified();
                let _due = tokio::time::timeout(retry.unwrap_or(Duration::MAX), changed).await;
                if !session.is_alive() {
                    break;
                }
                retry = match session.offer(&self.server).await {
                    Ok(offer) => {
                        self.publish(offer, session);
                        None
                    }
                    Err(_) => Some(retry.map_or(FIRST_PAUSE, |pause| LONGEST_PAUSE.min(2 * pause))),
                };
            }
        };
        tokio::select! {
            () = &mut run.ended => {}
            () = follow => {}
            () = session.listen_for_changes() => {}
        }
        session.last_words().await
    }
}
