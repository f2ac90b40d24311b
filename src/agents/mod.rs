//! A supervisor that routes each message to the agents that own its tools, and runs them.
//!
//! ```no_run
//! use toolsieve::Provider;
//! use toolsieve::agents::{Conversation, Supervisor};
//! use toolsieve::registry::Registry;
//!
//! # async fn example() -> Result<(), toolsieve::Error> {
//! let provider = Provider::new("chat", "http://localhost:8080", "my-model")?;
//! let supervisor = Supervisor::builder(Registry::load("mcp.json")?, provider).build().await?;
//! let mut conversation = Conversation::new();
//! let reply = supervisor.ask(&mut conversation, "What time is it in Chengdu?").await?;
//! println!("{}", reply.text);
//! # Ok(())
//! # }
//! ```

mod agent_run;
mod builder;
mod clock;
mod conversation;
mod crew;
mod desk;
mod event;
mod merge;
mod options;
mod reply;
mod streamed;
mod supervisor;
mod toolbox;

pub use builder::SupervisorBuilder;
pub use conversation::Conversation;
pub(crate) use crew::Bounds;
pub use desk::{Desk, DeskState};
pub use event::Event;
pub use options::Options;
pub use reply::{Merge, Part, Reply};
pub use supervisor::Supervisor;
