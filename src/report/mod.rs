//! What the usage log says was saved, how one request went, and what a file of tools costs.
//!
//! Figures are gathered into values that serialise as the JSON output. `wording` puts them into words
//! and tables once, for the terminal and for the page.

mod audit;
mod bill;
mod html;
mod input;
mod keyword;
mod mcp;
mod sheet;
mod story;
mod summary;
mod timeline;
mod tools;
mod totals;
mod verified;
mod verified_wording;
mod wording;

pub(crate) use audit::{Audit, Subject};
pub(crate) use story::Story;
pub(crate) use summary::Report;
pub(crate) use totals::Savings;

/// The version of the JSON that `report`, `explain` and `audit` print.
const VERSION: u32 = 1;

/// `part` in percent of `whole`, to one decimal.
fn percent(part: f64, whole: f64) -> f64 {
    // Adding zero turns -0 into 0.
    if whole > 0.0 { (1000.0 * part / whole).round() / 10.0 + 0.0 } else { 0.0 }
}
