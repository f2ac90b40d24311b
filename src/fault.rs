//! Why a request gets an error of ours, whose fault that is, and the one place where its status is chosen.

use std::sync::Arc;

use http::StatusCode;

use crate::error::{Error, ErrorKind, Party, with_causes};
use crate::untrimmed::Untrimmed;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the header x-toolsieve-key must hold the gateway's key")]
    WrongKey,
    #[error("WebSockets are not served; use HTTP")]
    WebSocket,
    #[error("the request's path must stay within the upstream's")]
    PathEscapes,
    #[error("no upstream is set for this request; set --{vendor}-upstream or --upstream")]
    NoUpstream { vendor: &'static str },
    #[error("the header {name} must be {expected}")]
    BadHeader { name: &'static str, expected: &'static str },
    #[error("the request is over the limit of {limit} bytes (--max-body)")]
    BodyTooLarge { limit: usize },
    #[error("the body did not arrive in time (--body-timeout)")]
    BodyLate,
    #[error("the client has stopped reading its answer (--body-timeout)")]
    ReaderStalled,
    #[error("the body broke off: {0}")]
    BodyBroken(#[source] Arc<dyn std::error::Error + Send + Sync>),
    /// Where we cannot check an answer's calls, passing the request on would offer what is forbidden.
    #[error("this request's tools are restricted, and that cannot be enforced on it ({0})")]
    Unenforceable(String),

    /// Clients then send the whole conversation, as they do when the provider has lost a thread.
    #[error("this thread cannot be continued; send its messages again in a new one")]
    ThreadLost,

    #[error("the call to the provider failed: {}", with_causes(&**.0))]
    CallFailed(#[source] Arc<reqwest::Error>),
    #[error("the provider's answer is over the limit of {limit} bytes (--max-held)")]
    AnswerTooLarge { limit: usize },
    #[error("an event is over the limit of {limit} bytes (--max-event)")]
    EventTooLarge { limit: usize },
    #[error("the provider's stream is not JSON, or is damaged")]
    StreamMalformed,
    #[error("the provider's stream ended before its answer did")]
    StreamCut,

    #[error("too many requests are in flight (--max-requests)")]
    TooManyRequests,
    #[error("the requests in flight are too large together (--max-in-flight)")]
    TooManyBytes,
    #[error("the request cannot be signed with the gateway's AWS keys (--aws-sign)")]
    Unsignable,
    /// From a plugin or a prompt slot, or for an agent that the registry lacks.
    #[error(transparent)]
    Assembly(#[from] Error),
    #[error("an internal error; please report it")]
    Internal,
}

impl Fault {
    pub fn unenforceable(reason: Untrimmed) -> Self {
        Self::Unenforceable(format!("{reason}: {}", reason.advice()))
    }

    pub fn party(&self) -> Party {
        self.party_and_status().0
    }

    pub fn status(&self) -> StatusCode {
        self.party_and_status().1
    }

    fn party_and_status(&self) -> (Party, StatusCode) {
        match self {
            Self::WrongKey => (Party::Client, StatusCode::UNAUTHORIZED),
            // On this status Codex falls back to HTTP at once.
            Self::WebSocket => (Party::Client, StatusCode::UPGRADE_REQUIRED),
            Self::NoUpstream { .. } => (Party::Client, StatusCode::NOT_FOUND),
            Self::BodyTooLarge { .. } => (Party::Client, StatusCode::PAYLOAD_TOO_LARGE),
            Self::BodyLate | Self::ReaderStalled => (Party::Client, StatusCode::REQUEST_TIMEOUT),
            Self::PathEscapes | Self::BadHeader { .. } | Self::BodyBroken(_) | Self::Unenforceable(_) => {
                (Party::Client, StatusCode::BAD_REQUEST)
            }
            Self::Assembly(error) if error.kind() == ErrorKind::Setting => (Party::Client, StatusCode::BAD_REQUEST),
            Self::CallFailed(error) if error.is_timeout() => (Party::Provider, StatusCode::GATEWAY_TIMEOUT),
            Self::CallFailed(_)
            | Self::AnswerTooLarge { .. }
            | Self::EventTooLarge { .. }
            | Self::StreamMalformed
            | Self::StreamCut => (Party::Provider, StatusCode::BAD_GATEWAY),
            Self::TooManyRequests | Self::TooManyBytes => (Party::Gateway, StatusCode::SERVICE_UNAVAILABLE),
            Self::ThreadLost => (Party::Gateway, StatusCode::NOT_FOUND),
            Self::Assembly(_) | Self::Unsignable | Self::Internal => {
                (Party::Gateway, StatusCode::INTERNAL_SERVER_ERROR)
            }
        }
    }

    /// Whether the same request is likely to succeed in a moment.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::TooManyRequests | Self::TooManyBytes)
    }

    /// For the client, who must be able to tell it from the provider's errors.
    pub fn message(&self) -> String {
        format!("toolsieve: {self}")
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a key.
        Self::CallFailed(Arc::new(error.without_url()))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Assembly(error) => error,
            fault => Self::new(ErrorKind::Provider, &fault).with_party(fault.party()).with_cause(fault),
        }
    }
}
