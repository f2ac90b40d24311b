//! The retry ladder, which caps all the hidden calls of one request together.

use crate::usage::Fallback;

const REROUTES: u32 = 2;
const REPAIRS: u32 = 1;

/// What an attempt holds, as far as the ladder cares.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Outcome {
    pub has_sound_call: bool,
    pub asks_for_tools: bool,
    pub has_faulty_call: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// The client gets the answer. Whatever else it asked is settled in the next request.
    Deliver,
    Reroute,
    Repair,
    /// Another call would be needed, and none is left.
    GiveUp,
}

/// The hidden calls that one request has used.
#[derive(Debug, Default)]
pub(super) struct Ladder {
    reroutes: u32,
    repairs: u32,
    fallback: Option<Fallback>,
}

impl Ladder {
    /// What follows an attempt with this outcome. A hidden call is counted at once.
    pub fn climb(&mut self, outcome: Outcome) -> Step {
        let (used, limit, step) = match outcome {
            Outcome { has_sound_call: true, .. } => return Step::Deliver,
            Outcome { asks_for_tools: true, .. } => (&mut self.reroutes, REROUTES, Step::Reroute),
            Outcome { has_faulty_call: true, .. } => (&mut self.repairs, REPAIRS, Step::Repair),
            Outcome { .. } => return Step::Deliver,
        };
        if *used == limit {
            return Step::GiveUp;
        }
        *used += 1;
        step
    }

    /// Takes the one fallback, and says whether it was still there.
    pub fn fall_back(&mut self, fallback: Fallback) -> bool {
        let is_open = self.fallback.is_none();
        self.fallback.get_or_insert(fallback);
        is_open
    }

    pub fn can_reroute(&self) -> bool {
        self.reroutes < REROUTES
    }

    pub fn reroutes(&self) -> u32 {
        self.reroutes
    }

    pub fn repairs(&self) -> u32 {
        self.repairs
    }

    pub fn fallback(&self) -> Option<Fallback> {
        self.fallback
    }
}
