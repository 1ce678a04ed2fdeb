//! The search that goes on beside the planning, and the plans that come of it.

use std::{
    cell::{Cell, OnceCell, RefCell},
    sync::Arc,
};

use super::{Allowance, Grant, Pursuit, Search, brief, if_it_can_run, pursuit::FIRST_SECONDS};
use crate::{
    base::{Error, Result, Threshold},
    model::Factor,
    program::timing::SECONDS_PER_OPERATION,
    runtime::Stage,
    search::Brief,
    simplify,
    strategy::{
        Cost, Method, Plan, Request,
        race::{Companion, Milestone},
        top_k::greedy_seconds,
    },
};

/// Planning ends once the search deserves this many times its first seconds and the planning so far.
const TAKING_OVER: f64 = 4.0;
/// A model with this share of zeros is simplified first, which may leave it narrow.
const MANY_ZEROS: Threshold = Threshold::new(0.25, 2.0);
/// A search before that may take this many times as long as it spares: a new greedy order, and
/// simplifying itself where that has little promise.
const BEFORE_SIMPLIFYING: f64 = 2.0;
/// The share of the time limit that it may take where an estimate would have to search again.
const HURRIED_SHARE: f64 = 0.08;

pub struct Probe<'a> {
    request: &'a Request<'a>,
    brief: Brief,
    pursuit: RefCell<Option<Pursuit<'a>>>,
    /// The most that any milestone has granted.
    allowance: Cell<Allowance>,
    has_many_zeros: OnceCell<bool>,
    won: OnceCell<Arc<Plan>>,
}

impl<'a> Probe<'a> {
    /// `None` if no search serves the query, or is worth starting.
    pub fn new(request: &'a Request, to_beat: f64) -> Option<Self> {
        let (cx, key) = (request.cx, request.key);
        let brief = key.rows.is_none().then(|| brief(request))??;
        // Offers take no notice of the budget, so under one their plans may be far slower.
        let is_limited = cx.options.memory.is_some();
        let may_gain = is_limited || Allowance::may_gain(brief.bulk.seconds(), to_beat);
        may_gain.then(|| Self {
            request,
            brief,
            pursuit: RefCell::new(None),
            allowance: Cell::default(),
            has_many_zeros: OnceCell::new(),
            won: OnceCell::new(),
        })
    }

    fn least_bytes(&self) -> f64 {
        self.brief.least_bytes().ceil() + self.request.key.reserved as f64
    }

    fn fits(&self) -> bool {
        self.request.cx.budget.admits(self.least_bytes())
    }

    fn has_many_zeros(&self) -> bool {
        *self.has_many_zeros.get_or_init(|| {
            let factors = self.request.problem.model.factors();
            let tables = factors.iter().filter_map(Factor::table);
            let is_zero = |entry: &&f64| **entry == 0.0;
            let zeros = tables.clone().flatten().filter(is_zero).count();
            zeros as f64 >= MANY_ZEROS.get() * tables.map(<[f64]>::len).sum::<usize>() as f64
        })
    }

    /// Searches within an allowance. Returns the seconds of it that are left for a run.
    fn search(&self, allowance: Allowance) -> Result<f64> {
        let (request, mut longest) = (self.request, FIRST_SECONDS.get());
        if request.cx.is_hurried {
            longest = longest.min(HURRIED_SHARE * request.cx.options.time_limit);
        }
        if allowance.sure < self.brief.bulk.seconds() && self.pursuit.borrow().is_none() {
            return Ok(0.0);
        }
        // Only what simplifying has left comes without values, and that has no evidence.
        let findings = request.values().map_or(&[][..], |query| &query.findings);
        if self.brief.bulk.seconds() > longest {
            return Ok(allowance.sure);
        }
        let (grant, pursuit) = (self.grant(), &mut *self.pursuit.borrow_mut());
        let pursuit = pursuit.get_or_insert_with(|| Pursuit::new(request, grant, findings));
        if pursuit.spent() < longest && pursuit.left_of(allowance) > 0.0 {
            let _lease = request
                .cx
                .budget
                .lease(grant.first_bytes() as u64, request.cx.control)?;
            if let Some(answer) = pursuit.advance(allowance, longest, Stage::Planning)? {
                let proved = Search::Proved(answer.map(Arc::new));
                let bytes = grant.first_bytes();
                drop(self.won.set(self.plan(proved, pursuit.spent(), bytes)?));
            }
        }
        Ok(pursuit.left_of(allowance))
    }

    fn plan(&self, search: Search, seconds: f64, bytes: f64) -> Result<Arc<Plan>> {
        let request = self.request;
        let cost = Cost {
            width: request.greedy()?.measure.width,
            operations: seconds / SECONDS_PER_OPERATION,
            seconds,
            peak_bytes: bytes as u64 + request.key.reserved,
            runs: 1,
            lanes: request.cx.workers.threads(),
            ..Cost::default()
        };
        Ok(request.plan(cost, Method::Search(search)))
    }

    fn grant(&self) -> Grant {
        Grant::new(self.request, self.brief)
    }

    /// Leaves the search so far for the plan's run.
    fn handing_on(&self, plan: Arc<Plan>) -> Arc<Plan> {
        if let Some(pursuit) = self.pursuit.take() {
            pursuit.leave_for(&plan);
        }
        plan
    }

    fn open(&self, allowance: Allowance) -> Result<Arc<Plan>> {
        let outlook = self.pursuit.borrow().as_ref().map(Pursuit::outlook);
        let seconds = outlook.map_or(self.brief.bulk.seconds(), |outlook| outlook.seconds);
        let seconds = seconds
            .min(greedy_seconds(self.request)?)
            .min(f64::MAX.sqrt());
        let grant = self.grant();
        Ok(self.handing_on(self.plan(Search::Open(grant, allowance), seconds, grant.bytes)?))
    }
}

/// Whether a search may beat an offer of so many seconds for each row.
pub fn may_gain(request: &Request, to_beat: f64) -> bool {
    brief(request).is_some_and(|brief| Allowance::may_gain(brief.bulk.seconds(), to_beat))
}

/// What searching one row of a frame takes at least, if that beats its greedy tree.
pub fn cost_of_row(row: &Request) -> Result<Option<Cost>> {
    let run = row.greedy_seconds()?;
    let Some(probe) = Probe::new(row, run) else {
        return Ok(None);
    };
    let won = probe.at(Milestone::InASearch { spent: 0.0, run })?;
    // Other rows may be harder, so the lanes share a good part of the budget.
    let share = row.cx.budget.bytes() / 4 / row.cx.workers.threads() as u64;
    Ok(won.map(|plan| Cost {
        seconds: plan.cost.seconds.min(TAKING_OVER * FIRST_SECONDS.get()) + row.planning_seconds(),
        peak_bytes: plan
            .cost
            .peak_bytes
            .min(share)
            .max(probe.brief.least_bytes() as u64),
        ..plan.cost.clone()
    }))
}

impl Companion for Probe<'_> {
    fn at(&self, milestone: Milestone) -> Result<Option<Arc<Plan>>> {
        let (request, root, wanted) = (self.request, self.brief.bulk.seconds(), self.brief.wanted);
        let (spent, run) = match milestone {
            _ if !self.fits() => return Ok(None),
            Milestone::AtTheStart(run) if Allowance::may_gain(root, run) => (0.0, run),
            Milestone::InASearch { spent, run } => (spent, run),
            // Otherwise the plan is nearly made.
            _ => return Ok(self.won.get().cloned()),
        };
        let first = request.planning_seconds();
        let mut allowance = Allowance::in_planning(wanted as f64 * first, 1.0 + spent / first, run);
        // Simplifying comes next, and may rescue the query however wide it seems.
        if matches!(milestone, Milestone::AtTheStart(_)) && wanted == 1 && request.origin.is_none()
        {
            let most = match self.has_many_zeros() {
                true if allowance.sure < root => return Ok(None),
                true => self.brief.order_seconds,
                false => self.brief.order_seconds + 2.0 * simplify::seconds(request.problem.model),
            };
            allowance.sure = allowance.sure.min(BEFORE_SIMPLIFYING * most);
        }
        allowance = allowance.max(self.allowance.get());
        // Where zeros have simplified a query they rule it, and the root's bound is weak.
        if request.origin.is_none() || !self.has_many_zeros() {
            allowance = allowance.max(Allowance::first_look(root, run));
        }
        if self.won.get().is_none()
            && self.allowance.replace(allowance) != allowance
            && self.search(allowance)? > TAKING_OVER * (FIRST_SECONDS.get() + spent)
            && self.won.get().is_none()
        {
            drop(self.won.set(self.open(allowance)?));
        }
        Ok(self.won.get().cloned())
    }

    fn after(&self, outcome: Result<Arc<Plan>>) -> Result<Arc<Plan>> {
        let limit = self.request.cx.options.time_limit;
        let other = match outcome {
            Err(Error::Budget { given, needed }) if !self.fits() => {
                let needed = needed.min(self.least_bytes() as u64);
                return Err(Error::Budget { given, needed });
            }
            outcome if !self.fits() => return outcome,
            Ok(plan) if plan.any(&|method| matches!(method, Method::Search(_))) => return Ok(plan),
            outcome => if_it_can_run(outcome, limit)?,
        };
        let seconds = other
            .as_ref()
            .map_or(f64::INFINITY, |plan| plan.cost.seconds);
        let allowance = Allowance::before_a_run(seconds);
        let deserved = self.search(allowance)?;
        match (self.won.get(), other) {
            (Some(proved), _) => Ok(proved.clone()),
            (None, None) => self.open(allowance),
            (None, Some(other)) if deserved <= FIRST_SECONDS.get() => Ok(other),
            (None, Some(other)) => {
                let (grant, mut cost) = (self.grant(), other.cost.clone());
                let peak_bytes = grant.bytes as u64 + self.request.key.reserved;
                cost.peak_bytes = cost.peak_bytes.max(peak_bytes);
                cost.lanes = self.request.cx.workers.threads();
                let search = Method::Search(Search::Before(grant, other));
                Ok(self.handing_on(self.request.plan(cost, search)))
            }
        }
    }
}
