//! Sends a request its way: to the driver, to shadow mode, or straight to the provider.

use std::sync::Arc;

use super::attempt::{Intake, drive, take_in};
use super::engine::Engine;
use super::exchange::{Inbound, Outbound};
use super::meter::Meter;
use super::passthrough::{pass, pass_planned};
use super::shadow::shadow;
use crate::fault::Fault;
use crate::json::Json;
use crate::mode::Mode;
use crate::untrimmed::Untrimmed;
use crate::usage::Record;
use crate::wire::Endpoint;

/// Answers one request. Dropping the future, or the answer's stream, ends the call to the provider.
pub(crate) async fn answer(engine: &Arc<Engine>, inbound: Inbound) -> Outbound {
    let format = inbound.format;
    let mut meter = Meter::new(&inbound, &engine.settings);
    match meter.record.mode {
        mode @ (Mode::Off | Mode::Shadow) if inbound.options.is_restricted() => {
            return meter.refuse(format, &Fault::Unenforceable(mode.to_string()));
        }
        Mode::Off => {
            meter.record.reason = Some(Untrimmed::Off);
            return pass(engine, &inbound, None, meter, None).await;
        }
        Mode::Shadow => return shadow(engine, inbound, meter).await,
        Mode::Auto | Mode::PerTurn | Mode::Lossless => {}
    }
    match take_in(engine, &inbound, &mut meter.record).await {
        Err(fault) => meter.refuse(format, &fault),
        Ok(Intake::Passed(edited)) => pass(engine, &inbound, edited, meter, None).await,
        Ok(Intake::Planned(planned)) => {
            let can_ask_again =
                inbound.endpoint == Endpoint::Generate && planned.plan.request().view().obstacle.is_none();
            if can_ask_again { drive(*planned, meter).await } else { pass_planned(*planned, meter).await }
        }
    }
}

/// The body of the first call that `inbound` would lead to, and its record. Nothing is sent or kept.
pub(crate) async fn preview(engine: &Arc<Engine>, inbound: Inbound) -> Result<(Option<Json>, Record), Fault> {
    let mut record = Record::default();
    let body = match take_in(engine, &inbound, &mut record).await? {
        Intake::Passed(edited) => edited,
        Intake::Planned(mut planned) => {
            let body = planned.plan.body()?;
            planned.report(&mut record);
            body
        }
    };
    Ok((body, record))
}
