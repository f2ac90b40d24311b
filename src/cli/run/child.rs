//! The command as a child process, whose signals and exit status we pass on.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use tokio::process::Command;

pub(super) struct Child {
    process: tokio::process::Child,
    #[cfg(unix)]
    signals: futures_util::stream::BoxStream<'static, rustix::process::Signal>,
}

pub(super) fn spawn(command: &[OsString], variables: Vec<(&str, String)>) -> io::Result<Child> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
    Ok(Child {
        // First, so that no signal can end us and leave the command without its gateway.
        #[cfg(unix)]
        signals: signals()?,
        process: Command::new(program).args(arguments).envs(variables).spawn()?,
    })
}

/// Says why, and gives the status that a shell would.
pub(super) fn unstarted(command: &[OsString], error: &io::Error) -> ExitCode {
    let program = command.first().cloned().unwrap_or_default();
    let _closed = writeln!(io::stderr(), "toolsieve: cannot run `{}`: {error}", program.display());
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

/// The signals that the command is to get from us.
#[cfg(unix)]
fn signals() -> io::Result<futures_util::stream::BoxStream<'static, rustix::process::Signal>> {
    use std::io::IsTerminal;

    use futures_util::{StreamExt, stream};
    use rustix::process::Signal;
    use tokio::signal::unix::{SignalKind, signal};

    // A terminal sends Ctrl-C to the command as well, and many programs take a second one as an order to quit.
    let at_terminal = io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
    let listen = |kind: Signal| {
        let mut arrivals = signal(SignalKind::from_raw(kind.as_raw()))?;
        Ok(stream::poll_fn(move |context| arrivals.poll_recv(context)).map(move |()| kind).boxed())
    };
    let kinds = [Signal::TERM, Signal::HUP, Signal::INT, Signal::QUIT, Signal::USR1, Signal::USR2];
    let all = stream::select_all(kinds.into_iter().map(listen).collect::<io::Result<Vec<_>>>()?);
    Ok(all.filter(move |kind| std::future::ready(!at_terminal || ![Signal::INT, Signal::QUIT].contains(kind))).boxed())
}

impl Child {
    #[cfg(unix)]
    pub async fn wait(&mut self) -> io::Result<ExitCode> {
        use std::os::unix::process::ExitStatusExt;

        use futures_util::StreamExt;
        use rustix::process::{Pid, kill_process};

        let status = loop {
            tokio::select! {
                status = self.process.wait() => break status?,
                Some(signal) = self.signals.next() => {
                    let pid = self.process.id().and_then(|id| Pid::from_raw(id as i32));
                    let _gone = pid.map(|pid| kill_process(pid, signal));
                }
            }
        };
        Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
    }

    /// The console sends Ctrl-C to the command itself.
    #[cfg(not(unix))]
    pub async fn wait(&mut self) -> io::Result<ExitCode> {
        loop {
            tokio::select! {
                status = self.process.wait() => {
                    return Ok(status?.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from));
                }
                _ = tokio::signal::ctrl_c() => {}
            }
        }
    }
}
