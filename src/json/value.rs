//! One JSON value as a slice of its document.

use std::fmt;

use bytes::Bytes;
use bytestring::ByteString;
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::scan;

/// One valid JSON value. Cloning shares the bytes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Json(pub(super) ByteString);

impl Json {
    pub const NULL: Self = Self::literal("null");

    /// The caller vouches that `text` is JSON.
    pub const fn literal(text: &'static str) -> Self {
        Self(ByteString::from_static(text))
    }

    pub fn parse(text: impl Into<ByteString>) -> serde_json::Result<Self> {
        let text = text.into();
        serde_json::from_str::<IgnoredAny>(&text)?;
        Ok(Self(text.slice_ref(text.trim_ascii())))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_bytes(self) -> Bytes {
        self.0.into_bytes()
    }

    /// A copy that does not keep the rest of its document alive.
    pub fn detached(&self) -> Self {
        Self(self.as_str().into())
    }

    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(&self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(&self) -> bool {
        self.0.starts_with('"')
    }

    /// The items of an array; none for any other value.
    pub fn items(&self) -> Vec<Json> {
        if !self.is_array() {
            return Vec::new();
        }
        let items: Vec<&RawValue> = serde_json::from_str(&self.0).unwrap_or_default();
        items.iter().map(|item| Self(self.0.slice_ref(item.get()))).collect()
    }

    /// The text of a string; empty for any other value. Lone surrogates become U+FFFD.
    pub fn text(&self) -> ByteString {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if !inner.contains('\\') => self.0.slice_ref(inner),
            Some(_) => unescape(&self.0).into(),
            None => ByteString::new(),
        }
    }

    /// This string followed by `more`, with its own bytes unchanged.
    pub fn extended(&self, more: &str) -> Self {
        let more = Self::from(more);
        match self.0.strip_suffix('"') {
            Some(open) => Self([open, &more.0[1..]].concat().into()),
            None => more,
        }
    }

    /// The same value without white space or needless `\u` escapes.
    pub fn compact(&self) -> Self {
        Self(scan::compact(&self.0).into())
    }

    pub fn depth(&self) -> usize {
        scan::depth(&self.0)
    }
}

fn unescape(quoted: &str) -> String {
    struct Lossy;
    impl de::Visitor<'_> for Lossy {
        type Value = String;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }
        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }
    // Read as bytes, serde_json lets lone surrogates through.
    serde_json::Deserializer::from_str(quoted).deserialize_bytes(Lossy).unwrap_or_default()
}

macro_rules! from_serialized {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Json {
            fn from(value: $kind) -> Self {
                serde_json::to_string(&value).map_or(Self::NULL, |text| Self(text.into()))
            }
        }
    )*};
}
from_serialized!(&str, String, &String, bool, u64, usize, &serde_json::Value);

impl From<ByteString> for Json {
    fn from(text: ByteString) -> Self {
        Self::from(&*text)
    }
}

impl From<&Json> for Json {
    fn from(value: &Json) -> Self {
        value.clone()
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let items: Vec<Json> = items.into_iter().map(Into::into).collect();
        let mut text = String::with_capacity(2 + items.iter().map(|item| item.0.len() + 1).sum::<usize>());
        text.push('[');
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                text.push(',');
            }
            text.push_str(&item.0);
        }
        text.push(']');
        Self(text.into())
    }
}

impl<T: Into<Json>> From<Vec<T>> for Json {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Json>, const N: usize> From<[T; N]> for Json {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Self(raw.get().into()))
    }
}
