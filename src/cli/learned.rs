//! The command `learned`.

use std::io::Write;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::runtime::block_on;
use super::terminal;
use crate::config::StateArgs;
use crate::routing::StoredLesson;
use crate::store::Store;

#[derive(Subcommand)]
pub(super) enum Learned {
    /// List each tenant's tools, how often they were called, and what came with them
    #[command(after_help = "Example:\n  toolsieve learned show --json")]
    Show {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        state: StateArgs,
    },
    /// Forget what was learned
    #[command(after_help = "Example:\n  toolsieve learned reset --tool send_mail")]
    Reset {
        /// Only for this tenant, as `show` names it
        #[arg(long, value_name = "ID")]
        tenant: Option<String>,
        /// Only about this tool
        #[arg(long, value_name = "NAME")]
        tool: Option<String>,
        #[command(flatten)]
        state: StateArgs,
    },
}

impl Learned {
    pub fn run(self) -> Result<()> {
        let said = block_on(async {
            match self {
                Self::Show { json, state } => show(&state.open()?, json).await,
                Self::Reset { tenant, tool, state } => reset(&state.open()?, tenant, tool).await,
            }
        })?;
        Ok(writeln!(terminal::stdout(), "{said}")?)
    }
}

async fn lessons(store: &Store, owner: &str) -> Result<Vec<StoredLesson>> {
    Ok(store.lessons(owner).await?.iter().filter_map(|text| StoredLesson::read(text)).collect())
}

async fn show(store: &Store, as_json: bool) -> Result<String> {
    let (mut rows, mut lines) = (Vec::new(), Vec::new());
    for owner in store.owners().await? {
        let (tenant, model) = owner.split_once('/').unwrap_or((&owner, ""));
        let mut lessons: Vec<_> = lessons(store, &owner).await?.into_iter().map(|stored| stored.lesson).collect();
        lessons.sort_by(|a, b| b.calls.cmp(&a.calls).then(a.tool.cmp(&b.tool)));
        lines.push(format!("tenant {tenant}, model {model}"));
        for lesson in lessons {
            let companions: Vec<&str> = lesson.companions.keys().map(String::as_str).collect();
            let with =
                if companions.is_empty() { String::new() } else { format!("  (with {})", companions.join(", ")) };
            lines.push(format!("{:>8}  {}", lesson.calls, format!("{}{with}", lesson.tool).escape_debug()));
            rows.push(json!({"tenant": tenant, "model": model, "tool": lesson.tool, "calls": lesson.calls, "companions": companions}));
        }
    }
    Ok(if as_json {
        format!("{:#}", json!(rows))
    } else if lines.is_empty() {
        "nothing is learned".to_owned()
    } else {
        lines.join("\n")
    })
}

async fn reset(store: &Store, tenant: Option<String>, tool: Option<String>) -> Result<String> {
    let mut count = 0;
    for owner in
        store.owners().await?.iter().filter(|owner| tenant.is_none() || owner.split('/').next() == tenant.as_deref())
    {
        match &tool {
            Some(tool) => {
                let mut changes = Vec::new();
                for mut stored in lessons(store, owner).await? {
                    if stored.lesson.tool == *tool {
                        count += 1;
                        changes.push((tool.clone(), None));
                    } else if stored.lesson.companions.remove(tool).is_some() {
                        changes.push((stored.lesson.tool.clone(), Some(serde_json::to_vec(&stored)?)));
                    }
                }
                store.put_lessons(owner, changes).await?;
            }
            None => {
                count += store.lessons(owner).await?.len();
                store.forget_lessons(owner).await?;
            }
        }
    }
    if count == 0 && (tenant.is_some() || tool.is_some()) {
        return Ok("forgot 0 lessons: give the tenant and the tool as `toolsieve learned show` lists them".to_owned());
    }
    Ok(format!("forgot {count} lessons; a running gateway follows within 15 seconds"))
}
