//! A profile of AWS's shared files, `credentials` and `config`.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::error::{ErrorKind, Result};
use crate::text::read_file;

pub(super) type Profile = HashMap<String, String>;

/// The settings of the profile `name`. Those of `credentials` outrank those of `config`.
pub(super) fn read(name: &str) -> Result<Profile> {
    let mut profile = Profile::new();
    for (variable, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let named = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = named.or_else(|| Some(dirs::home_dir()?.join(".aws").join(file)));
        if let Some(path) = path.filter(|path| path.is_file()) {
            profile.extend(section(&read_file(&path, ErrorKind::Setting)?, name));
        }
    }
    Ok(profile)
}

fn section(text: &str, name: &str) -> Profile {
    let (mut settings, mut is_inside) = (Profile::new(), false);
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = heading.trim().strip_prefix("profile ").unwrap_or(heading).trim() == name;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| is_inside) {
            settings.insert(key.trim().to_lowercase(), value.trim().to_owned());
        }
    }
    settings.retain(|_, value| !value.is_empty());
    settings
}
