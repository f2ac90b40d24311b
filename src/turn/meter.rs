//! A request's record in the making.

use std::time::Instant;

use http::StatusCode;

use super::exchange::{Inbound, Outbound};
use super::settings::{Observer, Settings};
use crate::fault::Fault;
use crate::usage::Record;
use crate::wire::{Endpoint, Format};

/// nginx's status for a client that left.
const CLIENT_LEFT: u16 = 499;

/// The record is reported when this is dropped, which is also how a client's leaving shows.
pub(super) struct Meter {
    pub record: Record,
    started: Instant,
    observer: Option<Observer>,
    /// The client has been given all that it will get.
    has_ended: bool,
}

impl Meter {
    pub fn new(inbound: &Inbound, settings: &Settings) -> Self {
        let purpose = match inbound.endpoint {
            Endpoint::Generate => "",
            Endpoint::CountTokens => "-count",
            Endpoint::Compact => "-compact",
        };
        let record = Record {
            mode: inbound.options.mode.unwrap_or(settings.mode),
            ..Record::new(&inbound.options.id, &format!("{}{purpose}", inbound.format.name()), StatusCode::OK)
        };
        let observer = inbound.observer.clone().or_else(|| settings.observer.clone());
        Self { record, started: Instant::now(), observer, has_ended: false }
    }

    /// Stops the clock, the first time that it is called.
    pub fn end(&mut self) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.record.milliseconds = (self.started.elapsed().as_secs_f64() * 1e5).round() / 100.0;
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
            self.end();
        }
        if let Some(observer) = &self.observer {
            observer(std::mem::take(&mut self.record));
        }
    }
}
