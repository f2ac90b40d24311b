//! Settings of the form `MODEL_GLOB=VALUE`.

use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Error, ErrorKind, Result};

/// A value for the models that match a glob, in any letter case.
#[derive(Clone)]
pub(crate) struct ByModel<T> {
    models: GlobMatcher,
    pub value: T,
}

impl<T: FromStr<Err: Into<Box<dyn std::error::Error + Send + Sync>>>> ByModel<T> {
    pub fn new(models: &str, value: &str) -> Result<Self> {
        let (models, value) = (models.trim(), value.trim());
        if models.is_empty() || value.is_empty() {
            return Err(malformed());
        }
        let glob = GlobBuilder::new(models).case_insensitive(true).build();
        Ok(Self {
            models: glob.map_err(|error| Error::new(ErrorKind::Setting, error))?.compile_matcher(),
            value: value
                .parse()
                .map_err(|error| Error::caused(ErrorKind::Setting, format!("for `{models}`"), error))?,
        })
    }
}

impl<T> ByModel<T> {
    pub fn models(&self) -> &str {
        self.models.glob().glob()
    }

    pub fn is_for(&self, model: &str) -> bool {
        self.models.is_match(model)
    }
}

impl<T: FromStr<Err: Into<Box<dyn std::error::Error + Send + Sync>>>> FromStr for ByModel<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A URL alone may have a `=` in its query.
        let (models, value) =
            text.split_once('=').filter(|(models, _)| !models.contains("://")).ok_or_else(malformed)?;
        Self::new(models, value)
    }
}

fn malformed() -> Error {
    Error::new(ErrorKind::Setting, "expected a glob of models, then `=`, then what they get")
}
