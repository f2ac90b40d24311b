//! The registry, its MCP servers, and the prompt assembly that it contributes to.

mod desk;
mod files;
mod forbidden;
mod positions;
mod renderers;
mod servers;
