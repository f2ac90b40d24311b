//! One level of a JSON object, with its members in their original order.

use bytestring::ByteString;
use serde::de::IgnoredAny;

use super::Json;

/// Builds an [`Object`] from keys and anything that converts to [`Json`].
macro_rules! object {
    ($($key:tt : $value:expr),* $(,)?) => {
        $crate::json::Object::default()$(.with($key, $value))*
    };
}
pub(crate) use object;

/// Getters treat `null` as absent, as every provider does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object(Vec<(Json, Json)>);

impl Object {
    /// `None` unless `text` is one valid object.
    pub fn parse(text: ByteString) -> Option<Self> {
        Self::parse_knowing(text, |_, _| None)
    }

    /// As [`Self::parse`], but `known(key, rest)` may give the value that opens `rest`, which is then
    /// not scanned.
    pub fn parse_knowing(text: ByteString, mut known: impl FnMut(&Json, &str) -> Option<Json>) -> Option<Self> {
        let mut members = Vec::new();
        let mut rest = text.trim_ascii().strip_prefix('{')?.trim_ascii_start();
        while rest != "}" {
            if !members.is_empty() {
                rest = rest.strip_prefix(',')?.trim_ascii_start();
            }
            let (key, after) = rest.split_at_checked(value_length(rest)?)?;
            let key = Some(Json(text.slice_ref(key))).filter(Json::is_string)?;
            rest = after.trim_ascii_start().strip_prefix(':')?.trim_ascii_start();
            let value = known(&key, rest).or_else(|| Some(Json(text.slice_ref(rest.get(..value_length(rest)?)?))))?;
            rest = rest.get(value.0.len()..)?.trim_ascii_start();
            members.push((key, value));
        }
        Some(Self(members))
    }

    /// The value as written, `null` included. Of repeated keys the last counts.
    pub fn raw(&self, key: &str) -> Option<&Json> {
        self.0.iter().rev().find(|(name, _)| spells(name, key)).map(|(_, value)| value)
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.raw(key).filter(|value| !value.is_null())
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is(&self, key: &str, text: &str) -> bool {
        self.get(key).is_some_and(|value| spells(value, text))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.as_str().parse().ok()
    }

    pub fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?.as_str().parse().ok()
    }

    pub fn text(&self, key: &str) -> ByteString {
        self.get(key).map(Json::text).unwrap_or_default()
    }

    pub fn open(&self, key: &str) -> Object {
        self.get(key).map(Json::open).unwrap_or_default()
    }

    pub fn items(&self, key: &str) -> Vec<Json> {
        self.get(key).map(Json::items).unwrap_or_default()
    }

    /// The items of an array member, each opened.
    pub fn objects(&self, key: &str) -> Vec<Object> {
        self.items(key).iter().map(Json::open).collect()
    }

    pub fn members(&self) -> impl Iterator<Item = (ByteString, &Json)> {
        self.0.iter().map(|(key, value)| (key.text(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its text in pieces, none of them copied.
    pub fn pieces(&self) -> impl Iterator<Item = &str> + Clone {
        let members = self.0.iter().enumerate();
        let members =
            members.flat_map(|(at, (key, value))| [if at > 0 { "," } else { "" }, key.as_str(), ":", value.as_str()]);
        ["{"].into_iter().chain(members).chain(["}"])
    }

    /// Replaces the member where it stands, or adds it last.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        match self.0.iter_mut().rev().find(|(name, _)| spells(name, key)) {
            Some((_, slot)) => *slot = value.into(),
            None => self.0.push((key.into(), value.into())),
        }
    }

    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let value = self.get(key).cloned();
        self.0.retain(|(name, _)| !spells(name, key));
        value
    }

    pub fn without(mut self, key: &str) -> Self {
        self.remove(key);
        self
    }

    /// Replaces each value by what `edit` returns, and drops the member on `None`.
    pub fn rewrite(&mut self, mut edit: impl FnMut(&str, &Json) -> Option<Json>) {
        self.0.retain_mut(|(key, value)| edit(&key.text(), value).map(|new| *value = new).is_some());
    }
}

impl Json {
    /// The members of an object; none for any other value.
    pub fn open(&self) -> Object {
        Object::parse(self.0.clone()).unwrap_or_default()
    }
}

fn spells(string: &Json, text: &str) -> bool {
    match string.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.len() > text.len() && inner.contains('\\') => string.text() == text,
        inner => inner == Some(text),
    }
}

fn value_length(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(values.byte_offset())
}

impl From<&Object> for Json {
    fn from(object: &Object) -> Self {
        let mut text = String::with_capacity(object.pieces().map(str::len).sum());
        text.extend(object.pieces());
        Self(text.into())
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        Self::from(&object)
    }
}
