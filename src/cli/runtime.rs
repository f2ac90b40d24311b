//! The async runtime of a command, and the signals that end it.

use anyhow::Result;

/// Runs `work` to its end, and waits for nothing that it leaves behind, such as a catalog being embedded.
pub(super) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // The blocking work is computation, so more threads would only each keep memory of their own.
    let threads = 2 * std::thread::available_parallelism()?.get() + 4;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().max_blocking_threads(threads).build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// Waits for SIGTERM or Ctrl-C. The handlers are in place when this returns.
pub(super) fn termination() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

/// Waits for the terminal to close. Servers have process groups of their own, so only we are told.
pub(super) fn hang_up() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
        Ok(async move { _ = signal.recv().await })
    }
    #[cfg(not(unix))]
    Ok(std::future::pending())
}
