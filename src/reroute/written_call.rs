//! Tells whether an answer opens with a call that is written as text.
//!
//! Small models write one so where the tool is not declared, as the server lets them call only those that are.

/// What precedes the tool's name, each part with whether it may be left out.
const OPENING: [(&str, bool); 8] = [
    ("```json", true),
    ("```", true),
    ("<tool_call>", true),
    ("[", true),
    ("{", false),
    ("\"name\"", false),
    (":", false),
    ("\"", false),
];
const MAX_OPENING_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Opening<'a> {
    /// With the name that it gives.
    Call(&'a str),
    /// More text could still make it one.
    Undecided,
    Other,
}

pub(crate) fn opening_of(text: &str) -> Opening<'_> {
    let head = crate::text::head(text, MAX_OPENING_BYTES);
    let undecided = if head.len() < text.len() { Opening::Other } else { Opening::Undecided };
    let mut rest = head.trim_start();
    for (part, is_optional) in OPENING {
        match rest.strip_prefix(part) {
            Some(after) => rest = after.trim_start(),
            None if part.starts_with(rest) => return undecided,
            None if is_optional => {}
            None => return Opening::Other,
        }
    }
    rest.split_once('"').map_or(undecided, |(name, _)| Opening::Call(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_undecided_only_while_it_could_become_a_call() {
        let long = format!("{{\"name\": \"{}", "x".repeat(300));
        let cases = [
            ("\n{\"name\": \"get_map\", \"arguments\"", Opening::Call("get_map")),
            ("```json\n[ {\"name\":\"need_tool\"", Opening::Call("need_tool")),
            ("<tool_call>\n{ \"name\" : \"地图\"}", Opening::Call("地图")),
            ("", Opening::Undecided),
            ("``", Opening::Undecided),
            ("{\"na", Opening::Undecided),
            ("{\"name\": \"get_", Opening::Undecided),
            ("```rust", Opening::Other),
            ("[1", Opening::Other),
            ("{\"title\"", Opening::Other),
            ("{\"name\": 3", Opening::Other),
            ("See {\"name\": \"get_map\"}", Opening::Other),
            (&long, Opening::Other),
        ];
        for (text, opening) in cases {
            assert_eq!(opening_of(text), opening, "{text}");
        }
    }
}
