//! Takes a step forward or back, with the plan that suits it.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    forest::Forest,
    given::{Given, Seen},
    message::{Message, Numbers, Shape},
    pass::Sources,
    plan::{Goal, Plan},
    template::{Outline, Template, starts},
};
use crate::{
    base::{Error, Result, Threshold, Var, duration, try_filled},
    evaluate::{Arithmetic, Entries, FARTHEST_PACE, pace},
    optimise::Effort,
    program::timing::SECONDS_PER_OPERATION,
    query::Options,
    runtime::{Budget, Control, Workers},
};

/// When the plans take more bytes than this, they are dropped.
const PLAN_BYTES: Threshold = Threshold::new(16e6, 1.0);

pub struct Stepper {
    pub template: Template,
    pub given: Given,
    pub budget: Budget,
    pub options: Options,
    /// That of the latest step.
    pub plan: Arc<Plan>,
    /// How many steps the first plan for a steady step is searched for.
    pub expected_steps: usize,
    goal: Goal,
    plans: FxHashMap<Arc<Shape>, FxHashMap<Vec<Seen>, Arc<Plan>>>,
    plan_bytes: usize,
    /// The few that were searched for longer than one step is worth.
    searched: Vec<Arc<Plan>>,
    arena: Numbers,
    ones: Vec<f64>,
}

/// Holds the work to the time limit.
pub fn call<T>(
    limit: f64,
    workers: &Workers,
    control: &Control,
    work: impl FnOnce(&mut Arithmetic) -> Result<T>,
) -> Result<T> {
    control.limit_to(limit);
    work(&mut Arithmetic::new(workers, control)).map_err(|error| match error {
        Error::Interrupted if control.is_late() => too_expensive(format!(
            "were still running at the time limit of {}",
            duration(limit)
        )),
        error => error,
    })
}

fn too_expensive(state: String) -> Error {
    let cause =
        format!("these steps {state}. Try a longer time_limit, fewer steps, or more evidence");
    Error::TooExpensive { cause, plan: None }
}

impl Stepper {
    /// It leaves out the variables that none of the `wanted` ones descends from.
    pub fn new(
        outline: &Outline,
        wanted: impl Iterator<Item = Var>,
        goal: Goal,
        options: &Options,
        control: &Control,
    ) -> Result<Self> {
        options.check(&outline.model)?;
        let budget = Budget::new(options.memory);
        let template = Template::new(outline, wanted, goal.op(), &budget, control)?;
        let most_states = template.cards.iter().fold(1, |most, &card| card.max(most));
        Ok(Self {
            given: Given::new(&template),
            ones: try_filled(most_states as usize, 1.0)?,
            template,
            budget,
            options: options.clone(),
            plan: Arc::default(),
            expected_steps: 1,
            goal,
            plans: FxHashMap::default(),
            plan_bytes: 0,
            searched: Vec::new(),
            arena: Numbers::default(),
        })
    }

    /// Finds the plan for a step with the evidence that is given.
    #[inline]
    pub fn prepare(&mut self, before: &Arc<Shape>, arithmetic: &Arithmetic) -> Result<()> {
        let (plan, pattern) = (&self.plan, &self.given.pattern);
        if plan.before == *before && plan.pattern == *pattern && plan.after.age > 0 {
            return Ok(());
        }
        self.plan = match self.plans.get(before).and_then(|own| own.get(pattern)) {
            Some(plan) => plan.clone(),
            None => self.plan_anew(before, arithmetic)?,
        };
        Ok(())
    }

    fn plan_anew(&mut self, before: &Arc<Shape>, arithmetic: &Arithmetic) -> Result<Arc<Plan>> {
        arithmetic.control.check()?;
        let is_steady = before.age == self.template.steady;
        let steps = if is_steady { self.expected_steps } else { 1 };
        let effort = Effort {
            seed: self.options.seed,
            seconds: self.options.plan_time.filter(|_| steps > 1),
            seconds_per_operation: 3.0 * SECONDS_PER_OPERATION * steps as f64,
            ..Effort::default()
        };
        if is_steady {
            // The more patterns there are, the fewer steps each has.
            self.expected_steps = steps.div_ceil(2);
            self.options.plan_time = None;
        }
        let (template, pattern) = (&self.template, &self.given.pattern);
        let forest = Forest::new(template, before, &self.given, &effort, arithmetic)?;
        let plan = Arc::new(Plan::new(template, &self.goal, before, pattern, &forest));
        if self.plan_bytes > PLAN_BYTES.count() {
            // The others come out the same when they are made again, and so still fit the budget.
            (self.plans, self.plan_bytes) = Default::default();
            (self.searched.clone().into_iter()).for_each(|plan| self.keep(plan));
        }
        self.plan_bytes += plan.bytes;
        self.searched.extend((steps > 1).then(|| plan.clone()));
        self.keep(plan.clone());
        Ok(plan)
    }

    fn keep(&mut self, plan: Arc<Plan>) {
        let alike = self.plans.entry(plan.before.clone()).or_default();
        alike.insert(plan.pattern.clone(), plan);
    }

    pub fn check_budget(&self, needed: f64) -> Result<()> {
        match self.budget.admits(needed) {
            true => Ok(()),
            false => Err(Error::Budget {
                given: self.budget.bytes(),
                needed: needed as u64,
            }),
        }
    }

    pub fn check_time(&self, seconds: f64, workers: &Workers) -> Result<()> {
        // The prediction is rough, so only a clear excess is refused without a try.
        let limit = self.options.time_limit;
        if seconds * FARTHEST_PACE <= limit {
            return Ok(());
        }
        let seconds = seconds * pace();
        if seconds <= 2.0 * limit || seconds <= 2.0 * limit * workers.threads() as f64 {
            return Ok(());
        }
        let [seconds, limit] = [seconds, limit].map(duration);
        Err(too_expensive(format!(
            "are predicted to take at least {seconds}, over the time limit of {limit}"
        )))
    }

    #[inline]
    pub fn forward(
        &mut self,
        before: &Message,
        after: &mut Message,
        arithmetic: &mut Arithmetic,
    ) -> Result<()> {
        self.prepare(&before.shape, arithmetic)?;
        let (plan, numbers) = (&*self.plan, &before.numbers);
        if self.arena.bits.len() < plan.arena() {
            self.arena.fill_with_ones(plan.arena())?;
        }
        let (arena, given) = (&mut self.arena.bits, &mut self.given);
        let sources = Sources {
            template: &self.template,
            ones: &self.ones,
            before: numbers,
            after: numbers,
            later: numbers,
        };
        let pass = &plan.forward;
        let log = arithmetic.exactly(numbers.is_wide, |a| pass.run(sources, given, arena, a))?;
        let (parts, single) = pass.outputs.split_at(plan.after.parts.len());
        after.log_scale = before.log_scale;
        after.log_scale += log;
        for span in single {
            let (bits, is_wide) = (&arena[span.clone()], arithmetic.is_wide());
            after.log_scale += Entries { bits, is_wide }.log_sum();
        }
        if !Arc::ptr_eq(&after.shape, &plan.after) {
            after.shape = plan.after.clone();
        }
        gather(arena, parts, &mut after.numbers, arithmetic)
    }

    /// Goes back through a step that has been taken. `later` comes from the steps after it, and
    /// becomes what this one sends back.
    #[inline]
    pub fn back(
        &mut self,
        [before, after]: [&Message; 2],
        later: &mut Numbers,
        arithmetic: &mut Arithmetic,
    ) -> Result<()> {
        self.prepare(&before.shape, arithmetic)?;
        let (plan, arena, given) = (&*self.plan, &mut self.arena.bits, &mut self.given);
        let sources = Sources {
            template: &self.template,
            ones: &self.ones,
            before: &before.numbers,
            after: &after.numbers,
            later,
        };
        let (parts, posteriors) = plan.back.outputs.split_at(plan.parts_back);
        let reads_wide = before.numbers.is_wide || after.numbers.is_wide || later.is_wide;
        arithmetic.exactly(reads_wide, |arithmetic| {
            plan.back.run(sources, given, arena, arithmetic)?;
            (posteriors.iter()).for_each(|span| arithmetic.normalise(&mut arena[span.clone()]));
            Ok(())
        })?;
        gather(arena, parts, later, arithmetic)
    }

    /// Tells of each entry of the posteriors that [`Self::back`] has just found: its target, its
    /// place there, and its value. Those that the evidence rules out are left out.
    #[inline]
    pub fn read(&self, mut put: impl FnMut(usize, usize, f64)) {
        for reading in &self.plan.readings {
            let start = reading.terms.offset(&self.given.states);
            let Some(output) = reading.output else {
                put(reading.target, start, 1.0);
                continue;
            };
            let values = &self.arena.bits[self.plan.back.outputs[output].clone()];
            for (offset, &bits) in reading.offsets.iter().zip(values) {
                put(reading.target, start + offset, f64::from_bits(bits));
            }
        }
    }

    /// Where the posterior of each of these variables starts, if they lie end to end, and their end.
    pub fn starts(&self, variables: &[Var]) -> Vec<usize> {
        starts(variables.iter().map(|&v| self.template.card(v as usize)))
    }
}

#[inline]
fn gather(
    arena: &[u64],
    parts: &[Range<usize>],
    to: &mut Numbers,
    arithmetic: &Arithmetic,
) -> Result<()> {
    to.clear_for(parts.iter().map(Range::len).sum())?;
    (parts.iter()).for_each(|span| to.bits.extend_from_slice(&arena[span.clone()]));
    to.is_wide = arithmetic.narrow(&mut to.bits);
    Ok(())
}
