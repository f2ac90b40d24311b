//! What a server sends unasked: progress, questions for the user, and word that its tools have changed.

use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, JsonRpcMessage, ProgressNotificationParam, ServerNotification,
};
use rmcp::service::{NotificationContext, RequestContext, RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use tokio::sync::{Notify, broadcast, mpsc, oneshot};

const WAITING_PROGRESS: usize = 256;

/// A server's question for the user.
pub(crate) struct Question {
    pub asked: ElicitRequestParams,
    pub answer: oneshot::Sender<Result<ElicitResult, ErrorData>>,
}

impl Question {
    pub(super) fn new(asked: ElicitRequestParams) -> (Self, impl Future<Output = Result<ElicitResult, ErrorData>>) {
        let (answer, answered) = oneshot::channel();
        let unanswered = || Err(ErrorData::invalid_request("the client cannot put this question to its user", None));
        (Self { asked, answer }, async move { answered.await.unwrap_or_else(|_| unanswered()) })
    }
}

pub(super) struct Inbox {
    pub progress: broadcast::Sender<ProgressNotificationParam>,
    pub tools_changed: Notify,
    /// The open requests, oldest first, each with its client's number.
    open: Mutex<Vec<(u64, mpsc::Sender<Question>)>>,
}

impl Inbox {
    pub fn new() -> Arc<Self> {
        let progress = broadcast::Sender::new(WAITING_PROGRESS);
        Arc::new(Self { progress, tools_changed: Notify::new(), open: Mutex::default() })
    }

    /// The questions that come while a request of `client`'s is open.
    pub fn questions_for(&self, client: Option<u64>) -> mpsc::Receiver<Question> {
        let (sender, questions) = mpsc::channel(1);
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|(_, sender)| !sender.is_closed());
        open.extend(client.map(|client| (client, sender)));
        questions
    }

    /// A question does not say which request it is about. Where several clients wait, none is asked.
    fn addressee(&self) -> Option<mpsc::Sender<Question>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|(_, sender)| !sender.is_closed());
        let (newest, sender) = open.last()?;
        open.iter().all(|(client, _)| client == newest).then(|| sender.clone())
    }
}

pub(super) struct Listener {
    pub config: ClientConfig,
    pub inbox: Arc<Inbox>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }

    async fn create_elicitation(
        &self,
        asked: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (question, answer) = Question::new(asked);
        match self.inbox.addressee() {
            Some(addressee) => drop(addressee.send(question).await),
            None => drop(question),
        }
        answer.await
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.inbox.tools_changed.notify_one();
    }
}

/// Takes progress from the transport itself. rmcp gives each notification a task of its own, so they would
/// overtake each other, and the result would overtake the last.
pub(super) struct InOrder<T>(pub T, pub Arc<Inbox>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for InOrder<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        let message = self.0.receive().await?;
        if let JsonRpcMessage::Notification(sent) = &message
            && let ServerNotification::ProgressNotification(progress) = &sent.notification
        {
            let _unheard = self.1.progress.send(progress.params.clone());
        }
        Some(message)
    }

    fn close(&mut self) -> impl Future<Output = Result<(), Self::Error>> + Send {
        self.0.close()
    }
}
