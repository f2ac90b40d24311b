//! Links, mail addresses, channels and paths, rewritten as the words that tools use for them.
//!
//! As they are typed, they drown a request in "https", "com" and ids, which match the wrong tools.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"https?://(?<host>[!-~&&[^/]]+)(?<route>[!-~]*)",
        r"(?<mail>[[:word:].+\-]+@[[:word:]\-]+\.[[:word:].]+)",
        r"(?<channel>(?:^|\s)#[a-z][[:word:]\-]*)",
        r"(?<before>^|[^[:word:]/:.])(?:~|\.\.?)?(?:/[[:word:].\-]+)+/(?<end>[[:word:].\-]+)/?",
        r"(?<name>[[:word:]\-]+\.(?:docx?|xlsx?|pptx?|pdf|png|jpe?g|mp3|wav|md|txt|csv|json|ya?ml)(?-u:\b))",
    ];
    Regex::new(&kinds.join("|")).expect("a valid pattern")
});

pub(crate) fn in_words(text: &str) -> Cow<'_, str> {
    ADDRESS.replace_all(text, |found: &Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        match (part("host"), part("channel"), part("end").or(part("name"))) {
            (Some(host), ..) => link(host, &found["route"]),
            (_, Some(channel), _) => format!(" channel {}", channel.trim()),
            (.., Some(name)) => format!("{}{}", part("before").unwrap_or_default(), path(name)),
            _ => "email address".to_owned(),
        }
    })
}

/// The site's name, and what the link holds the number of: `https://github.com/a/b/pull/7` is "github URL pull".
fn link(host: &str, route: &str) -> String {
    let segments: Vec<&str> = route.split('/').collect();
    let is_numbered =
        |pair: &&[&str]| pair[0].chars().all(char::is_alphabetic) && pair[1].starts_with(|c: char| c.is_ascii_digit());
    let things: Vec<&str> = segments.windows(2).filter(is_numbered).map(|pair| pair[0]).collect();
    format!("{} URL {}", host.trim_end_matches('.').rsplit('.').nth(1).unwrap_or(host), things.join(" "))
}

/// What a path's last `name` is, and its stem: `plan.docx` is "Word document plan". Its folders say nothing of the task.
fn path(name: &str) -> String {
    let bare = name.trim_end_matches('.');
    let full_stop = &name[bare.len()..];
    let Some((stem, extension)) = bare.rsplit_once('.') else { return format!("folder {name}") };
    let kind = match extension.to_lowercase().as_str() {
        "doc" | "docx" => "Word document",
        "xls" | "xlsx" => "Excel sheet",
        "ppt" | "pptx" => "PowerPoint presentation",
        "pdf" => "PDF document",
        "png" | "jpg" | "jpeg" => "image",
        "mp3" | "wav" => "audio",
        _ => "file",
    };
    format!("{kind} {stem}{full_stop}")
}
