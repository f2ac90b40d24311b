//! Standard output and error. What we print holds text of clients, models and servers, and none of it may steer
//! the terminal or forge a line of the log.

use std::io::{self, Write};

use crate::text::escaped;

pub(super) fn stdout() -> impl Write {
    Escaping(io::stdout(), |text: &str| escaped(&text.replace("\r\n", "\n"), "\n\t"))
}

pub(super) fn stderr() -> impl Write {
    Escaping(io::stderr(), |text: &str| escaped(&text.replace("\r\n", "\n"), "\n\t"))
}

/// Standard error, where each write is one line.
pub(super) fn log() -> impl Write {
    Escaping(io::stderr(), |line: &str| escaped(line.trim_end_matches('\n'), "") + "\n")
}

/// Every write must be whole characters, as those of `write!` are.
struct Escaping<W, F>(W, F);

impl<W: Write, F: Fn(&str) -> String> Write for Escaping<W, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(self.1(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
