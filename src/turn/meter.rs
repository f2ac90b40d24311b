//! A request's record in the making.

use std::sync::Arc;
use std::time::Instant;

use http::StatusCode;

use super::exchange::{Inbound, Outbound};
use super::settings::{Observer, Settings};
use crate::fault::Fault;
use crate::usage::{Attempt, Hidden, Record, Whereabouts};
use crate::wire::{Endpoint, Format, Usage};

/// nginx's status for a client that left.
const CLIENT_LEFT: u16 = 499;
const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];

/// The record is reported when this is dropped, which is also how a client's leaving shows.
pub(super) struct Meter {
    pub record: Record,
    started: Instant,
    observer: Option<Observer>,
    /// The client has been given all that it will get.
    has_ended: bool,
    /// The latest call to the provider is still under way.
    is_calling: bool,
    /// Is called once the record has been reported.
    pub afterwards: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Meter {
    pub fn new(inbound: &Inbound, settings: &Settings) -> Self {
        let purpose = match inbound.endpoint {
            Endpoint::Generate => "",
            Endpoint::CountTokens => "-count",
            Endpoint::Compact => "-compact",
        };
        let trace = inbound.headers.iter().filter(|(name, _)| TRACE_HEADERS.contains(&name.as_str()));
        let trace = trace.map(|(name, value)| (name.clone(), value.clone())).collect();
        let record = Record {
            whereabouts: Some(Arc::new(Whereabouts { trace, format: inbound.format, upstream: inbound.base.clone() })),
            mode: inbound.options.mode.unwrap_or(settings.mode),
            ..Record::new(&inbound.options.id, &format!("{}{purpose}", inbound.format.name()), StatusCode::OK)
        };
        let observer = inbound.observer.clone().or_else(|| settings.observer.clone());
        Self { record, started: Instant::now(), observer, has_ended: false, is_calling: false, afterwards: None }
    }

    /// For the repeats that verify this request, on the same clock. No client waits for them.
    pub fn for_verification(&self) -> Self {
        let (record, observer) = (self.record.for_verification(), self.observer.clone());
        Self { record, started: self.started, observer, has_ended: true, is_calling: false, afterwards: None }
    }

    fn milliseconds(&self) -> f64 {
        (self.started.elapsed().as_secs_f64() * 1e5).round() / 100.0
    }

    pub fn begin_call(&mut self) {
        self.end_call();
        self.record.attempts.push(Attempt { start: self.milliseconds(), ..Attempt::default() });
        self.is_calling = true;
    }

    pub fn end_call(&mut self) {
        let now = self.milliseconds();
        if let Some(attempt) = self.record.attempts.last_mut().filter(|_| std::mem::take(&mut self.is_calling)) {
            attempt.milliseconds = ((now - attempt.start) * 100.0).round() / 100.0;
        }
    }

    pub fn note_status(&mut self, status: StatusCode) {
        self.record.attempts.last_mut().into_iter().for_each(|attempt| attempt.status = Some(status.as_u16()));
    }

    pub fn note_usage(&mut self, usage: Usage) {
        self.record.attempts.last_mut().into_iter().for_each(|attempt| attempt.usage = Some(usage));
        self.record.usage.push(usage);
    }

    /// Another call is to follow the latest.
    pub fn hide_call(&mut self, why: Hidden) {
        self.end_call();
        self.record.attempts.last_mut().into_iter().for_each(|attempt| attempt.hidden = Some(why));
    }

    /// Stops the clock, the first time that it is called.
    pub fn end(&mut self) {
        self.end_call();
        if !std::mem::replace(&mut self.has_ended, true) {
            self.record.milliseconds = self.milliseconds();
        }
    }

    pub fn refuse(&mut self, format: &dyn Format, fault: &Fault) -> Outbound {
        self.record.refused(fault);
        self.end();
        Outbound::fault(format, fault, self.record.clone())
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if !self.has_ended {
            self.record.status = CLIENT_LEFT;
        }
        self.end();
        if let Some(observer) = &self.observer {
            observer(std::mem::take(&mut self.record));
        }
        if let Some(afterwards) = self.afterwards.take() {
            afterwards();
        }
    }
}
