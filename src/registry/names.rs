//! What a tool's name may be.

use crate::helpers::{NEED_TOOL, USE_TOOL};

/// The longest name that every provider takes.
pub(super) const MAX_NAME: usize = 64;

pub(super) const RESERVED_TOOLS: [&str; 2] = [NEED_TOOL, USE_TOOL];

pub(super) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter)
}

/// MCP allows names that providers do not.
pub(super) fn legal(name: &str) -> String {
    name.chars().map(|letter| if is_name_letter(letter) { letter } else { '_' }).take(MAX_NAME).collect()
}
