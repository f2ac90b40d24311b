//! Where each request's record goes: the log's line, the usage log, the metrics and the traces.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use super::metrics::Metrics;
use super::settings::Outlets;
#[cfg(feature = "otel")]
use super::traces::Traces;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::turn::Observer;
use crate::untrimmed::Untrimmed;
use crate::usage::{Record, Writer};

/// How long a gateway that stops waits for the last records, and then for the disk.
const WAIT_FOR_RECORDS: Duration = Duration::from_secs(2);
const WAIT_FOR_DISK: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Watch {
    writer: Option<Arc<Writer>>,
    metrics: Option<Arc<Metrics>>,
    #[cfg(feature = "otel")]
    traces: Option<Traces>,
    /// Carries nothing. It closes when no request is left that could still report.
    reporters: watch::Sender<()>,
}

impl Watch {
    /// Also returns what is to be called with each record.
    pub async fn start(outlets: Outlets, logs_prompts: bool) -> Result<(Self, Observer)> {
        check_place_for_prompts(logs_prompts, outlets.usage_log.is_some())?;
        let writer = outlets.usage_log.map(|folder| Arc::new(Writer::start(folder, outlets.usage_log_size as u64)));
        let metrics = match outlets.metrics_listen {
            Some(address) => Some(Metrics::serve(address, writer.clone()).await?),
            None => None,
        };
        let (reporters, reporter) = watch::channel(());
        #[cfg(feature = "otel")]
        let traces = outlets.traces.then(Traces::from_variables).flatten();
        let watch = Self {
            writer: writer.clone(),
            metrics: metrics.clone(),
            #[cfg(feature = "otel")]
            traces: traces.clone(),
            reporters,
        };
        let explained = Mutex::new(BTreeSet::new());
        let observer = move |record: Record| {
            let _alive = &reporter;
            log(&record, |reason| explained.lock().is_ok_and(|mut explained| explained.insert(reason)));
            if let Some(metrics) = &metrics {
                metrics.count(&record);
            }
            #[cfg(feature = "otel")]
            if let Some(traces) = &traces {
                traces.export(&record);
            }
            if let Some(observer) = &outlets.observer {
                observer(record.clone());
            }
            if let Some(writer) = &writer {
                writer.push(record);
            }
        };
        Ok((watch, Arc::new(observer)))
    }

    /// Whether it can serve settings that came later.
    pub fn check(&self, logs_prompts: bool) -> Result<()> {
        check_place_for_prompts(logs_prompts, self.writer.is_some())
    }

    pub fn attach(&self, store: &Arc<Store>) {
        if let Some(metrics) = &self.metrics {
            metrics.attach(store);
        }
    }

    /// Waits for the last records, which is quick once the engine has been dropped.
    pub async fn stop(self) {
        let _late = tokio::time::timeout(WAIT_FOR_RECORDS, self.reporters.closed()).await;
        if let Some(writer) = &self.writer
            && tokio::time::timeout(WAIT_FOR_DISK, writer.flush()).await.is_err()
        {
            tracing::warn!("the usage log's last records could not be written in time");
        }
        #[cfg(feature = "otel")]
        if let Some(traces) = self.traces {
            traces.stop().await;
        }
    }
}

fn check_place_for_prompts(logs_prompts: bool, has_usage_log: bool) -> Result<()> {
    if logs_prompts && !has_usage_log {
        return Err(Error::new(ErrorKind::Setting, "--log-prompts needs the usage log, and --usage-log is `off`"));
    }
    Ok(())
}

/// `is_news` says of a reason whether this is the first request that has it.
fn log(record: &Record, is_news: impl Fn(Untrimmed) -> bool) {
    if let Some(verification) = &record.verification {
        let missed = Some(verification.silently_missed.join(" ")).filter(|names| !names.is_empty());
        return tracing::info!(id = %record.id, outcome = verification.outcome(), silently_missed = missed, "verification");
    }
    // The tools of a request that passes untouched may not have been counted.
    let (billed, counted) = (record.billed(), |figure: usize| (record.tools.before > 0).then_some(figure));
    tracing::info!(
        id = %record.id,
        format = %record.format,
        model = record.model,
        mode = %record.mode,
        status = record.status,
        tools_before = counted(record.tools.before),
        tools_after = counted(record.tools.after),
        tokens_before = counted(record.tokens.before),
        tokens_after = counted(record.tokens.after),
        reroutes = record.reroutes,
        billed_input = billed.input,
        billed_cached = billed.cached,
        billed_output = billed.output,
        ms = record.milliseconds,
        reason = record.reason.map(|reason| reason.to_string()),
        advice = record.reason.filter(|reason| is_news(*reason)).map(Untrimmed::advice),
        fallback = record.fallback.map(|fallback| fallback.to_string()),
        error = record.error,
        "request"
    );
}
