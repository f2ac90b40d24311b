//! Asks the user before a tool that is not read-only runs.

use std::collections::HashSet;
use std::io::{Write, stdin};

use tokio::sync::Mutex;

use crate::cli::terminal::stderr;
use crate::registry::Invocation;
use crate::text::escaped;

/// The tools that the user has allowed for the whole chat. Its lock also keeps two agents from asking at once.
#[derive(Default)]
pub(super) struct Approvals(Mutex<HashSet<String>>);

impl Approvals {
    /// Anything but a yes is a no, the end of the input too.
    pub async fn ask(&self, call: Invocation) -> bool {
        let mut allowed = self.0.lock().await;
        if allowed.contains(call.tool()) {
            return true;
        }
        // All the arguments, as the tool will get them: what is cut off could be what matters.
        let arguments = call.arguments::<serde_json::Value>().map(|value| value.to_string()).unwrap_or_default();
        let shown = escaped(&format!("{} {arguments}", call.tool()), "");
        if write!(stderr(), "Run {shown}? [y]es, [N]o, [a]lways this tool: ").is_err() {
            return false;
        }
        let line = tokio::task::spawn_blocking(|| stdin().lines().next()?.ok()).await.ok().flatten();
        match line.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => true,
            "a" | "always" => allowed.insert(call.tool().to_owned()),
            _ => false,
        }
    }
}
