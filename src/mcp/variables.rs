//! The variables that clients' files hold, and their env files.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::error::ErrorKind;
use crate::text::read_file;

/// Where a server was declared.
#[derive(Clone, Default)]
pub(crate) struct Place {
    /// Absolute; `None` for a server that was declared in code.
    pub file: Option<PathBuf>,
    /// The file is opencode's, which writes `{env:NAME}` and `{file:PATH}`.
    pub has_bare_braces: bool,
}

impl Place {
    fn folder(&self) -> PathBuf {
        self.file.as_deref().and_then(Path::parent).map(Path::to_owned).unwrap_or_default()
    }

    /// A relative path starts from the file's folder.
    pub(super) fn beside(&self, path: &str) -> PathBuf {
        at_home(path).unwrap_or_else(|| self.folder().join(path))
    }

    /// The project that the file is a part of. A user's own settings are part of none.
    fn project(&self) -> Option<PathBuf> {
        const EDITORS: [&str; 7] = [".vscode", ".cursor", ".zed", ".codex", ".gemini", ".roo", ".claude"];
        let folder = self.folder();
        let is_editors = folder.file_name().is_some_and(|name| EDITORS.iter().any(|editor| name == *editor));
        let project = if is_editors { folder.parent()?.to_owned() } else { folder };
        let is_users = dirs::home_dir().is_some_and(|home| project == home || project == home.join(".config/zed"))
            || dirs::config_dir().is_some_and(|settings| project.starts_with(settings));
        (self.file.is_some() && !is_users).then_some(project)
    }

    fn workspace(&self) -> PathBuf {
        self.project().or_else(|| std::env::current_dir().ok()).unwrap_or_default()
    }
}

fn at_home(path: &str) -> Option<PathBuf> {
    path.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)))
}

pub(super) struct Variables<'a> {
    place: &'a Place,
    /// They outrank our own environment.
    pub from_files: BTreeMap<String, String>,
}

impl<'a> Variables<'a> {
    pub fn new(place: &'a Place, env_files: &[String]) -> Result<Self, String> {
        let mut variables = Self { place, from_files: BTreeMap::new() };
        for file in env_files {
            let file = variables.expand(file)?;
            let path = at_home(&file).unwrap_or_else(|| place.project().unwrap_or_else(|| place.folder()).join(&file));
            variables.from_files.extend(read_env_file(&path)?);
        }
        Ok(variables)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.from_files.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    pub fn expand(&self, text: &str) -> Result<String, String> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"\$\{(?:(env|input|config|command|secrets?):)?([\w./-]+?)(?::-([^}]*))?\}|\{(env|file):([^}]+)\}",
            )
            .expect("a valid pattern")
        });
        let mut fault = None;
        let expanded = VARIABLE.replace_all(text, |found: &Captures| {
            self.value(found).unwrap_or_else(|cause| {
                fault.get_or_insert(cause);
                String::new()
            })
        });
        fault.map_or(Ok(expanded.into_owned()), Err)
    }

    fn value(&self, found: &Captures) -> Result<String, String> {
        let part = |at| found.get(at).map(|part| part.as_str());
        let (name, default) = (part(2).or(part(5)).unwrap_or_default(), part(3));
        let value = match (part(1), part(4)) {
            (_, Some(_)) if !self.place.has_bare_braces => return Ok(found[0].to_owned()),
            (_, Some("file")) => {
                let text = read_file(&self.place.beside(name), ErrorKind::Registry);
                return text.map(|text| text.trim().to_owned()).map_err(|error| error.to_string());
            }
            (Some("env"), _) | (_, Some(_)) => self.get(name),
            (Some(kind), _) => {
                return Err(format!(
                    "only an editor can fill in `${{{kind}:…}}`; use `${{NAME}}` and set that variable"
                ));
            }
            // A shell's own, such as `${1-none}`.
            (None, None) if name != "/" && name.contains(['.', '/', '-']) => return Ok(found[0].to_owned()),
            (None, None) => self.get(name).or_else(|| self.of_editors(name)),
        };
        let value = value.filter(|value| !value.is_empty() || default.is_none());
        value.or(default.map(str::to_owned)).ok_or_else(|| format!("the variable {name} is not set"))
    }

    fn of_editors(&self, name: &str) -> Option<String> {
        let path = match name {
            "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" | "ZED_WORKTREE_ROOT" => self.place.workspace(),
            "workspaceFolderBasename" => self.place.workspace().file_name()?.into(),
            "CLAUDE_PLUGIN_ROOT" => self.place.folder(),
            "userHome" => dirs::home_dir()?,
            "cwd" => std::env::current_dir().ok()?,
            "pathSeparator" | "/" => MAIN_SEPARATOR_STR.into(),
            _ => return None,
        };
        Some(path.display().to_string())
    }
}

/// An error never quotes a line, which would hold a secret.
fn read_env_file(path: &Path) -> Result<Vec<(String, String)>, String> {
    let text = read_file(path, ErrorKind::Registry).map_err(|error| error.to_string())?.replace("\r\n", "\n");
    let fault = |error| {
        let start = if let dotenvy::Error::LineParse(part, _) = &error { text.find(part.trim()) } else { None };
        let line = start.map(|start| format!(": line {}", text[..start].matches('\n').count() + 1));
        format!("{}{}: expected NAME=value, with quotes around spaces", path.display(), line.unwrap_or_default())
    };
    dotenvy::from_read_iter(text.as_bytes()).map(|pair| pair.map_err(fault)).collect()
}
