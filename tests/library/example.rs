//! The example catalog, whose tools have little to do with each other.

use toolsieve::{Catalog, Tool};

pub fn catalog() -> Catalog {
    Catalog::load(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/tools.json")).unwrap()
}

pub fn tools() -> Vec<Tool> {
    catalog().tools().cloned().collect()
}
