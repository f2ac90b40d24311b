//! Where each request's record goes: the log's line, the usage log and the metrics.

mod metrics;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use metrics::Metrics;

use crate::config::ServeArgs;
use crate::error::{Error, ErrorKind, Result};
use crate::turn::{Engine, Observer};
use crate::usage::{Record, Writer};

/// How long a gateway that stops waits for the last records, and then for the disk.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Watch {
    writer: Option<Arc<Writer>>,
    metrics: Option<Arc<Metrics>>,
    /// Carries nothing. It closes when no request is left that could still report.
    reporters: (mpsc::Sender<()>, mpsc::Receiver<()>),
}

impl Watch {
    pub async fn start(args: &ServeArgs) -> Result<Self> {
        let (settings, folder) = (&args.observe, args.observe.usage_folder(&args.state));
        if settings.log_prompts && folder.is_none() {
            return Err(Error::new(ErrorKind::Setting, "--log-prompts needs the usage log, and --usage-log is `off`"));
        }
        let writer = folder.map(|folder| Arc::new(Writer::start(folder, settings.usage_log_size as u64)));
        let metrics = match settings.metrics_listen {
            Some(address) => Some(Metrics::serve(address, writer.clone()).await?),
            None => None,
        };
        Ok(Self { writer, metrics, reporters: mpsc::channel(1) })
    }

    pub fn observer(&self, also: Option<Observer>) -> Observer {
        let (writer, metrics, reporter) = (self.writer.clone(), self.metrics.clone(), self.reporters.0.clone());
        Arc::new(move |record| {
            let _alive = &reporter;
            log(&record);
            metrics.iter().for_each(|metrics| metrics.count(&record));
            also.iter().for_each(|also| also(record.clone()));
            if let Some(writer) = &writer {
                writer.push(record);
            }
        })
    }

    pub fn attach(&self, engine: &Arc<Engine>) {
        self.metrics.iter().for_each(|metrics| metrics.attach(&engine.store));
    }

    /// The engine must have been dropped.
    pub async fn stop(self) {
        let (own, mut others) = self.reporters;
        drop(own);
        let _late = tokio::time::timeout(PATIENCE, others.recv()).await;
        if let Some(writer) = &self.writer
            && tokio::time::timeout(5 * PATIENCE, writer.flush()).await.is_err()
        {
            tracing::warn!("the usage log's last records could not be written in time");
        }
    }
}

fn log(record: &Record) {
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
        reason = record.reason,
        fallback = record.fallback,
        error = record.error,
        "request"
    );
}
