//! The library without a server: the simplifier and the router.

mod example;
mod families;
mod model;
mod random_schema;
mod requests;
mod selector;
mod simplifier;
mod standing;
