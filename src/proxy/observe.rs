//! Where each request's record goes.

use std::sync::Arc;

use crate::config::ServeArgs;
use crate::error::Result;
use crate::turn::{Engine, Observer};
use crate::usage::Record;

pub(super) struct Watch;

impl Watch {
    pub async fn start(_: &ServeArgs) -> Result<Self> {
        Ok(Self)
    }

    pub fn observer(&self, also: Option<Observer>) -> Observer {
        Arc::new(move |record| {
            log(&record);
            also.iter().for_each(|also| also(record.clone()));
        })
    }

    pub fn attach(&self, _: &Arc<Engine>) {}

    pub async fn stop(self) {}
}

fn log(record: &Record) {
    let billed = |count: fn(&crate::wire::Usage) -> u64| record.usage.iter().map(count).fold(0, u64::saturating_add);
    tracing::info!(
        id = %record.id,
        format = %record.format,
        model = record.model,
        mode = %record.mode,
        status = record.status,
        tools_before = record.tools.before,
        tools_after = record.tools.after,
        tokens_before = record.tokens.before,
        tokens_after = record.tokens.after,
        reroutes = record.reroutes,
        billed_input = billed(|usage| usage.input),
        billed_output = billed(|usage| usage.output),
        ms = record.milliseconds,
        reason = record.reason,
        fallback = record.fallback,
        error = record.error,
        "request"
    );
}
