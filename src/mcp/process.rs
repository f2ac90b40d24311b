//! A server's process: what it last wrote to standard error, and the end of all that it started.

use std::collections::VecDeque;
use std::process::Stdio;
use std::time::Duration;

use rmcp::transport::TokioChildProcess;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStderr;
use tokio::sync::watch;

use super::launch::Program;
use crate::text::head;

const KEPT_LINES: usize = 5;
const READ_BYTES: u64 = 16 << 10;
const KEPT_BYTES: usize = 300;
const LAST_WORDS: Duration = Duration::from_secs(1);

/// The end of a process's standard error.
#[derive(Clone)]
pub(super) struct Log {
    program: String,
    lines: watch::Receiver<VecDeque<String>>,
}

impl Log {
    /// For a process that has ended or is about to. `None` if it wrote nothing.
    pub async fn last_words(&self) -> Option<String> {
        let mut lines = self.lines.clone();
        let _still_open = tokio::time::timeout(LAST_WORDS, lines.wait_for(|_| false)).await.is_err();
        self.so_far().map(|words| format!("`{}` ended, saying {words}", self.program))
    }

    pub fn so_far(&self) -> Option<String> {
        let lines: Vec<String> = self.lines.borrow().iter().map(|line| format!("{line:?}")).collect();
        (!lines.is_empty()).then(|| lines.join(", "))
    }
}

/// A process with its descendants. Dropping it kills them, also where no runtime is left to do so.
pub(super) struct Group(Option<u32>);

impl Group {
    pub const NONE: Self = Self(None);

    pub fn terminate(&self) {
        #[cfg(unix)]
        self.signal(rustix::process::Signal::TERM);
    }

    /// They have all ended, and the id may go to another.
    pub fn forget(&mut self) {
        self.0 = None;
    }

    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        if let Some(leader) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _already_gone = rustix::process::kill_process_group(leader, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // On Windows, rmcp's job object does this.
        #[cfg(unix)]
        self.signal(rustix::process::Signal::KILL);
    }
}

pub(super) fn spawn(Program { name, command, secrets }: Program) -> Result<(TokioChildProcess, Group, Log), String> {
    let (transport, stderr) = (TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn())
        .map_err(|error| format!("cannot run `{name}`: {error}"))?;
    let (kept, lines) = watch::channel(VecDeque::new());
    if let Some(stderr) = stderr {
        tokio::spawn(read_log(stderr, secrets, kept));
    }
    let group = Group(transport.id());
    Ok((transport, group, Log { program: name, lines }))
}

/// Reads to the end, so that the server never waits for a reader.
async fn read_log(stderr: ChildStderr, secrets: Vec<String>, kept: watch::Sender<VecDeque<String>>) {
    let (mut stderr, mut bytes) = (BufReader::new(stderr), Vec::new());
    while (&mut stderr).take(READ_BYTES).read_until(b'\n', &mut bytes).await.is_ok_and(|count| count > 0) {
        let line = String::from_utf8_lossy(&bytes).into_owned();
        let line = secrets.iter().fold(line, |line, secret| line.replace(secret, "…"));
        bytes.clear();
        // Node follows its error with a stack, which would push the error out.
        let is_frame = line.starts_with("    at ");
        if !line.trim().is_empty() && !is_frame {
            kept.send_modify(|lines| {
                lines.push_back(head(line.trim(), KEPT_BYTES).to_owned());
                if lines.len() > KEPT_LINES {
                    let errors = lines.iter().filter(|line| line.contains("Error:")).count();
                    lines.remove(usize::from(errors == 1 && lines[0].contains("Error:")));
                }
            });
        }
    }
}
