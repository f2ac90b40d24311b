//! Turns a server's entry into a command to run, or an address to call.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use http::{HeaderName, HeaderValue};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as HttpConfig;
use tokio::process::Command;

use super::server::McpServer;
use super::variables::Variables;

/// Tells a server's descendants which files' servers they descend from, so that no file starts itself.
pub(crate) const PARENTS: &str = "TOOLSIEVE_PARENTS";

pub(super) enum Launch {
    Child(Box<Program>),
    Http(Box<HttpConfig>),
}

pub(super) struct Program {
    /// As the entry has it.
    pub name: String,
    pub command: Command,
    /// What must not be repeated of its log.
    pub secrets: Vec<String>,
}

impl Launch {
    pub fn new(server: &McpServer) -> Result<Self, String> {
        if let Some(refusal) = &server.refusal {
            return Err(refusal.clone());
        }
        let variables = Variables::new(&server.place, &server.env_files)?;
        Ok(match &server.url {
            Some(url) => {
                let config = HttpConfig::with_uri(variables.expand(url)?).custom_headers(headers(server, &variables)?);
                Self::Http(Box::new(config))
            }
            None => Self::Child(Box::new(program(server, &variables)?)),
        })
    }
}

fn headers(server: &McpServer, variables: &Variables) -> Result<HashMap<HeaderName, HeaderValue>, String> {
    let written = server.headers.iter().map(|(name, value)| (name, variables.expand(value)));
    let read = server.header_variables.iter().filter_map(|(name, variable)| Some((name, Ok(variables.get(variable)?))));
    let header = |(name, value): (&String, Result<String, String>)| {
        let invalid = || format!("the header {name:?} holds a character that a header cannot");
        let mut value = HeaderValue::try_from(value?.trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(|_| invalid())?, value))
    };
    written.chain(read).map(header).collect()
}

fn program(server: &McpServer, variables: &Variables) -> Result<Program, String> {
    let parents = parents(server)?;
    let mut environment = variables.from_files.clone();
    for (name, value) in &server.environment {
        environment.insert(name.clone(), variables.expand(value)?);
    }
    let folder = server.folder.as_ref().map(|folder| variables.expand(folder)).transpose()?;
    let folder = folder.map(|folder| server.place.beside(&folder));
    if let Some(folder) = folder.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(format!("its `cwd`, {}, is no folder", folder.display()));
    }
    let name = variables.expand(&server.program)?;
    let path = environment.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path.into());
    let file = if name.starts_with("~/") { server.place.beside(&name) } else { PathBuf::from(&name) };
    let mut command = Command::new(locate(file, path.or_else(|| env::var_os("PATH")), folder.clone())?);
    // Our own settings hold the provider's key, which is none of a server's business.
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TOOLSIEVE_")) {
        command.env_remove(name);
    }
    for argument in &server.arguments {
        command.arg(variables.expand(argument)?);
    }
    command.envs(&environment).env(PARENTS, parents);
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    let inherited = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let secrets = environment.into_iter().chain(inherited).filter(is_secret).map(|(_, value)| value).collect();
    Ok(Program { name, command, secrets })
}

fn parents(server: &McpServer) -> Result<OsString, String> {
    let mut files: Vec<PathBuf> = env::var_os(PARENTS).iter().flat_map(env::split_paths).collect();
    if let Some(file) = server.place.file.as_ref().and_then(|file| file.canonicalize().ok()) {
        if files.contains(&file) {
            return Err("this toolsieve was itself started by a server of that file".to_owned());
        }
        files.push(file);
    }
    Ok(env::join_paths(files).unwrap_or_default())
}

/// Finds `npx.cmd` for `npx` on Windows too.
fn locate(file: PathBuf, path: Option<OsString>, folder: Option<PathBuf>) -> Result<PathBuf, String> {
    let folder = folder.or_else(|| env::current_dir().ok()).unwrap_or_default();
    let path = path.unwrap_or_else(|| "/usr/bin:/bin".into());
    which::which_in(&file, Some(&path), folder).map_err(|_| {
        let cause = match file.components().count() {
            1 => format!("it is not on the PATH, {}; give its whole path", path.display()),
            _ => "there is no such program".to_owned(),
        };
        format!("cannot run `{}`: {cause}", file.display())
    })
}

fn is_secret((name, value): &(String, String)) -> bool {
    let name = name.to_uppercase();
    value.len() >= 8 && ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL"].iter().any(|word| name.contains(word))
}
