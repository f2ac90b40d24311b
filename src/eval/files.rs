//! Finds and reads what `eval` is given: suites, folders of suites, and recorded requests.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::cases::{Case, Suite};
use super::recorded::Recording;
use crate::catalog::Catalog;
use crate::conversation::{Message, Role};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Object};
use crate::text::{nearest, read_file};
use crate::wire::FORMATS;

const TOOLS: &str = "tools.json";
const CASES: &str = "cases.jsonl";
const RUNS: &str = "conversations.jsonl";

/// Each with its line.
type Objects = Vec<(usize, Object)>;

pub(super) fn invalid(path: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Tools, format!("{}: {cause}", path.display()))
}

pub(crate) fn load(path: &Path) -> Result<Vec<Suite>> {
    if !path.is_dir() {
        let objects = objects(path)?;
        let is_labelled = objects.iter().any(|(_, object)| object.has("expected"));
        let folder = path.with_file_name(".");
        return Ok(vec![if is_labelled {
            suite(&folder, path, &objects)?
        } else {
            recorded(path, [Ok((path, objects))])?
        }]);
    }
    let in_folder = |folder: &Path| {
        let (cases, runs) = (file_in(folder, CASES), file_in(folder, RUNS));
        if runs.is_file() && !cases.is_file() {
            return whole_runs(folder, &runs);
        }
        suite(folder, &cases, &objects(&cases)?)
    };
    if file_in(path, CASES).is_file() || [TOOLS, RUNS].iter().all(|name| file_in(path, name).is_file()) {
        return Ok(vec![in_folder(path)?]);
    }
    let listing = std::fs::read_dir(path).map_err(|error| invalid(path, error))?;
    let mut entries: Vec<PathBuf> = listing.flatten().map(|entry| entry.path()).collect();
    entries.sort();
    let is_suite = |folder: &&PathBuf| [CASES, TOOLS].iter().any(|name| file_in(folder, name).is_file());
    let suites: Vec<Suite> = entries.iter().filter(is_suite).map(|entry| in_folder(entry)).collect::<Result<_>>()?;
    entries.retain(|entry| {
        entry.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("json") || kind.eq_ignore_ascii_case("jsonl"))
    });
    match (suites.is_empty(), entries.is_empty()) {
        (false, _) => Ok(suites),
        _ if file_in(path, TOOLS).is_file() => Err(invalid(path, format!("it holds {TOOLS} and no {CASES} or {RUNS}"))),
        (true, false) => Ok(vec![recorded(path, entries.iter().map(|file| Ok((&**file, objects(file)?))))?]),
        (true, true) => Err(invalid(path, format!("it holds no suite ({TOOLS} and {CASES}) and no recorded request"))),
    }
}

/// The file of that name, in whatever case it is written.
fn file_in(folder: &Path, name: &str) -> PathBuf {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let alike = entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(name)).map(|entry| entry.path());
    alike.max().unwrap_or_else(|| folder.join(name))
}

fn name_of(path: &Path) -> String {
    let whole = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    whole.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The objects of a file with their lines, whether they stand one on a line, pretty-printed or in an array.
fn objects(path: &Path) -> Result<Objects> {
    // Files that were joined keep their byte-order marks.
    let text = read_file(path, ErrorKind::Tools)?.replace("\n\u{feff}", "\n");
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Json>();
    let (mut objects, mut line, mut counted) = (Vec::new(), 1, 0);
    while let Some(value) = values.next() {
        // A gateway may be writing the last line of its log just now.
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"usage-"))
            && value.as_ref().is_err_and(serde_json::Error::is_eof)
        {
            break;
        }
        let value = value.map_err(|error| invalid(path, format!("not valid JSON: {error}")))?;
        let mut read = values.byte_offset() - value.as_str().len();
        for item in if value.is_array() { value.items() } else { vec![value] } {
            let start = read + text[read..].find(item.as_str()).unwrap_or(0);
            line += text[std::mem::replace(&mut counted, start)..start].matches('\n').count();
            read = start + item.as_str().len();
            if !item.is_object() {
                return Err(invalid(path, format!("line {line}: expected a JSON object")));
            }
            objects.push((line, item.open()));
        }
    }
    Ok(objects)
}

fn suite(folder: &Path, path: &Path, objects: &[(usize, Object)]) -> Result<Suite> {
    let catalog = Catalog::load(file_in(folder, TOOLS))?;
    let read = |(number, (line, object)): (usize, &(usize, Object))| {
        case(object, number + 1, &catalog).map_err(|cause| invalid(path, format!("line {line}: {cause}")))
    };
    let cases: Vec<Case> = objects.iter().enumerate().map(read).collect::<Result<_>>()?;
    if cases.is_empty() {
        return Err(invalid(path, "it holds no case"));
    }
    Ok(Suite { name: name_of(folder), catalogs: vec![catalog], cases })
}

/// Conversations from beginning to end, all over the folder's tools.
fn whole_runs(folder: &Path, path: &Path) -> Result<Suite> {
    let mut recording = Recording::over(Catalog::load(file_in(folder, TOOLS))?);
    for (line, object) in objects(path)? {
        let at_line = |cause: String| invalid(path, format!("line {line}: {cause}"));
        let messages = in_order_of_calls(object.items("messages")).iter().map(message).collect::<Result<Vec<_>, _>>();
        let messages = messages.map_err(at_line)?;
        if messages.iter().all(|message| message.role != Role::User) {
            return Err(at_line("`messages` must be a list of Chat Completions messages, with a user's".to_owned()));
        }
        recording.add_turns(&format!("{}:{line}", name_of(path)), 0, &messages);
    }
    Some(recording.into_suite(name_of(folder)))
        .filter(|suite| !suite.is_empty())
        .ok_or_else(|| invalid(path, "it holds no conversation"))
}

fn case(object: &Object, number: usize, catalog: &Catalog) -> Result<Case, String> {
    let label = |key| {
        let text = object.get(key).map(|value| if value.is_string() { value.text().into() } else { value.to_string() });
        text.filter(|text| !text.trim().is_empty())
    };
    let messages: Vec<Message> = match object.get("messages") {
        Some(text) if text.is_string() => vec![Message::user(text.text())],
        Some(list) if !list.items().is_empty() => {
            in_order_of_calls(list.items()).iter().map(message).collect::<Result<_, _>>()?
        }
        _ => return Err("`messages` must be what the user says, or a list of Chat Completions messages".to_owned()),
    };
    if messages.last().is_some_and(|last| last.role == Role::Assistant) {
        return Err("`messages` must end before the answer, whose calls belong in `expected`".to_owned());
    }
    let is_said = |message: &Message| !message.text.trim().is_empty() || !message.attachments.is_empty();
    if !messages.iter().any(|message| message.role == Role::User && is_said(message)) {
        return Err("`messages` holds nothing that the user says".to_owned());
    }
    let names = match object.get("expected") {
        Some(name) if name.is_string() => vec![name.clone()],
        Some(list) if list.is_array() => list.items(),
        _ => return Err("`expected` must list the tools that are needed, or be [] if none is".to_owned()),
    };
    let known = |name: &Json| {
        catalog.get(name.text().trim()).map(|tool| tool.name.clone()).ok_or_else(|| {
            let near = nearest(&name.text(), catalog.tools().map(|tool| tool.name()));
            format!(
                "{TOOLS} has no tool {name}{}",
                near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default()
            )
        })
    };
    let id = label("id").unwrap_or_else(|| format!("case {number}"));
    let conversation = label("conversation").unwrap_or_else(|| format!("{number} {id}"));
    let expected = names.iter().map(known).collect::<Result<_, _>>()?;
    Ok(Case { id, conversation, catalog: 0, messages, expected, sequel: Vec::new() })
}

/// Results are paired with calls by their place, and parallel ones may be recorded as they finished.
fn in_order_of_calls(mut items: Vec<Json>) -> Vec<Json> {
    for exchange in items.chunk_by_mut(|_, next| next.open().has("tool_call_id")) {
        let calls = exchange[0].open().objects("tool_calls");
        exchange[1..].sort_by_cached_key(|result| {
            calls.iter().position(|call| call.get("id") == result.open().get("tool_call_id"))
        });
    }
    items
}

fn message(item: &Json) -> Result<Message, String> {
    const ROLES: [&str; 6] = ["user", "assistant", "tool", "system", "developer", "function"];
    let (fields, role) = (item.open(), item.open().text("role").trim().to_lowercase());
    if !ROLES.contains(&&*role) {
        return Err(format!("each message needs a `role`, one of {}", ROLES.join(", ")));
    }
    if role == "user" && !fields.has("content") {
        return Err("a user's message needs a `content`".to_owned());
    }
    Ok(FORMATS[0].read_item(&fields.with("role", role).into()))
}

fn recorded<'a>(path: &Path, files: impl IntoIterator<Item = Result<(&'a Path, Objects)>>) -> Result<Suite> {
    let mut recording = Recording::default();
    for file in files {
        let (file, objects) = file?;
        for (line, object) in objects {
            recording.add(&format!("{}:{line}", name_of(file)), &object);
        }
    }
    let suite = recording.into_suite(name_of(path));
    if suite.is_empty() {
        return Err(invalid(
            path,
            "it holds no request with tools and a user's message; a usage log needs --log-prompts",
        ));
    }
    Ok(suite)
}
