//! What a query will cost, and the decisions behind it.

use std::{collections::BTreeSet, sync::Arc};

use super::{Context, Method, Network};
use crate::{
    base::{Error, Result, Var},
    evaluate::{FARTHEST_PACE, pace},
    query::{Answer, CheckedQuery, Key},
};

/// What a run takes.
#[derive(Clone, Debug, Default)]
pub struct Cost {
    /// The variables of the largest cluster, less one.
    pub width: usize,
    /// Multiply-adds.
    pub operations: f64,
    /// A bound on the memory that is held at once, on all threads.
    pub peak_bytes: u64,
    /// The part of `peak_bytes` that is not tables or results.
    pub scratch_bytes: u64,
    pub disk_bytes: u64,
    /// Predicted for an assumed machine. [`Plan::seconds`] follows this one.
    pub seconds: f64,
    /// The model variables that loops or branches fix, outermost first.
    pub conditioned: Vec<Var>,
    /// How often the evaluator is started, and in how many lanes at once.
    pub(crate) runs: usize,
    pub(crate) lanes: usize,
}

/// Whether so many `assumed` seconds take longer on this machine than a time `limit`.
pub(super) fn outlasts(assumed: f64, limit: f64) -> bool {
    // Most are so far from the limit that the pace need not be measured.
    FARTHEST_PACE * assumed > limit && pace() * assumed > limit
}

impl Cost {
    /// Of running these one after another.
    pub(super) fn of_all<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.width = whole.width.max(part.width);
            whole.operations += part.operations;
            whole.seconds += part.seconds;
            whole.runs = whole.runs.saturating_add(part.runs);
            whole.disk_bytes = whole.disk_bytes.max(part.disk_bytes);
            if part.peak_bytes > whole.peak_bytes {
                (whole.peak_bytes, whole.scratch_bytes) = (part.peak_bytes, part.scratch_bytes);
            }
        }
        whole
    }
}

/// How an engine will answer a query. It can be saved, and given to another engine.
#[derive(Clone, Debug)]
pub struct Plan {
    pub cost: Cost,
    pub(crate) key: Key,
    /// A digest of the model's variables and scopes.
    pub(crate) structure: u128,
    pub(crate) method: Method,
}

impl Plan {
    pub(super) fn new(key: &Key, network: &Network, cost: Cost, method: Method) -> Arc<Self> {
        Arc::new(Self {
            cost,
            key: key.clone(),
            structure: network.structure(),
            method,
        })
    }

    /// The predicted time on this machine.
    pub fn seconds(&self) -> f64 {
        self.cost.seconds * pace()
    }

    /// The strategy, with those of its parts in brackets: `groups(direct, reduced(direct))`.
    pub fn method(&self) -> String {
        let parts = BTreeSet::from_iter(self.parts().iter().map(|part| part.method()));
        match Vec::from_iter(parts).join(", ") {
            parts if parts.is_empty() => self.method.name().into(),
            parts => format!("{}({parts})", self.method.name()),
        }
    }

    /// Whether its time and operations are only estimates, as those of a search are.
    pub fn is_estimate(&self) -> bool {
        self.any(&|method| method.strategy().is_sampled())
    }

    /// The names of its strategies, and of the kinds of instruction in its programs. Tests use them
    /// to tell which paths they have reached.
    #[doc(hidden)]
    pub fn paths(&self) -> BTreeSet<&'static str> {
        let mut paths = BTreeSet::from_iter(self.parts().iter().flat_map(|part| part.paths()));
        let mut threads = self.cost.lanes;
        if let Method::Direct(direct) = &self.method
            && let Some(program) = &direct.program
        {
            paths.extend(program.kinds());
            threads = threads.max(program.threads);
        }
        paths.extend((threads > 1).then_some("threads"));
        paths.insert(self.method.name());
        paths
    }

    /// The plan that it falls back on, if it is a search. That is all that is worth storing of it.
    pub(crate) fn fallback(&self) -> Option<&Arc<Self>> {
        match &self.method {
            Method::Search(_) | Method::Branching(_) => self.parts().first(),
            _ => None,
        }
    }

    pub(crate) fn parts(&self) -> &[Arc<Self>] {
        self.method.strategy().parts()
    }

    /// Whether the test holds for its method, or for that of any plan inside it.
    pub(crate) fn any(&self, test: &dyn Fn(&Method) -> bool) -> bool {
        self.find(&|method| test(method).then_some(())).is_some()
    }

    /// The first thing that `pick` finds in its method, or in that of a plan inside it.
    pub(super) fn find<T>(&self, pick: &dyn Fn(&Method) -> Option<T>) -> Option<T> {
        pick(&self.method).or_else(|| self.parts().iter().find_map(|part| part.find(pick)))
    }

    /// Whether its decisions hold for this key, whatever the evidence values.
    pub(crate) fn serves(&self, key: &Key) -> bool {
        self.method.strategy().is_general() && self.key.has_structure_of(key)
    }

    /// Whether a query that it predicts to take `seconds` is refused without a try.
    pub(crate) fn is_too_slow(&self, seconds: f64, limit: f64) -> bool {
        seconds > limit && !self.is_too_uncertain()
    }

    /// Whether only trying can tell how long it takes.
    pub(super) fn is_too_uncertain(&self) -> bool {
        self.any(&|method| method.strategy().is_always_tried())
    }

    /// Whether it has all that it needs to run, and is predicted to end within `limit` seconds.
    pub(crate) fn can_run_in(&self, limit: f64) -> bool {
        (!outlasts(self.cost.seconds, limit) || self.is_too_uncertain()) && self.is_ready()
    }

    /// The same for so many seconds of the assumed machine, which no clock has a part in.
    pub(crate) fn can_run_in_assumed(&self, seconds: f64) -> bool {
        !self.is_too_slow(self.cost.seconds, seconds) && self.is_ready()
    }

    fn is_ready(&self) -> bool {
        !self.any(&|method| !method.strategy().is_ready())
    }

    /// Roughly the memory that the plan itself takes.
    pub(crate) fn bytes(&self) -> usize {
        let parts: usize = self.parts().iter().map(|part| part.bytes()).sum();
        size_of::<Self>() + self.key.bytes() + self.method.strategy().bytes() + parts
    }

    /// Refuses a plan that is too slow. Otherwise waits for its share of the budget, and runs it.
    pub(crate) fn answer(self: &Arc<Self>, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let limit = cx.options.time_limit;
        if !self.can_run_in(limit) {
            return Err(self.too_slow(self.seconds(), limit.min(self.seconds())));
        }
        let _lease = cx.budget.lease(self.cost.peak_bytes, cx.control)?;
        self.run(query, cx).map_err(|error| match error {
            // A part's plan would be of no use to the caller.
            Error::TooExpensive { cause, .. } => Error::TooExpensive {
                cause,
                plan: Some(self.clone()),
            },
            error => error,
        })
    }

    /// Runs a part of a plan that is being answered.
    pub(super) fn run(&self, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        self.method.strategy().run(self, query, cx)
    }
}
