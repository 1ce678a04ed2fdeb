//! The list of strategies, and the one rule that chooses among their offers.

use std::sync::Arc;

use super::{
    Offer, Plan, Request, Strategy,
    anytime::Hurry,
    plan::outlasts,
    race::{Companion, Milestone, Race},
};
use crate::base::{Error, Result, Threshold};

macro_rules! strategies {
    ($($name:literal => $file:ident::$strategy:ident,)*) => {
        /// A plan's strategy, with what that has decided.
        #[derive(Clone, Debug)]
        pub enum Method {
            $($strategy(super::$file::$strategy),)*
        }

        impl Method {
            pub fn name(&self) -> &'static str {
                match self { $(Self::$strategy(_) => $name,)* }
            }

            pub(super) fn strategy(&self) -> &dyn Strategy {
                match self { $(Self::$strategy(strategy) => strategy,)* }
            }
        }

        const STRATEGIES: &[(&str, MakeOffer, MakeCompanion)] =
            &[$(($name, <super::$file::$strategy>::offer, <super::$file::$strategy>::companion),)*];
    };
}

// They are asked in this order, and each is told the best offer so far. The first three make
// none: they come before a query has dense tables.
strategies! {
    "factored" => factored::Factored,
    "batches" => factored::Batches,
    "regions" => factored::Regions,
    "direct" => direct::Direct,
    "top_k" => top_k::TopK,
    "rows" => rows::RowByRow,
    "groups" => groups::Groups,
    "search" => search::Search,
    "reduced" => reduced::Reduced,
    "branching" => branching::Branching,
}

type MakeOffer = for<'a, 'b> fn(&'a Request<'b>, f64) -> Result<Option<Offer<'a>>>;
type MakeCompanion = for<'a, 'b> fn(&'a Request<'b>, f64) -> Option<Box<dyn Companion + 'a>>;

/// A general plan serves the next evidence values at no cost, while any other is made again for
/// each. So with evidence, the other kind must be this many times faster.
const GAIN_OVER_REUSE: Threshold = Threshold::new(8.0, 1e-3);

/// The plan of the best offer.
pub fn choose(request: &Request) -> Result<Arc<Plan>> {
    let stored = request.stored.map(|plan| &plan.method);
    let settled = stored.filter(|method| method.strategy().is_general());
    let mut bidding = Bidding {
        must_resume: request.cx.options.checkpoint.is_some(),
        is_reuse_at_stake: request.key.has_findings() && request.key.rows.is_none(),
        ..Bidding::default()
    };
    bidding.race.hurry = request.cx.is_hurried.then_some(Hurry(request));
    for (name, ask, accompany) in STRATEGIES {
        if settled.is_some_and(|method| method.name() != *name) {
            continue;
        }
        if let Some(offer) = ask(request, bidding.to_beat())? {
            bidding.consider(offer);
        }
        if let Some(companion) = accompany(request, bidding.to_beat()) {
            if let Some(plan) = companion.at(Milestone::AtTheStart(bidding.to_beat()))? {
                return Ok(plan);
            }
            bidding.race.companion = Some(companion);
        }
    }
    let outcome = bidding.close(request.cx.options.time_limit);
    match &bidding.race.companion {
        Some(companion) => companion.after(outcome),
        None => outcome,
    }
}

#[derive(Default)]
pub(super) struct Bidding<'a> {
    pub must_resume: bool,
    pub is_reuse_at_stake: bool,
    /// Each has beaten the one before it.
    pub leaders: Vec<Offer<'a>>,
    /// The offers that cannot name their run's time. They race the leader's planning.
    pub race: Race<'a>,
}

impl<'a> Bidding<'a> {
    fn to_beat(&self) -> f64 {
        let seconds = |offer: &Offer| Some(offer.run? + offer.planning);
        self.leaders
            .last()
            .and_then(seconds)
            .unwrap_or(f64::INFINITY)
    }

    pub fn consider(&mut self, offer: Offer<'a>) {
        let is_first = self.leaders.is_empty();
        if self.must_resume && !offer.can_resume && !is_first {
            return;
        }
        let Some(run) = offer.run else {
            return self.race.enter(offer);
        };
        let mut margin = offer.margin;
        if self.is_reuse_at_stake && !offer.is_general {
            margin = margin.max(GAIN_OVER_REUSE.get());
        }
        if is_first || margin * run + offer.planning < self.to_beat() {
            self.leaders.push(offer);
        }
    }

    /// Offers take no notice of the budget. So if the best one's plan would be refused, those that it
    /// has beaten get their turn, as far as they promise to end within `limit` seconds.
    pub fn close(&self, limit: f64) -> Result<Arc<Plan>> {
        let mut refused = None;
        for offer in self.leaders.iter().rev() {
            if refused.is_some() && offer.run.is_none_or(|run| outlasts(run, limit)) {
                break;
            }
            match (offer.plan)(&self.race).transpose() {
                Some(Ok(plan)) if plan.can_run_in(limit) => return Ok(plan),
                Some(outcome @ (Ok(_) | Err(Error::Budget { .. }))) => {
                    refused = refused.or(Some(outcome))
                }
                Some(failure) => return failure,
                None => {}
            }
        }
        refused.unwrap_or_else(|| Err(Error::unsuited_plan("its strategy cannot answer it")))
    }
}
