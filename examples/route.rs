//! Picks the tools for a request, with no server and no async runtime.
//!
//! `cargo run --example route -- "Do I need an umbrella tomorrow?"`

use toolsieve::{Catalog, Selector};

fn main() -> Result<(), toolsieve::Error> {
    let request = std::env::args().nth(1).unwrap_or_else(|| "Do I need an umbrella tomorrow?".to_owned());
    let selector = Selector::new(Catalog::from_json(include_str!("tools.json"))?)?;
    for pick in selector.select(&request).picks() {
        println!("{:<24}{}", pick.tool().name(), pick.reason());
    }
    Ok(())
}
