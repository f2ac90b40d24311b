//! Prints a message's events, and its reply as it is written.

use std::io::{self, Write};

use crate::agents::Event;
use crate::cli::show;
use crate::cli::terminal::{stderr, stdout};

#[derive(Default)]
pub(super) struct Printer {
    /// What has been printed of the text that the model is writing.
    printed: String,
    /// White space that is printed only if more text follows, since a reply is trimmed.
    held: String,
}

impl Printer {
    pub fn event(&mut self, event: &Event) -> io::Result<()> {
        if let Event::Wrote { text, .. } = event {
            return self.write(text);
        }
        let Some(line) = show::event(event) else { return Ok(()) };
        self.end_line()?;
        writeln!(stderr(), "{line}")
    }

    /// Prints what the stream did not hold of the reply: all of it, or a closing note.
    pub fn reply(&mut self, reply: &str) -> io::Result<()> {
        if !self.printed.is_empty() && self.printed.ends_with(reply) {
            return self.end_line();
        }
        match reply.strip_prefix(&self.printed) {
            Some(rest) => writeln!(stdout(), "{}", show::plain(rest)),
            None => writeln!(stdout(), "\n{}", show::plain(reply)),
        }
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        let text = std::mem::take(&mut self.held) + text;
        let text = if self.printed.is_empty() { text.trim_start() } else { &text };
        let (words, space) = text.split_at(text.trim_end().len());
        self.printed += words;
        self.held = space.to_owned();
        write!(stdout(), "{}", show::plain(words))?;
        stdout().flush()
    }

    fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(self).printed.is_empty() { Ok(()) } else { writeln!(stdout()) }
    }
}
