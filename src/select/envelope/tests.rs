use super::{Envelopes, without_notes};

const REQUEST: &str = "Water the ferns in the east greenhouse";
const RULES: &str = "Always read a file before changing it. When you edit, keep the style of the code around the change. \
    Never leave a task half done, and search the workspace if something is missing. Do not write summaries to disk \
    unless the user asks for one. Keep answers short, with links to the files that changed and to the tests that ran.";

fn tree() -> String {
    (0..120).map(|at| format!("├── src/pages/page_{at}.tsx\nMakefile\n")).collect()
}

/// The words of the last of `messages`.
fn words(messages: &[&str]) -> Option<String> {
    Envelopes::new(messages.iter().copied()).open(messages.last().unwrap()).map(|opened| opened.words)
}

#[test]
fn the_request_is_found_in_envelopes_of_any_make() {
    let tree = tree();
    let settings = "OS: linux\nShell: /bin/zsh\nWorking directory: /home/kim/shop\nGit branch: main\n".repeat(3);
    let envelopes = [
        format!("<zib>\n{tree}</zib>\n<zab>{RULES}</zab>\n<zob>\n{REQUEST}\n</zob>"),
        format!("<zob>{REQUEST}</zob><zib>The open file is /home/kim/a.ts.</zib><zab>\n# Files\n{tree}</zab>"),
        format!("<all><zib>{tree}</zib><zob kind=\"a\">{REQUEST}</zob><zab>{RULES}</zab></all>"),
        format!("<zab>{RULES}</zab>\n{REQUEST}\n<zib>The user opened the file a.ts in the editor.</zib>"),
        format!("<system-note>Plan mode is on</system-note>{REQUEST}"),
        format!("<zib>Use tabs</zib>\n<userQuestion>{REQUEST}</userQuestion>"),
        format!(
            "# Setup\n\n## Active file: src/a.ts\n\n## Open tabs:\n{tree}\n## My request for the agent:\n{REQUEST}"
        ),
        format!(
            "--- NOTES BEGIN ---\n{RULES}\n--- NOTES END ---\n--- USER INPUT BEGIN ---\n{REQUEST}\n--- USER INPUT END ---"
        ),
        format!("Chat details (unverified):\n```json\n{}\n```\n\n{REQUEST}", r#"{"room": "green house"}"#.repeat(9)),
        format!("{settings}\n{tree}\n{RULES}\n\n{REQUEST}"),
        format!("{REQUEST}\n{RULES}\n{settings}"),
        format!("{RULES}\n{settings}{REQUEST}"),
        format!("{settings}Current task: {REQUEST}\n\n{RULES}"),
        format!(r#"{{"room": "c42", "notes": "{RULES}", "said": "{REQUEST}", "at": "2031-03-02 10:00"}}"#),
    ];
    for envelope in envelopes {
        assert_eq!(words(&[&envelope]).as_deref(), Some(REQUEST), "{envelope}");
    }
}

#[test]
fn a_request_may_state_a_fact_or_speak_of_a_user() {
    for request in ["The ferns are dying", "Reset the user's password"] {
        let code = "let rows = read(file);\nfor row in rows {\n".repeat(9);
        let message = format!("<zib>The open file is a.rs.</zib><zab>{code}</zab><zob>{request}</zob>");
        assert_eq!(words(&[&message]).as_deref(), Some(request));
    }
}

#[test]
fn what_repeats_from_turn_to_turn_is_envelope_in_any_language() {
    let notes = "Lies jede Datei vor dem Ändern und suche im Projekt nach Beispielen.\n\nSchreibe kurze Antworten \
        mit Verweisen auf Dateien.\n\nFühre nach jeder Änderung alle Tests im Terminal aus.";
    let turns =
        ["Wie spät ist es?", "Gieße die Farne"].map(|request| format!("{notes}\n\n{request}\n\nBleib höflich."));
    assert_eq!(words(&[&turns[0], &turns[1]]).as_deref(), Some("Gieße die Farne"));
}

#[test]
fn a_request_that_is_sent_twice_is_still_the_request() {
    for message in [format!("<zab>{RULES}</zab>\n{REQUEST}"), format!("<zab>{RULES}</zab><task>{REQUEST}</task>")] {
        assert_eq!(words(&[&message, &message]).as_deref(), Some(REQUEST), "{message}");
    }
}

#[test]
fn a_persons_own_message_stays_whole() {
    let messages = [
        "Summarise these:\nhttps://example.com/a\nhttps://example.com/b",
        "The ferns look dry.\n\nNever mind the cacti, they must not get wet.\n\nWhat can we do?",
        "Why is Vec<String> slower than Box<[u8]> here?\nAnd is a < b > c valid?",
        "# Plan\n1. Back up the database\n2. Tell the team",
    ];
    for message in messages {
        assert_eq!(words(&[message]).as_deref(), Some(message));
    }
}

#[test]
fn what_is_pasted_is_kept_apart() {
    let trace = "deadlock detected in table orders\n".repeat(9);
    let message = format!("<zab>{RULES}</zab>\nFix this:\n```\n{trace}```");
    let opened = Envelopes::new([message.as_str()].into_iter()).open(&message).unwrap();
    assert_eq!((opened.words.as_str(), opened.attached.as_str()), ("Fix this:", trace.trim()));
}

#[test]
fn a_message_of_notes_alone_holds_no_request() {
    for message in [format!("<zib>\n{}</zib>\n<zab>{RULES}</zab>", tree()), "<reminder>Go on</reminder>".into()] {
        assert_eq!(words(&[&message]), None, "{message}");
    }
}

#[test]
fn a_result_loses_only_the_clients_notes() {
    assert_eq!(without_notes("<row>3 ferns</row>\n<system-reminder>Use the list</system-reminder>"), "3 ferns");
}

#[test]
fn markup_of_any_shape_and_size_is_read() {
    let pieces =
        ["<a>", "</a>", "<b x>", "</b>", "```", "\n", "\n\n", "# ", "task: ", "{\"é\":\"", "\"}", "水", "go on", ":"];
    let mut random = fastrand::Rng::with_seed(7);
    for length in (0..400).map(|round| round % 40).chain([200_000]) {
        let message: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert!(words(&[&message]).is_none_or(|words| words.len() <= 2 * message.len()), "{message}");
    }
}
