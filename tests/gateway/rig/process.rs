//! A child process whose output is collected, and which is killed when its owner is dropped.

use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::client::http::PATIENCE;

pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> std::io::Result<Self> {
        let log = NamedTempFile::new()?;
        let sink = || File::options().append(true).open(log.path());
        let child = command.stdin(Stdio::null()).stdout(sink()?).stderr(sink()?).spawn()?;
        Ok(Self { child, log })
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into()
    }

    /// What follows `words` on their line of the log, or `None` if the process exits without them.
    pub fn wait_for(&mut self, words: &str) -> Option<String> {
        let mut rest = None;
        eventually(words, || {
            let exited = self.child.try_wait().unwrap().is_some();
            rest = self.log().split_once(words).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            exited || rest.is_some()
        });
        rest
    }

    pub fn succeeds(&mut self) -> bool {
        eventually("the process to exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().success()
    }

    pub fn terminate(&self) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    }

    pub fn hang_up(&self) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, rustix::process::Signal::HUP).unwrap();
    }

    pub fn resident_megabytes(&self) -> usize {
        let output = Command::new("ps").args(["-o", "rss=", "-p", &self.child.id().to_string()]).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim().parse::<usize>().unwrap() / 1024
    }

    /// SIGKILL: the process gets no chance to tidy up.
    pub fn kill(&mut self) {
        let _already_gone = self.child.kill();
        let _status = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the log ends:\n{}", lines[lines.len().saturating_sub(12)..].join("\n"));
        }
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
