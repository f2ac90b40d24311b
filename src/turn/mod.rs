//! One model call with its hidden calls. The proxy, the supervisor and the desk all go through here.

mod agent;
mod budget;
mod case;
mod catalogs;
mod chooser;
mod exchange;
mod explain;
mod extension;
mod intake;
mod judge;
mod layout;
mod learner;
mod memory;
mod opening;
mod outlet;
mod pass;
mod plan;
mod refusal;
mod router;
mod run;
mod settings;
mod shadow;
mod telling;
mod textual;
mod unmanaged;
mod words;

use std::sync::Arc;

use http::StatusCode;

pub(crate) use agent::agents_for;
pub(crate) use budget::{Budget, Reservation};
use catalogs::Catalogs;
pub(crate) use chooser::Chooser;
use exchange::Meter;
pub(crate) use exchange::{Body, Inbound, Outbound};
pub(crate) use explain::Explanation;
use intake::Intake;
use learner::Learner;
pub(crate) use learner::StoredLesson;
use router::Router;
use run::Run;
pub(crate) use settings::{AgentChoice, DeskLayout, LateTools, Mode, Observer, Options, Settings};

use crate::assembly::Rewrite;
use crate::cost::Outlook;
use crate::error::Result;
use crate::json::Json;
use crate::ledger::Ledger;
use crate::select::globs;
use crate::store::Store;
use crate::upstream::{Fault, Upstream};
use crate::usage::Record;
use crate::wire::Endpoint;

pub(crate) struct Engine {
    pub settings: Arc<Settings>,
    pub upstream: Upstream,
    pub store: Arc<Store>,
    /// Plan mode, and then the user's plugins.
    rewrites: Vec<Arc<dyn Rewrite>>,
    catalogs: Catalogs,
    router: Router,
    ledger: Ledger,
    outlook: Outlook,
    shadowing: shadow::Backlog,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        globs(&settings.pins)?;
        let settings = Arc::new(settings);
        let (upstream, store) =
            (Upstream::new(settings.timeouts)?, Arc::new(Store::new(&settings.state, settings.state_bounds)?));
        let learner = settings
            .encoder
            .clone()
            .filter(|_| settings.learn)
            .map(|encoder| Arc::new(Learner::new(Arc::clone(&store), encoder)));
        let plan_mode = settings.registry.as_ref().map(|registry| registry.plan_mode()).unwrap_or_default();
        Ok(Arc::new(Self {
            rewrites: [Arc::new(plan_mode) as Arc<dyn Rewrite>]
                .into_iter()
                .chain(settings.rewrites.iter().cloned())
                .collect(),
            catalogs: Catalogs::new(Arc::clone(&settings)),
            router: Router::new(Arc::clone(&settings), upstream.clone(), learner),
            ledger: Ledger::new(Arc::clone(&store)),
            outlook: Outlook::default(),
            shadowing: shadow::Backlog::default(),
            settings,
            upstream,
            store,
        }))
    }

    /// Does now what would otherwise hold up the first request: loads the token tables, and opens the store.
    pub async fn warm_up(&self) {
        let _loaded = tokio::task::spawn_blocking(|| crate::text::tokens("")).await;
        self.store.attempt(self.store.entries(&[blake3::hash(b"")])).await;
    }

    /// Waits for the work that follows answers: shadow mode's, and learning.
    pub async fn settle(&self) {
        self.shadowing.settle().await;
        if let Some(learner) = &self.router.learner {
            learner.settle().await;
        }
    }

    /// Answers one request. Dropping the future, or the answer's stream, ends the call to the provider.
    pub async fn answer(self: &Arc<Self>, inbound: Inbound) -> Outbound {
        let (format, mut meter) = (inbound.format, Meter::new(&inbound, &self.settings));
        match inbound.options.mode.unwrap_or(self.settings.mode) {
            mode @ (Mode::Off | Mode::Shadow) if inbound.options.is_restricted() => {
                return meter.refuse(format, &intake::unenforceable(mode.name()));
            }
            Mode::Off => {
                meter.record.reason = Some("off".to_owned());
                return self.pass(&inbound, None, meter, None).await;
            }
            Mode::Shadow => return self.shadow(inbound, meter).await,
            Mode::Auto | Mode::PerTurn | Mode::Lossless => {}
        }
        let mut plan = match self.take_in(inbound, &mut meter.record).await {
            Ok(Intake::Planned(plan)) => plan,
            Ok(Intake::Passed(inbound, edited)) => return self.pass(&inbound, edited, meter, None).await,
            Err(fault) => return meter.refuse(format, &fault),
        };
        if plan.case.inbound.endpoint == Endpoint::CountTokens || plan.request.view.obstacle.is_some() {
            return self.pass_planned(&mut plan, meter).await;
        }
        let outbound = outlet::drive(meter, self.settings.keep_alive, |outlet| Run::new(*plan, outlet).finish()).await;
        let lost = || Fault::new(StatusCode::INTERNAL_SERVER_ERROR, "the turn ended without an answer");
        outbound.unwrap_or_else(|| Outbound::fault(format, &lost(), Record::default()))
    }

    /// The body of the first call that `inbound` would lead to, and its record. Nothing is sent or kept.
    pub async fn preview(self: &Arc<Self>, inbound: Inbound) -> Result<(Option<Json>, Record), Fault> {
        let mut record = Record::default();
        let body = match self.take_in(inbound, &mut record).await? {
            Intake::Passed(_, edited) => edited,
            Intake::Planned(mut plan) => {
                let body = plan.body()?;
                plan.report(&mut record);
                body
            }
        };
        Ok((body, record))
    }
}
