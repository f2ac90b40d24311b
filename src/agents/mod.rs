//! Sub-agents and their supervisor.
