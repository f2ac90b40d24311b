//! Token counts, and a simulated prefix cache.

use std::collections::HashSet;

use super::Prompt;

/// Every answer is billed the same output, so that tests can tell a sum from a single figure.
pub const OUTPUT_TOKENS: u64 = 10;
const SHORTEST_CACHED: u64 = 1024;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub input: u64,
    /// The part of the input that was read from the cache; `None` where there is no cache.
    pub cached: Option<u64>,
}

#[derive(Default)]
pub struct Meter {
    prefixes: HashSet<blake3::Hash>,
}

impl Meter {
    pub fn measure(&mut self, prompt: &Prompt, caches: bool) -> Usage {
        let mut prefix = blake3::Hasher::new();
        prefix.update(prompt.model.as_bytes());
        let (mut input, mut cached) = (0, 0);
        for block in prompt.blocks() {
            let block = block.to_string();
            input += block.len().div_ceil(4) as u64;
            prefix.update(block.as_bytes());
            if caches && input >= SHORTEST_CACHED && !self.prefixes.insert(prefix.finalize()) {
                cached = input;
            }
        }
        Usage { input, cached: caches.then_some(cached) }
    }
}
