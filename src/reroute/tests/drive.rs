//! Runs a relay over attempts that are already in memory. The fuzz targets use it too.

use crate::catalog::{Catalog, Tool};
use crate::json::Object;
use crate::reroute::{Gate, Relay};
use crate::wire::{Block, Ending, Format, Framing};

/// Lets calls to `shown` pass, and reads markers.
struct Trimmed(Catalog);

impl Gate for Trimmed {
    fn passes(&self, call: &str) -> bool {
        call == "shown"
    }

    fn marker_tools(&self) -> Option<&Catalog> {
        Some(&self.0)
    }

    fn quotes_marker(&self, word: &str) -> bool {
        word == "wrench"
    }

    fn holds_written_call(&self, name: &str) -> bool {
        name == "get_map"
    }

    fn holds_everything(&self) -> bool {
        false
    }
}

/// What the client gets of the attempts, each given as its chunks, and what their markers asked for.
/// `None` where an attempt is broken.
pub fn drive(format: &'static dyn Format, framing: Framing, attempts: &[&[&[u8]]]) -> Option<(Vec<u8>, Vec<String>)> {
    let gate = Trimmed(Catalog::new([Tool::new("shown", ""), Tool::new("get_map", "")]).ok()?);
    let (mut relay, mut shown, mut wishes) =
        (Relay::new(format, &Object::default(), framing, 1 << 20), Vec::new(), Vec::new());
    for (number, chunks) in attempts.iter().enumerate() {
        chunks.iter().try_for_each(|chunk| relay.push(chunk, &gate)).ok()?;
        let answer = relay.end_attempt(&gate)?;
        let sieved = relay.sieved(&answer.blocks, &gate);
        let blocks = |live: bool| -> Vec<Block> {
            let visible = sieved.visible.iter().enumerate();
            visible.filter(|(at, _)| sieved.live.contains(at) == live).filter_map(|(_, block)| block.clone()).collect()
        };
        shown.extend(blocks(true));
        if number + 1 < attempts.len() {
            relay.next_attempt();
        } else {
            shown.extend(blocks(false));
            relay.finish(&blocks(false), &Ending { last: &answer, shown: &shown, usage: None });
        }
        wishes.extend(sieved.wishes);
    }
    Some((relay.take()?.to_vec(), wishes))
}
