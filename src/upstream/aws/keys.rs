//! The gateway's own AWS keys: from its variables, else from a profile or that profile's `credential_process`.
//!
//! No metadata service is asked. Roles and single sign-on come through the process.

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use aws_credential_types::Credentials;
use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::profile;
use crate::error::{Error, ErrorKind, Result};

/// Keys that do not say when they expire are read again this often.
const REREAD: Duration = Duration::from_secs(60);
const BEFORE_EXPIRY: Duration = Duration::from_secs(300);
/// A source that has nothing newer is left alone for so long.
const PAUSE: Duration = Duration::from_secs(10);
const PROCESS_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Keys(Mutex<Held>);

struct Held {
    credentials: Credentials,
    read_at: Instant,
}

impl Keys {
    pub async fn load() -> Result<Self> {
        Ok(Self(Mutex::new(Held { credentials: read().await?, read_at: Instant::now() })))
    }

    pub(super) async fn current(&self) -> Credentials {
        let mut held = self.0.lock().await;
        let is_due = match held.credentials.expiry() {
            Some(expiry) => expiry < SystemTime::now() + BEFORE_EXPIRY && held.read_at.elapsed() > PAUSE,
            None => held.read_at.elapsed() > REREAD,
        };
        if is_due {
            held.renew().await;
        }
        held.credentials.clone()
    }

    /// Other keys than those that the provider has `refused`, if there are any by now.
    pub(super) async fn other_than(&self, refused: &Credentials) -> Option<Credentials> {
        let mut held = self.0.lock().await;
        if held.credentials == *refused {
            held.renew().await;
        }
        Some(held.credentials.clone()).filter(|credentials| credentials != refused)
    }
}

impl Held {
    async fn renew(&mut self) {
        match read().await {
            Ok(credentials) => self.credentials = credentials,
            Err(error) => tracing::warn!("the AWS keys stay as they were: {error}"),
        }
        self.read_at = Instant::now();
    }
}

async fn read() -> Result<Credentials> {
    let variable = |name: &str| std::env::var(name.to_uppercase()).ok().filter(|value| !value.trim().is_empty());
    if let Some(credentials) = spelled_out(variable) {
        return Ok(credentials);
    }
    let name = variable("aws_profile").unwrap_or_else(|| "default".to_owned());
    let profile = profile::read(&name)?;
    let unusable = |cause: &str| Error::new(ErrorKind::Setting, format!("--aws-sign needs keys, and {cause}"));
    // Keys beside a role are not the role's, and would sign as someone else.
    if profile.contains_key("role_arn") {
        return Err(unusable(&format!("the profile `{name}` assumes a role; {THROUGH_THE_CLI}")));
    }
    match (spelled_out(|key| profile.get(key).cloned()), profile.get("credential_process")) {
        (Some(credentials), _) => Ok(credentials),
        (None, Some(command)) => from_process(command)
            .await
            .map_err(|cause| unusable(&format!("the credential_process of the profile `{name}` {cause}"))),
        (None, None) => Err(unusable(&format!(
            "neither AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY nor the profile `{name}` has any; for a role or \
             single sign-on, {THROUGH_THE_CLI}"
        ))),
    }
}

const THROUGH_THE_CLI: &str =
    "use a profile with `credential_process = aws configure export-credentials --profile OTHER --format process`";

fn spelled_out(setting: impl Fn(&str) -> Option<String>) -> Option<Credentials> {
    let setting = |name| setting(name).map(|value| value.trim().to_owned());
    let (id, secret) = (setting("aws_access_key_id")?, setting("aws_secret_access_key")?);
    Some(Credentials::new(id, secret, setting("aws_session_token"), None, "toolsieve"))
}

/// An error quotes nothing that the process has printed, as that may be a key.
async fn from_process(command: &str) -> Result<Credentials, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Printed {
        access_key_id: String,
        secret_access_key: String,
        session_token: Option<String>,
        expiration: Option<jiff::Timestamp>,
    }
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut process = Command::new(shell);
    process.args([flag, command]).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(PROCESS_TIMEOUT, process.output()).await.map_err(|_| "took too long")?;
    let output = output.map_err(|error| format!("cannot be run: {error}"))?;
    if !output.status.success() {
        return Err(format!("ended with {}", output.status));
    }
    let Printed { access_key_id, secret_access_key, session_token, expiration } =
        serde_json::from_slice(&output.stdout).map_err(|_| "printed no JSON with AccessKeyId and SecretAccessKey")?;
    let expiry = expiration.and_then(|time| SystemTime::try_from(time).ok());
    Ok(Credentials::new(access_key_id, secret_access_key, session_token, expiry, "toolsieve"))
}
