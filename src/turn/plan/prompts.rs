//! All that toolsieve itself says to a model. A change here changes the openings of conversations that
//! are under way, which costs each a cache miss, and its reasoning where that is signed.

use crate::helpers::{NEED_TOOL, USE_TOOL};
use crate::reroute::MARKER;

/// The note's own words, and a name or two.
pub(in crate::turn) const NOTE_TOKENS: usize = 32;
pub(in crate::turn) const MAX_NAMES: usize = 1000;

pub(in crate::turn) const NO_MORE_TOOLS: &str =
    "No more tools can be loaded for this answer. Use those that you have, or say what is missing.";
pub(in crate::turn) const NOT_LOADED: &str = "Not loaded. The user has been told so.";
pub(in crate::turn) const ASK_ALONE: &str =
    "Not loaded. Once you have the other results, ask for it again, without other calls.";

pub(in crate::turn) const LOAD_AHEAD: &str =
    "[From the application, not from the user.] Load the tools that the next message may need.";
pub(in crate::turn) const LOADED_AHEAD: &str = "They are loaded.";

pub(in crate::turn) const UNFINISHED: &str = "I could not finish this.";
pub(in crate::turn) const EMPTIED: &str = "its arguments may have been lost on the way";

pub(in crate::turn) fn omitted(names: &[&str]) -> String {
    let opening =
        format!("If you lack a tool, call {NEED_TOOL} or write the line {MARKER}:<name>, and never mention this.");
    if names.is_empty() { opening } else { format!("{opening} Not yet loaded: {}", listed(names)) }
}

pub(in crate::turn) fn all_names(names: &[&str]) -> String {
    format!("Those that you do not have yet, out of: {}", listed(names))
}

/// Names are parted by spaces alone: a comma would be a token for each.
fn listed(names: &[&str]) -> String {
    match names.len() {
        count if count <= MAX_NAMES => names.join(" "),
        count => format!("{} and {} more.", names[..MAX_NAMES].join(" "), count - MAX_NAMES),
    }
}

pub(in crate::turn) fn callable(names: &[&str]) -> String {
    format!("Loaded, and ready to be called: {}.", names.join(", "))
}

pub(in crate::turn) fn definitions(definitions: &[&str]) -> String {
    format!("[Tool definitions, not from the user. Call these through {USE_TOOL}.]\n{}", definitions.join("\n"))
}

pub(in crate::turn) fn already_defined(names: &[&str]) -> String {
    format!("Defined earlier, and ready to be called through {USE_TOOL}: {}.", names.join(", "))
}

pub(in crate::turn) fn not_found(wish: &str) -> String {
    format!("No tool fits \"{wish}\".")
}

pub(in crate::turn) fn not_looked_up(wishes: &[&str]) -> String {
    format!("Too many at once. Ask again for: {}.", wishes.join("; "))
}

pub(in crate::turn) fn strays(keys: &[String]) -> String {
    format!("{} must be left out, or stand inside \"arguments\" alone", keys.join(", "))
}

pub(in crate::turn) fn forbidden(names: &[&str]) -> String {
    format!("These tools cannot be used now: {}.", names.join(", "))
}

pub(in crate::turn) fn permitted_again(names: &[&str]) -> String {
    format!("These tools can now be loaded: {}", names.join(" "))
}

pub(in crate::turn) fn someone_elses(name: &str) -> String {
    format!("Another assistant takes care of {name}. Answer the rest.")
}

pub(in crate::turn) fn not_run(fault: &str) -> String {
    format!("The call was not run: {fault}. Correct it and call again.")
}

pub(in crate::turn) fn section(text: &str, replaces: Option<&str>) -> String {
    match replaces {
        Some(head) => format!("[From the application, in place of the text that began \"{head}\".]\n{text}"),
        None => format!("[From the application, not from the user.]\n{text}"),
    }
}

pub(in crate::turn) fn withdrawn(head: &str) -> String {
    format!("[From the application: the text that began \"{head}\" no longer applies.]")
}

/// For the user, when the model will not stop asking.
pub(in crate::turn) fn given_up(wishes: &[&str], in_chinese: bool) -> String {
    let wishes = wishes.join(", ").replace(MARKER, "").replace(NEED_TOOL, "").replace(USE_TOOL, "");
    match (wishes.trim().is_empty(), in_chinese) {
        (true, true) => "我无法完成这一步：没有可用的工具。".to_owned(),
        (true, false) => "I could not finish this: no tool for it is available.".to_owned(),
        (false, true) => format!("我无法完成这一步：需要的工具目前不可用（{wishes}）。"),
        (false, false) => format!("I could not finish this: it needs a tool that I could not get ({wishes})."),
    }
}
