//! Tries factorings of a query, for as long as its run would take longer than one more try.

use std::{ops::ControlFlow, sync::Arc};

use super::{Factored, Form};
use crate::{
    base::{Error, Result, Threshold, Var},
    factoring::{Draft, Rewriting, Shapes},
    optimise::{Effort, is_hopeless},
    program::timing::SECONDS_PER_OPERATION,
    query::{CheckedQuery, Key},
    runtime::Budget,
    strategy::{Context, Cost, Plan, Request, request::Tree},
};

/// Another factoring is tried while the best would run this many times as long as a try takes.
const WORTH_A_TRY: Threshold = Threshold::new(3.0, 1e-9);
/// A factoring for the evidence values serves no others, so it must be this many times faster.
const GAIN_OVER_REUSE: Threshold = Threshold::new(8.0, 1e-3);
/// With so many parents of noisy findings, a factoring that serves all values is not even tried.
const MANY_OBSERVED: Threshold = Threshold::new(1000.0, 1.0);
/// Tests make a later factoring win, though it seems worse.
const FAVOUR_FOR_LATER: Threshold = Threshold::new(1.0, 4.0);

/// A greedy tree's cost may be off by this factor. So the best few get a short search each, if they
/// would run for long: a share of that time, up to some seconds.
const GREEDY_NOISE: f64 = 32.0;
const FINALISTS: usize = 3;
const WORTH_A_FINAL: Threshold = Threshold::new(1.0, 1e-9);
const FINAL_SHARE: f64 = 0.002;
const FINAL_SECONDS: f64 = 0.1;

pub struct Choice {
    pub form: Arc<Form>,
    /// A first tree, with the query's cost on it and the seconds that planning takes at least. A
    /// form that a stored plan has chosen needs none.
    pub tree: Option<Tree>,
    pub cost: Cost,
    pub planning: f64,
}

impl Choice {
    pub fn seconds(&self) -> f64 {
        self.cost.seconds + self.planning
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shaping {
    Listed,
    Sweep,
    Trees,
}

/// What is tried on a draft, in order.
fn tries(draft: &Draft) -> (&'static [Rewriting], [Shaping; 3]) {
    use {Rewriting::*, Shaping::*};
    let rewritings: &[_] = if draft.has_gates() {
        &[Gentle, Distributing, Copying]
    } else {
        &[Gentle]
    };
    match draft.has_noise() || draft.has_counters() {
        true => (rewritings, [Sweep, Listed, Trees]),
        false => (rewritings, [Listed, Trees, Sweep]),
    }
}

/// A form, the order that it was made for, and whether it holds only for the evidence values.
type Candidate = (Form, Option<Vec<Var>>, bool);

pub struct Chooser<'a> {
    pub cx: Context<'a>,
    pub key: &'a Key,
    pub query: &'a CheckedQuery<'a>,
    pub draft: Draft<'a>,
    room: &'a Budget,
}

impl<'a> Chooser<'a> {
    /// `room` is the budget that says which families may be written out.
    pub fn new(
        cx: Context<'a>,
        query: &'a CheckedQuery<'a>,
        key: &'a Key,
        room: &'a Budget,
    ) -> Result<Self> {
        let draft = Draft::new(&cx.network.model, key, room, cx.control)?;
        Ok(Self {
            cx,
            key,
            query,
            draft,
            room,
        })
    }

    /// Shows `visit` the candidates with their numbers, from the `first` on, the most promising first.
    /// They do not depend on the options, so a stored plan finds its own among them. Those whose links
    /// do not fit are left out.
    fn for_each(
        &self,
        first: usize,
        mut visit: impl FnMut(usize, Candidate) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (cx, observed) = (self.cx, self.draft.observed_noise());
        let needs_values = observed >= MANY_OBSERVED.count() || self.draft.maximises_wide_noise();
        let effort = Effort {
            seconds: Some(0.0),
            seconds_per_operation: SECONDS_PER_OPERATION,
            ..Effort::default()
        };
        let (mut numbers, mut has_any, mut least_needed) = (0.., false, None::<u64>);
        let general = (!needs_values).then_some(false);
        for uses_values in general
            .into_iter()
            .chain((needs_values || observed > 0).then_some(true))
        {
            let mut draft = self.draft.clone();
            if uses_values {
                cx.memo.inspect(|memo| memo.note_values());
                draft.apply(&self.query.findings);
                draft.bundle(cx.control)?;
            }
            draft.write_out_noise(cx.control)?;
            if !draft.serves_the_task() {
                continue;
            }
            let (rewritings, shapings) = tries(&draft);
            for &rewriting in rewritings {
                let mut draft = draft.clone();
                if draft.has_gates() {
                    draft.rewrite(rewriting, cx.control)?;
                }
                let is_fit = |shaping: &&Shaping| match shaping {
                    Shaping::Listed => true,
                    Shaping::Sweep => draft.has_choices() && rewriting == Rewriting::Gentle,
                    Shaping::Trees => draft.has_choices(),
                };
                let numbered = shapings.iter().filter(is_fit).zip(&mut numbers);
                for (shaping, number) in numbered.filter(|own| own.1 >= first) {
                    let shapes = match shaping {
                        Shaping::Listed => Shapes::listed(&draft),
                        Shaping::Sweep => Shapes::sweep(&draft, &effort, cx.control)?,
                        Shaping::Trees => Shapes::trees(&draft, &effort, cx.workers, cx.control)?,
                    };
                    let (form, order) = match Form::of(draft.clone(), &shapes, self.key, cx) {
                        Err(Error::Budget { needed, .. }) => {
                            least_needed = Some(needed.min(least_needed.unwrap_or(needed)));
                            continue;
                        }
                        made => made?,
                    };
                    has_any = true;
                    if visit(number, (form, order, uses_values && !needs_values))?.is_break() {
                        return Ok(());
                    }
                }
            }
        }
        match (has_any, least_needed) {
            (false, Some(needed)) => Err(Error::Budget {
                given: cx.budget.bytes(),
                needed,
            }),
            _ => Ok(()),
        }
    }

    /// On a greedy tree, or on one that follows `order`.
    fn judge(&self, form: Form, order: Option<&[Var]>) -> Result<Choice> {
        self.on_a_tree(form.into(), |request| {
            let mut effort = request.effort(Some(0.0));
            effort.order = effort.order.or(order);
            match request.search(&effort) {
                // That order takes no notice of the tables, and may be too wide even to list.
                Err(Error::Argument(_)) if order.is_some() => {
                    request.search(&request.effort(Some(0.0)))
                }
                tree => tree,
            }
        })
    }

    /// On the tree that a short search makes of the first one.
    fn judge_again(&self, choice: Choice, seconds: f64) -> Result<Choice> {
        self.on_a_tree(choice.form, |request| {
            choice
                .tree
                .into_iter()
                .for_each(|tree| request.start_from(tree));
            request.search(&Effort {
                most_seconds: Some(seconds),
                ..request.effort(None)
            })
        })
    }

    fn on_a_tree(
        &self,
        form: Arc<Form>,
        find: impl FnOnce(&mut Request) -> Result<Tree>,
    ) -> Result<Choice> {
        let cx = Context {
            network: &form.network,
            ..self.cx
        };
        let mut request = Request::new(cx, &form.key, None, None)?;
        let tree = find(&mut request)?;
        let (cost, planning) = (request.cost_on(&tree), request.planning_seconds());
        drop(request);
        Ok(Choice {
            form,
            tree: Some(tree),
            cost,
            planning,
        })
    }

    /// `None` if no single factoring serves the query.
    pub fn best(&self) -> Result<Option<Choice>> {
        let options = self.cx.options;
        if options.order.is_some() {
            return Form::plain_in(self.key, self.room, self.cx)?
                .map(|form| self.judge(form, None))
                .transpose();
        }
        // Best first, each with the factor that its seconds count by.
        let (mut leaders, mut favour) = (Vec::<(Choice, f64)>::new(), 1.0);
        let seconds = |leader: &(Choice, f64)| leader.0.cost.seconds * leader.1;
        // Two forms with large links may hold twice the plan's peak. So the best such one is only
        // noted, with its number and its seconds both ways, and is made again if it wins.
        let (mut large, mut winner) = (None::<(usize, [f64; 2])>, None);
        self.for_each(0, |number, (form, order, loses_reuse)| {
            let found = self.judge(form, order.as_deref())?;
            let reuse = if loses_reuse {
                GAIN_OVER_REUSE.get()
            } else {
                1.0
            };
            let (links, factor) = (found.form.link_bytes, reuse / favour);
            let a_try = found.planning;
            favour *= FAVOUR_FOR_LATER.get();
            let both = |choice: &Choice, factor| [factor, 1.0].map(|by| by * choice.cost.seconds);
            let own = both(&found, factor);
            let mut in_hand = None;
            if links == 0 {
                leaders.push((found, factor));
                leaders.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
                leaders.truncate(FINALISTS);
            } else if large.is_none_or(|best| own < best.1) {
                (large, in_hand) = (Some((number, own)), Some(found));
            }
            let small = leaders.first().map(|leader| both(&leader.0, leader.1));
            large = large.filter(|best| small.is_none_or(|small| best.1 < small));
            let [_, run] = large.map(|best| best.1).or(small).unwrap_or(own);
            if run > WORTH_A_TRY.get() * a_try {
                return Ok(ControlFlow::Continue(()));
            }
            winner = in_hand;
            Ok(ControlFlow::Break(()))
        })?;
        if let Some((number, _)) = large {
            if winner.is_none() {
                self.for_each(number, |_, (form, order, _)| {
                    winner = Some(self.judge(form, order.as_deref())?);
                    Ok(ControlFlow::Break(()))
                })?;
            }
            return Ok(winner);
        }
        let least = leaders.first().map_or(0.0, seconds);
        leaders.retain(|leader| seconds(leader) <= GREEDY_NOISE * least);
        // Clauses are left to the search that counts.
        let may_search = options.plan_time.is_none() && self.cx.network.model.is_bayesian();
        if may_search
            && leaders.len() > 1
            && least > WORTH_A_FINAL.get()
            && !is_hopeless(least, 1.0)
        {
            let each = FINAL_SECONDS.min(FINAL_SHARE * least.min(options.time_limit));
            let again = |(choice, factor)| Ok((self.judge_again(choice, each)?, factor));
            leaders = leaders.into_iter().map(again).collect::<Result<_>>()?;
            leaders.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
        }
        Ok(leaders.into_iter().next().map(|leader| leader.0))
    }

    /// The form that a stored plan is for.
    pub fn recall(&self, stored: &Plan) -> Result<Option<Choice>> {
        let (structure, mut found) = (Factored::part_of(stored).structure, None);
        let is_stored = |form: &Form| form.network.structure() == structure;
        let plain = || Form::plain_in(self.key, self.room, self.cx);
        if stored.structure != self.cx.network.structure() {
            // Its structure is that of the plain form: `Network::suits` has let it in.
            found = plain()?;
        } else if self.cx.options.order.is_some() {
            found = plain()?.filter(is_stored);
        } else if structure != stored.structure {
            self.for_each(0, |_, (form, ..)| {
                found = Some(form).filter(is_stored);
                Ok(match found {
                    Some(_) => ControlFlow::Break(()),
                    None => ControlFlow::Continue(()),
                })
            })?;
            if found.is_none() {
                found = plain()?.filter(is_stored);
            }
        }
        Ok(found.map(|form| Choice {
            form: form.into(),
            tree: None,
            cost: Cost::default(),
            planning: 0.0,
        }))
    }
}
