//! How far a download is: a bar at a terminal, and elsewhere a line of the log for each fifth.

use std::io::{self, Read};

use indicatif::{DecimalBytes, ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 5;
/// A smaller file is there before anybody wonders.
const LOGGED_FROM_BYTES: u64 = 1_000_000;

pub(super) struct Progress<R> {
    source: R,
    bar: ProgressBar,
    /// In bytes; 0 where it is unknown.
    size: u64,
}

impl<R: Read> Progress<R> {
    pub fn new(source: R, name: &str, size: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
        let bar = ProgressBar::new(size).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let bar = bar.with_message(name.to_owned()).with_finish(ProgressFinish::AndClear);
        let progress = Self { source, bar, size };
        progress.log();
        progress
    }

    fn step(&self) -> Option<u64> {
        (self.bar.position() * STEPS).checked_div(self.size)
    }

    fn log(&self) {
        if self.bar.is_hidden() && self.size >= LOGGED_FROM_BYTES {
            let percent = self.bar.position() * 100 / self.size;
            tracing::info!("downloading {}: {percent}% of {}", self.bar.message(), DecimalBytes(self.size));
        }
    }
}

impl<R: Read> Read for Progress<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let before = self.step();
        let count = self.source.read(buffer)?;
        self.bar.inc(count as u64);
        if self.step() != before {
            self.log();
        }
        Ok(count)
    }
}
