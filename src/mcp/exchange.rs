//! One request to a server, with its progress and its questions. It is sent once, whatever becomes of it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{
    ClientRequest, DEFAULT_MRTR_MAX_ROUNDS, InputRequest, InputRequiredResult, InputResponses,
    ProgressNotificationParam, ServerResult,
};
use rmcp::service::{PeerRequestOptions, ServiceError};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::listener::Question;
use super::session::{Session, describe};

const WAITING_UPDATES: usize = 16;

/// Who makes a request.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    /// Requests of one client share a number. `None` for one that takes no questions.
    pub client: Option<u64>,
    /// How long the server may be silent.
    pub patience: Duration,
}

pub(crate) enum Update {
    Progress(ProgressNotificationParam),
    Question(Question),
    Done(Result<ServerResult, Failure>),
}

pub(crate) enum Failure {
    /// The server is not running, so the request was not sent.
    Unsent(String),
    /// The server's own error.
    Refused(ErrorData),
    /// It was sent, and no answer came.
    Unanswered(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unsent(cause) => write!(f, "the server is not running, so nothing was done: {cause}"),
            Self::Refused(error) => write!(f, "the server answered with an error: {}", error.message),
            Self::Unanswered(cause) => {
                write!(f, "the server gave no answer: {cause}. The call may have taken effect, and was not repeated")
            }
        }
    }
}

/// A request that is under way. Dropping it cancels the request.
pub(crate) struct Exchange(mpsc::Receiver<Update>);

impl Exchange {
    /// How long a user may take over a question.
    pub const ANSWER_TIME: Duration = Duration::from_secs(600);

    pub(super) fn start(
        session: impl Future<Output = Result<Arc<Session>, String>> + Send + 'static,
        request: ClientRequest,
        caller: Caller,
    ) -> Self {
        let (updates, receiver) = mpsc::channel(WAITING_UPDATES);
        tokio::spawn(async move {
            let session = tokio::select! {
                biased;
                () = updates.closed() => return,
                session = tokio::time::timeout(caller.patience, session) => session,
            };
            let outcome = match session.unwrap_or_else(|_| Err("it is still starting".to_owned())) {
                Ok(session) => Sender { session: &session, caller, updates: &updates }.rounds(request).await,
                Err(cause) => Err(Failure::Unsent(cause)),
            };
            let _left = updates.send(Update::Done(outcome)).await;
        });
        Self(receiver)
    }

    pub async fn next(&mut self) -> Update {
        self.0.recv().await.unwrap_or_else(|| Update::Done(Err(Failure::Unanswered("toolsieve is ending".to_owned()))))
    }

    /// For a caller that shows no progress and takes no questions.
    pub async fn result(mut self) -> Result<ServerResult, Failure> {
        loop {
            if let Update::Done(outcome) = self.next().await {
                return outcome;
            }
        }
    }
}

struct Sender<'a> {
    session: &'a Session,
    caller: Caller,
    updates: &'a mpsc::Sender<Update>,
}

impl Sender<'_> {
    /// Since 2026-07-28 a server asks its questions in a result, and wants the request again with the answers.
    async fn rounds(&self, mut request: ClientRequest) -> Result<ServerResult, Failure> {
        for _ in 0..DEFAULT_MRTR_MAX_ROUNDS {
            let needed = match self.round(request.clone()).await? {
                ServerResult::InputRequiredResult(needed) => needed,
                result => return Ok(result),
            };
            let answers = (self.answers(&needed).await.map_err(Failure::Refused)?, needed.request_state);
            match &mut request {
                ClientRequest::CallToolRequest(call) => {
                    (call.params.input_responses, call.params.request_state) = answers
                }
                ClientRequest::GetPromptRequest(get) => {
                    (get.params.input_responses, get.params.request_state) = answers
                }
                ClientRequest::ReadResourceRequest(read) => {
                    (read.params.input_responses, read.params.request_state) = answers;
                }
                _ => break,
            }
        }
        Err(Failure::Unanswered("it keeps asking for more input".to_owned()))
    }

    async fn answers(&self, needed: &InputRequiredResult) -> Result<Option<InputResponses>, ErrorData> {
        let mut answers = InputResponses::new();
        for (key, request) in needed.input_requests.iter().flatten() {
            let InputRequest::Elicitation(request) = request else {
                return Err(ErrorData::invalid_request("toolsieve passes on neither sampling nor roots", None));
            };
            let (question, answer) = Question::new(request.params.clone());
            self.tell(Update::Question(question)).await;
            answers.insert(key.clone(), serde_json::json!(answer.await?));
        }
        Ok(Some(answers).filter(|answers| !answers.is_empty()))
    }

    async fn round(&self, request: ClientRequest) -> Result<ServerResult, Failure> {
        let Session { peer, inbox, .. } = self.session;
        let Caller { client, patience } = self.caller;
        let (mut progress, mut questions) = (inbox.progress.subscribe(), inbox.questions_for(client));
        let mut handle = match peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await {
            Ok(handle) => handle,
            Err(error) => return Err(self.failure(error).await),
        };
        let silence = tokio::time::sleep(patience);
        tokio::pin!(silence);
        let cause = loop {
            tokio::select! {
                // Progress goes before the result that follows it.
                biased;
                () = self.updates.closed() => break "the client cancelled it".to_owned(),
                report = progress.recv() => {
                    if let Some(report) = report.ok().filter(|report| report.progress_token == handle.progress_token) {
                        silence.set(tokio::time::sleep(patience));
                        // Progress is not worth waiting for a client that is busy with a question.
                        let _dropped = self.updates.send_timeout(Update::Progress(report), Duration::from_secs(1)).await;
                    }
                }
                Some(question) = questions.recv() => {
                    let deadline = silence.deadline().max(Instant::now() + Exchange::ANSWER_TIME);
                    silence.as_mut().reset(deadline);
                    self.tell(Update::Question(question)).await;
                }
                outcome = &mut handle.rx => {
                    return match outcome.unwrap_or(Err(ServiceError::TransportClosed)) {
                        Ok(result) => Ok(result),
                        Err(error) => Err(self.failure(error).await),
                    };
                }
                () = &mut silence => break format!("it was silent for {} seconds", patience.as_secs_f64()),
            }
        };
        // A server that has stopped reading must not hold up the verdict.
        tokio::spawn(handle.cancel(Some(cause.clone())));
        Err(Failure::Unanswered(cause))
    }

    async fn tell(&self, update: Update) {
        let _left = self.updates.send(update).await;
    }

    async fn failure(&self, error: ServiceError) -> Failure {
        let is_lost = match &error {
            ServiceError::TransportClosed => true,
            // Over HTTP, one failed request says nothing of the others.
            ServiceError::TransportSend(_) => self.session.log.is_some(),
            _ => false,
        };
        match error {
            ServiceError::McpError(error) => Failure::Refused(error),
            _ if is_lost => {
                self.session.mark_lost();
                Failure::Unanswered(self.session.last_words().await)
            }
            error => Failure::Unanswered(describe(&error)),
        }
    }
}
