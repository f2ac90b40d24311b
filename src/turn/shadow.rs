//! Shadow mode: once the client has its answer, works out what `auto` would have sent and missed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use blake3::Hash;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SetOnce};

use super::exchange::Meter;
use super::memory::Delivered;
use super::pass::Reading;
use super::plan::Plan;
use super::{Engine, Inbound, Intake, Outbound};
use crate::wire::{Answer, Usage};

/// A waiting request takes one place for each mebibyte begun. One that finds no room is only counted.
const PLACES: u32 = 256;

/// The requests that wait to be worked out. Each tenant's take turns, as one builds on the ledger's entry
/// for the one before.
pub(super) struct Backlog {
    places: Arc<Semaphore>,
    latest: Mutex<HashMap<Hash, Weak<SetOnce<()>>>>,
}

struct Ticket {
    ahead: Option<Arc<SetOnce<()>>>,
    over: Arc<SetOnce<()>>,
    _places: OwnedSemaphorePermit,
}

impl Default for Backlog {
    fn default() -> Self {
        Self { places: Arc::new(Semaphore::new(PLACES as usize)), latest: Mutex::default() }
    }
}

impl Backlog {
    fn join(&self, tenant: Hash, bytes: usize) -> Option<Ticket> {
        let _places = Arc::clone(&self.places).try_acquire_many_owned(1 + u32::try_from(bytes >> 20).ok()?).ok()?;
        let (over, mut latest) = (Arc::default(), self.latest.lock().unwrap_or_else(PoisonError::into_inner));
        latest.retain(|_, over| over.strong_count() > 0);
        let ahead = latest.insert(tenant, Arc::downgrade(&over)).and_then(|ahead| ahead.upgrade());
        Some(Ticket { ahead, over, _places })
    }

    pub async fn settle(&self) {
        let _idle = self.places.acquire_many(PLACES).await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _only_here = self.over.set(());
    }
}

impl Engine {
    pub(super) async fn shadow(self: &Arc<Self>, inbound: Inbound, meter: Meter) -> Outbound {
        // A backlog must not use up the bytes that requests in flight may take.
        let (engine, copy) = (Arc::clone(self), Inbound { reservation: None, ..inbound.clone() });
        let afterwards = move |reading: Reading| {
            let ticket = engine.shadowing.join(copy.tenant(&engine.settings), copy.body.len());
            tokio::spawn(async move {
                if let Some(ahead) = ticket.as_ref().and_then(|ticket| ticket.ahead.as_ref()) {
                    ahead.wait().await;
                }
                let Ok((mut meter, answer)) = reading.await else { return };
                match ticket {
                    Some(_) => engine.rehearse(copy, meter, answer).await,
                    None => meter.record.reason = Some("overloaded".to_owned()),
                }
            });
        };
        self.pass(&inbound, None, meter, Some(Box::new(afterwards))).await
    }

    async fn rehearse(self: Arc<Self>, inbound: Inbound, mut meter: Meter, answer: Option<Answer>) {
        let Ok(Intake::Planned(mut plan)) = self.take_in(inbound, &mut meter.record).await else { return };
        let record = &mut meter.record;
        let called = record.called.iter().filter_map(|name| plan.catalog().position(name));
        let mut missed: Vec<usize> = called.filter(|tool| !plan.is_shown(*tool)).collect();
        missed.sort_unstable();
        missed.dedup();
        plan.imagine_call(record.usage.last());
        if !missed.is_empty() {
            plan.admit(&missed, true);
            plan.imagine_call(record.usage.last());
        }
        plan.report(record);
        record.missed = plan.names(&missed).into_iter().map(str::to_owned).collect();
        record.reroutes = u32::from(!missed.is_empty());
        plan.teach(&record.called, &record.missed);
        if let Some(answer) = answer {
            let ids = answer.continuation.clone().map(|id| (id.clone(), id));
            plan.remember(Delivered { shown: &answer.blocks, truth: None, ids, visited: Vec::new() }).await;
        }
    }
}

impl Plan {
    /// Takes in the usage that this plan would have had, where the client's own request had `direct`.
    fn imagine_call(&mut self, direct: Option<&Usage>) {
        let Some(direct) = direct else { return };
        // In proportion: providers count otherwise than we do, and a difference would keep all of that.
        let (tokens, rest) = (self.tokens(), self.layout().rest);
        let input = (direct.input as f64 * (tokens.after + rest) as f64 / (tokens.before + rest) as f64) as u64;
        self.observe(&Usage { input, ..*direct });
    }
}
