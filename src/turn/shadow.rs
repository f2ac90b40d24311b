//! Shadow mode: once the client has its answer, works out what `auto` would have sent and missed.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::exchange::Meter;
use super::memory::Delivered;
use super::{Engine, Inbound, Intake, Outbound};
use crate::wire::{Answer, Usage};

impl Engine {
    pub(super) async fn shadow(self: &Arc<Self>, inbound: Inbound, meter: Meter) -> Outbound {
        let (engine, copy, runtime) = (Arc::clone(self), inbound.clone(), tokio::runtime::Handle::current());
        let afterwards = move |mut meter: Meter, answer| match Arc::clone(&engine.shadowing).try_acquire_owned() {
            Ok(place) => drop(runtime.spawn(engine.rehearse(copy, meter, answer, place))),
            Err(_) => meter.record.reason = Some("overloaded".to_owned()),
        };
        self.pass(&inbound, None, meter, Some(Box::new(afterwards))).await
    }

    async fn rehearse(
        self: Arc<Self>,
        inbound: Inbound,
        mut meter: Meter,
        answer: Option<Answer>,
        _place: OwnedSemaphorePermit,
    ) {
        let Ok(Intake::Planned(mut plan)) = self.take_in(inbound, &mut meter.record).await else { return };
        let record = &mut meter.record;
        let called = record.called.iter().filter_map(|name| plan.catalog().position(name));
        let mut missed: Vec<usize> = called.filter(|tool| !plan.is_shown(*tool)).collect();
        missed.sort_unstable();
        missed.dedup();
        if let Some(usage) = record.usage.last() {
            let tokens = plan.tokens();
            let input = usage.input.saturating_sub(tokens.before.saturating_sub(tokens.after) as u64);
            plan.observe(&Usage { input, ..*usage });
        }
        plan.admit(&missed, true);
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
