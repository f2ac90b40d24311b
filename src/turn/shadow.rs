//! Shadow mode: once the client has its answer, works out what `auto` would have sent and missed.

use std::sync::Arc;

use super::attempt::{Delivered, Intake, Planned, commit, take_in};
use super::engine::Engine;
use super::exchange::{Inbound, Outbound};
use super::meter::Meter;
use super::passthrough::{Reading, pass};
use super::record::layout;
use crate::untrimmed::Untrimmed;
use crate::wire::{Answer, Usage};

pub(super) async fn shadow(engine: &Arc<Engine>, inbound: Inbound, meter: Meter) -> Outbound {
    // A backlog must not use up the bytes that requests in flight may take.
    let copy = Inbound { reservation: None, ..inbound.clone() };
    let shared = Arc::clone(engine);
    let afterwards = move |reading: Reading| {
        let tenant = copy.tenant(shared.settings.tenant_header.as_ref());
        let ticket = shared.shadow_backlog.join(tenant, copy.body.len());
        tokio::spawn(async move {
            if let Some(ticket) = &ticket {
                ticket.wait_for_its_turn().await;
            }
            let Ok((mut meter, answer)) = reading.await else { return };
            match ticket {
                Some(_) => rehearse(&shared, &copy, meter, answer).await,
                None => meter.record.reason = Some(Untrimmed::Overloaded),
            }
        });
    };
    pass(engine, &inbound, None, meter, Some(Box::new(afterwards))).await
}

async fn rehearse(engine: &Arc<Engine>, inbound: &Inbound, mut meter: Meter, answer: Option<Answer>) {
    let Ok(Intake::Planned(mut planned)) = take_in(engine, inbound, &mut meter.record).await else { return };
    let record = &mut meter.record;
    let called = record.called.iter().filter_map(|name| planned.plan.request().tools().position(name));
    let mut missed: Vec<usize> = called.filter(|tool| !planned.plan.offer().is_shown(*tool)).collect();
    missed.sort_unstable();
    missed.dedup();
    planned.report(record);
    imagine_call(&mut planned, record.usage.last());
    if !missed.is_empty() {
        planned.plan.request().catalog().prepare_companions(missed.iter().copied()).await;
        planned.plan.grant(&missed);
        imagine_call(&mut planned, record.usage.last());
    }
    planned.report(record);
    record.missed = planned.plan.request().names(&missed).into_iter().map(str::to_owned).collect();
    record.reroutes = u32::from(!missed.is_empty());
    if planned.plan.offer().is_trimmed() {
        engine.outlook.count_trimmed(planned.planner.model_key, record.reroutes);
    }
    if let Some(answer) = answer {
        let stored_as = answer.continuation.as_deref();
        commit(
            &planned,
            Delivered { shown: &answer.blocks, stored_as, missed: &record.missed, ..Delivered::default() },
        )
        .await;
    }
}

/// Takes in the usage that the plan would have had, where the client's own request had `direct`.
fn imagine_call(planned: &mut Planned, direct: Option<&Usage>) {
    let Some(direct) = direct else { return };
    let tools = planned.plan.offer().tokens();
    let rest = layout(&planned.plan).rest;
    // In proportion: providers count otherwise than we do, and a difference would keep all of that.
    let input = (direct.input as f64 * (tools.after + rest) as f64 / (tools.before + rest) as f64) as u64;
    planned.observe(&Usage { input, ..*direct });
}
