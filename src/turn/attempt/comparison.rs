//! How the calls of a trimmed answer differ from those of direct ones.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::text::head;
use crate::usage::{Difference, Repeat, Verification};
use crate::wire::{Block, Kind};

/// An answer's calls, each as its tool's name and arguments, in an order and a spelling that do not vary.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Calls(Vec<(String, String)>);

impl Calls {
    pub fn of(blocks: &[Block]) -> Self {
        let call = |block: &Block| match &block.kind {
            Kind::Call(call) => Some((call.name.clone(), canonical(&call.arguments))),
            Kind::Custom => Some(block.custom_call()).map(|(name, input)| (name, canonical(&input))),
            Kind::Text(_) | Kind::Reasoning | Kind::Other => None,
        };
        let mut calls: Vec<_> = blocks.iter().filter_map(call).collect();
        calls.sort_unstable();
        Self(calls)
    }

    fn tools(&self) -> BTreeSet<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// For the log. A server's parser can leave arguments in a name, as in `read(path="…")`.
    fn names(&self) -> Vec<String> {
        const MAX_NAME_BYTES: usize = 256;
        let bare =
            |name: &str| head(name.split(['(', '{', '<', '"', '\n']).next().unwrap_or(name), MAX_NAME_BYTES).to_owned();
        self.tools().into_iter().map(bare).collect()
    }

    fn difference(&self, other: &Self) -> Difference {
        if self.0.is_empty() != other.0.is_empty() {
            Difference::CallOrNone
        } else if self.tools() != other.tools() {
            Difference::Tools
        } else if self != other {
            Difference::Arguments
        } else {
            Difference::None
        }
    }
}

fn canonical(arguments: &str) -> String {
    let text = if arguments.trim().is_empty() { "{}" } else { arguments };
    let Ok(mut value) = serde_json::from_str::<Value>(text) else { return arguments.to_owned() };
    value.sort_all_objects();
    value.to_string()
}

/// `is_omitted` says of a tool whether the trimmed request never showed it.
pub(super) fn compare(
    trimmed: &Calls,
    direct: &Calls,
    control: Option<&Calls>,
    is_omitted: impl Fn(&str) -> bool,
) -> Verification {
    let repeat = |calls: &Calls| Repeat { called: calls.names(), difference: trimmed.difference(calls) };
    let (taken, confirmed) = (trimmed.tools(), control.map(Calls::tools).unwrap_or_default());
    let mut silently_missed = direct.names();
    silently_missed.retain(|tool| confirmed.contains(&**tool) && !taken.contains(&**tool) && is_omitted(tool));
    Verification {
        trimmed: trimmed.names(),
        direct: Some(repeat(direct)),
        control: control.map(repeat),
        noise: control.map_or(Difference::None, |control| direct.difference(control)),
        silently_missed,
        ..Verification::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::Call;

    /// Each call is a name, a space and its arguments.
    fn calls(written: &[&str]) -> Calls {
        let block = |text: &&str| {
            let (name, arguments) = text.split_once(' ').unwrap_or((text, ""));
            let call = Call { name: name.into(), arguments: arguments.into(), ..Call::default() };
            Block { kind: Kind::Call(call), raw: Default::default() }
        };
        Calls::of(&written.iter().map(block).collect::<Vec<_>>())
    }

    #[test]
    fn answers_differ_by_their_calls_and_not_by_how_those_are_written() {
        let cases: [(&[&str], &[&str], Difference); 9] = [
            (&[], &[], Difference::None),
            (&["a"], &["a { }"], Difference::None),
            (&[r#"a {"x":1,"y":{"p":"é","q":2}}"#], &[r#"a {"y": {"q":2, "p":"\u00e9"}, "x":1}"#], Difference::None),
            (&["a", "b"], &["b", "a"], Difference::None),
            (&[r#"a {"x":[1,2]}"#], &[r#"a {"x":[2,1]}"#], Difference::Arguments),
            (&["a", "a"], &["a"], Difference::Arguments),
            (&["a {broken"], &["a {torn"], Difference::Arguments),
            (&["a", "b"], &["a"], Difference::Tools),
            (&["a"], &[], Difference::CallOrNone),
        ];
        for (one, other, difference) in cases {
            assert_eq!(calls(one).difference(&calls(other)), difference, "{one:?} {other:?}");
        }
    }

    #[test]
    fn a_silent_miss_is_an_omitted_tool_that_both_direct_answers_call() {
        let cases: [([&[&str]; 3], &[&str]); 6] = [
            ([&["shown"], &["omitted"], &["omitted"]], &["omitted"]),
            ([&[], &["omitted", "shown"], &["omitted {\"x\":1}"]], &["omitted"]),
            ([&["shown"], &["omitted"], &["shown"]], &[]),
            ([&["shown"], &["omitted"], &["omitted_too"]], &[]),
            ([&[], &["shown"], &["shown"]], &[]),
            ([&["omitted"], &["omitted {\"x\":1}"], &["omitted {\"x\":1}"]], &[]),
        ];
        for (answers, missed) in cases {
            let [trimmed, direct, control] = answers.map(calls);
            let found = compare(&trimmed, &direct, Some(&control), |tool| tool.starts_with("omitted"));
            assert_eq!(found.silently_missed, missed, "{answers:?}");
        }
    }
}
