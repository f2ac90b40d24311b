//! A TOML or JSON file as one kind of tree, in which every value knows its line.

use std::path::Path;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::mistakes::{Mistakes, Origin, hint};
use crate::json::{Json, Object};
use crate::schema::MAX_DEPTH;

pub(super) struct Node {
    /// Its key, or that of its list.
    pub key: String,
    pub origin: Origin,
    pub value: Value,
}

pub(super) enum Value {
    Text(String),
    /// A number, a flag or `null`.
    Plain(Json),
    List(Vec<Node>),
    /// In the order of the file.
    Table(Vec<Node>),
}

struct Source<'a> {
    file: Arc<Path>,
    text: &'a str,
    line_starts: Vec<usize>,
}

/// `None` where the syntax is wrong.
pub(super) fn parse(file: &Path, text: &str, mistakes: &mut Mistakes) -> Option<Node> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let source = Source { file: file.into(), text, line_starts };
    let is_json = text.trim_start().starts_with(['{', '/'])
        || file.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
    let parsed = if is_json { source.json() } else { source.toml() };
    parsed.inspect_err(|(origin, message)| mistakes.add(origin, message)).ok()
}

impl Source<'_> {
    fn at(&self, offset: usize) -> Origin {
        Origin(Some((Arc::clone(&self.file), self.line_starts.partition_point(|start| *start <= offset))))
    }

    fn json(&self) -> Result<Node, (Origin, String)> {
        // Editors allow comments and trailing commas. They become spaces, so every offset stays.
        let mut text = self.text.to_owned();
        json_strip_comments::strip(&mut text)
            .map_err(|_| (self.at(text.len()), "not valid JSON: a comment or a text is not closed".to_owned()))?;
        let whole = Json::parse(&*text).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            (Origin(Some((Arc::clone(&self.file), error.line()))), format!("not valid JSON: {cause}"))
        })?;
        if whole.depth() > MAX_DEPTH {
            return Err((self.at(0), format!("the file nests deeper than {MAX_DEPTH} levels")));
        }
        // Every value is a slice of `whole`, which lacks only the white space that opens the file.
        let start = whole.as_str().as_ptr().addr() - (text.len() - text.trim_ascii_start().len());
        Ok(self.json_node("the file", &whole, start))
    }

    fn json_node(&self, key: &str, json: &Json, start: usize) -> Node {
        let value = if json.is_object() {
            Value::Table(json.open().members().map(|(key, member)| self.json_node(&key, member, start)).collect())
        } else if json.is_array() {
            Value::List(json.items().iter().map(|item| self.json_node(key, item, start)).collect())
        } else if json.is_string() {
            Value::Text(json.text().into())
        } else {
            Value::Plain(json.clone())
        };
        Node { key: key.to_owned(), origin: self.at(json.as_str().as_ptr().addr().saturating_sub(start)), value }
    }

    fn toml(&self) -> Result<Node, (Origin, String)> {
        let table = DeTable::parse(self.text).map_err(|error| {
            (self.at(error.span().map_or(0, |span| span.start)), format!("not valid TOML: {}", error.message()))
        })?;
        Ok(self.toml_node("the file", 0, &DeValue::Table(table.into_inner())))
    }

    fn toml_node(&self, key: &str, offset: usize, value: &DeValue) -> Node {
        let number = |text: String| Json::parse(&*text).map_or(Value::Text(text), Value::Plain);
        let value = match value {
            DeValue::Table(table) => {
                let mut members: Vec<_> = table.iter().collect();
                members.sort_by_key(|(key, _)| key.span().start);
                let nodes =
                    members.iter().map(|(key, value)| self.toml_node(key.get_ref(), key.span().start, value.get_ref()));
                Value::Table(nodes.collect())
            }
            DeValue::Array(items) => {
                Value::List(items.iter().map(|item| self.toml_node(key, item.span().start, item.get_ref())).collect())
            }
            DeValue::String(text) => Value::Text(text.replace("\r\n", "\n")),
            DeValue::Integer(whole) => {
                number(i128::from_str_radix(whole.as_str(), whole.radix()).map_or(whole.to_string(), |n| n.to_string()))
            }
            DeValue::Float(float) => number(float.as_str().trim_start_matches('+').to_owned()),
            DeValue::Boolean(flag) => Value::Plain((*flag).into()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
        };
        Node { key: key.to_owned(), origin: self.at(offset), value }
    }
}

/// `readOnly`, `read-only` and `READ_ONLY` are one key.
pub(super) fn folded(key: &str) -> String {
    key.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Node {
    fn is_null(&self) -> bool {
        matches!(&self.value, Value::Plain(plain) if plain.is_null())
    }

    fn expected<T: Default>(&self, what: &str, mistakes: &mut Mistakes) -> T {
        mistakes.add(&self.origin, format!("`{}` must be {what}", self.key));
        T::default()
    }

    /// The members of a table, without those that are `null`.
    pub fn members(&self, mistakes: &mut Mistakes) -> Vec<&Node> {
        match &self.value {
            Value::Table(members) => members.iter().filter(|member| !member.is_null()).collect(),
            _ => self.expected("a table", mistakes),
        }
    }

    /// The members of a table; none for another value.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        let members = if let Value::Table(members) = &self.value { &members[..] } else { &[] };
        members.iter().filter(|member| !member.is_null())
    }

    /// What lies under these keys, if anything does.
    pub fn at(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self, |node, key| {
            let exact = node.children().find(|member| member.key == *key);
            let key = folded(key);
            exact.or_else(|| node.children().find(|member| !key.is_empty() && folded(&member.key) == key))
        })
    }

    /// A text, a number or a flag in lower case; empty for another value.
    pub fn word(&self) -> String {
        self.text(&mut Mistakes::default()).unwrap_or_default().to_lowercase()
    }

    /// The member for each of `keys`. Any other is a mistake, unless the table `is_open`.
    pub fn fields<const N: usize>(
        &self,
        keys: [&str; N],
        is_open: bool,
        mistakes: &mut Mistakes,
    ) -> [Option<&Node>; N] {
        let (mut fields, folded_keys) = ([None; N], keys.map(folded));
        for member in self.members(mistakes) {
            let Node { key, origin, .. } = member;
            match folded_keys.iter().position(|known| *known == folded(key)) {
                Some(at) if fields[at].is_some() => mistakes.add(origin, format!("`{key}` is set twice")),
                Some(at) => fields[at] = Some(member),
                None if is_open || key == "$schema" => {}
                None => mistakes.add(origin, format!("unknown key `{key}`{}", hint(key, &keys))),
            }
        }
        fields
    }

    /// A text as it was written. A number or a flag counts as one.
    pub fn verbatim(&self, mistakes: &mut Mistakes) -> Option<String> {
        match &self.value {
            Value::Text(text) => Some(text.clone()),
            Value::Plain(plain) => Some(plain.to_string()).filter(|_| !self.is_null()),
            _ => self.expected("a text", mistakes),
        }
    }

    /// A text without the white space around it; `None` if nothing else is there.
    pub fn text(&self, mistakes: &mut Mistakes) -> Option<String> {
        self.verbatim(mistakes).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> Vec<&Node> {
        match &self.value {
            Value::List(items) => items.iter().filter(|item| !item.is_null()).collect(),
            _ => vec![self],
        }
    }

    pub fn texts(&self, mistakes: &mut Mistakes) -> Vec<String> {
        self.items().iter().filter_map(|item| item.text(mistakes)).collect()
    }

    pub fn flag(&self, mistakes: &mut Mistakes) -> Option<bool> {
        self.text(mistakes)?.to_lowercase().parse().ok().or_else(|| self.expected("true or false", mistakes))
    }

    pub fn count(&self, mistakes: &mut Mistakes) -> Option<usize> {
        let count = self.text(mistakes)?.trim_end_matches(".0").parse().ok().filter(|count| *count > 0);
        count.or_else(|| self.expected("a whole number, 1 or more", mistakes))
    }

    pub fn json(&self) -> Json {
        match &self.value {
            Value::Text(text) => text.into(),
            Value::Plain(plain) => plain.clone(),
            Value::List(items) => items.iter().map(Self::json).collect(),
            Value::Table(members) => {
                members.iter().fold(Object::default(), |object, member| object.with(&member.key, member.json())).into()
            }
        }
    }
}

/// A relative path in a file starts from the file's folder.
pub(super) fn beside(file: &Path, path: &str) -> std::path::PathBuf {
    let at_home = path.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    at_home.unwrap_or_else(|| file.with_file_name("").join(path))
}
