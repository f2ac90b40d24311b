//! Agents and their supervisor: as a library call, as `toolsieve chat`, and through the proxy.

pub mod bench;
mod chat;
mod long_work;
mod proxied;
mod strain;
mod supervisor;
mod text_tools;
mod travel;
