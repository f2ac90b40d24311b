//! Stands between a client's request and a server's work on it: progress, questions and cancellation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, InputRequest, InputRequests, InputRequiredResult,
    InputResponses, ProtocolVersion, ServerRequest, ServerResult,
};
use rmcp::service::{RequestContext, ServiceError};
use rmcp::{ErrorData, RoleServer};
use tokio::sync::oneshot;

use super::lock::locked;
use crate::mcp::{Exchange, Failure, Question, Update};

const MAX_PARKED: usize = 256;
const QUESTION: &str = "question";

/// A server's work on a request.
pub(super) struct Work {
    pub exchange: Exchange,
    /// The tool, prompt or resource that the client asked for.
    pub subject: String,
}

#[expect(clippy::large_enum_variant, reason = "it is returned once, and the large one is the usual")]
pub(super) enum Relayed {
    Done(Result<ServerResult, Failure>),
    /// The client is to put a question to its user, and to send the request again with the answer.
    Asking(InputRequiredResult),
}

type Answer = oneshot::Sender<Result<ElicitResult, ErrorData>>;

/// Since 2026-07-28 a question ends the client's request. The server's work waits here for the next, and so is
/// not begun twice.
#[derive(Default)]
pub(super) struct Parked(Mutex<HashMap<String, (Work, Answer)>>);

impl Parked {
    /// The work that `state` stands for, which has now been given the user's answer.
    pub fn resume(&self, state: &str, subject: &str, answers: Option<&InputResponses>) -> Result<Work, ErrorData> {
        let mut parked = locked(&self.0);
        let is_meant = parked.get(state).is_some_and(|(work, _)| work.subject == subject);
        let (work, answer) = is_meant.then(|| parked.remove(state)).flatten().ok_or_else(|| {
            ErrorData::invalid_params("this question is no longer open, and its request was not repeated", None)
        })?;
        if let Some(given) = answers.and_then(|answers| serde_json::from_value(answers.get(QUESTION)?.clone()).ok()) {
            let _left = answer.send(Ok(given));
        }
        Ok(work)
    }

    fn park(self: &Arc<Self>, work: Work, Question { asked, answer }: Question) -> InputRequiredResult {
        let state = rmcp::transport::common::server_side_http::session_id().to_string();
        locked(&self.0).insert(state.clone(), (work, answer));
        let (parked, expiring) = (Arc::clone(self), state.clone());
        tokio::spawn(async move {
            tokio::time::sleep(Exchange::ANSWER_TIME).await;
            locked(&parked.0).remove(&expiring);
        });
        let request = InputRequest::Elicitation(ElicitRequest::new(asked));
        InputRequiredResult::new(Some(InputRequests::from([(QUESTION.to_owned(), request)])), Some(state))
    }

    pub async fn relay(self: &Arc<Self>, mut work: Work, context: &RequestContext<RoleServer>) -> Relayed {
        let cancelled = || Relayed::Done(Err(Failure::Unanswered("the client cancelled it".to_owned())));
        let is_stateless = context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
        loop {
            let Some(update) = context.ct.run_until_cancelled(work.exchange.next()).await else { return cancelled() };
            match update {
                Update::Done(outcome) => return Relayed::Done(outcome),
                Update::Progress(mut report) => {
                    // Some clients drop a server that reports under a token which they never gave.
                    if let Some(token) = context.meta.get_progress_token() {
                        report.progress_token = token;
                        let _left = context.peer.notify_progress(report).await;
                    }
                }
                // Dropping a question tells the server that it cannot be asked.
                Update::Question(question) if !can_take(context, &question.asked) => {}
                Update::Question(_) if is_stateless && locked(&self.0).len() >= MAX_PARKED => {}
                Update::Question(question) if is_stateless => return Relayed::Asking(self.park(work, question)),
                Update::Question(question) => {
                    if context.ct.run_until_cancelled(ask(context, question)).await.is_none() {
                        return cancelled();
                    }
                }
            }
        }
    }
}

fn can_take(context: &RequestContext<RoleServer>, asked: &ElicitRequestParams) -> bool {
    context.client_capabilities().and_then(|can| can.elicitation).is_some_and(|modes| match asked {
        ElicitRequestParams::FormElicitationParams { .. } => modes.supports_form(),
        _ => modes.supports_url(),
    })
}

async fn ask(context: &RequestContext<RoleServer>, Question { asked, answer }: Question) {
    let asking = context.peer.send_request(ServerRequest::ElicitRequest(ElicitRequest::new(asked)));
    let given = match tokio::time::timeout(Exchange::ANSWER_TIME, asking).await {
        Ok(Ok(ClientResult::ElicitResult(result))) => Ok(result),
        Ok(Err(ServiceError::McpError(error))) => Err(error),
        _ => return,
    };
    let _left = answer.send(given);
}
