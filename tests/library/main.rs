//! The library without a server: the simplifier and the router.

mod families;
mod model;
mod random_schema;
mod selector;
mod simplifier;
