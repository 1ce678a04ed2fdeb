use std::{cell::Cell, sync::Arc};

use super::{
    Context, Cost, Method, Network, Offer, Plan, Request, RowByRow, choose,
    direct::Runner,
    policy::Bidding,
    race::{Milestone, Race},
    search::hand_over,
};
use crate::{
    base::Var,
    evaluate::Workspace,
    model::{Factor, Model, Variable},
    program::Verified,
    query::{CheckedQuery, Finding, Options, Query, Task},
    runtime::{Budget, Control, Workers},
};

/// A plan that is known only by its seconds.
fn taking(seconds: f64) -> Arc<Plan> {
    let cost = Cost {
        seconds,
        ..Cost::default()
    };
    let key = CheckedQuery::plain(&Task::Evidence).key();
    let network = Network::new(Model::unnamed(&[], Vec::new()).into());
    Plan::new(&key, &network, cost, Method::RowByRow(RowByRow))
}

fn offer<'a>(seconds: f64) -> Offer<'a> {
    Offer {
        run: Some(seconds),
        planning: 0.0,
        margin: 1.0,
        is_general: true,
        can_resume: true,
        plan: Box::new(move |_| Ok(Some(taking(seconds)))),
    }
}

fn winner<'a>(mut bidding: Bidding<'a>, offers: impl IntoIterator<Item = Offer<'a>>) -> f64 {
    offers.into_iter().for_each(|offer| bidding.consider(offer));
    bidding.close(100.0).unwrap().cost.seconds
}

#[test]
fn the_fastest_offer_wins_by_its_margin_with_its_planning() {
    let best = |second| winner(Bidding::default(), [offer(10.0), second, offer(20.0)]);
    assert_eq!(best(offer(4.0)), 4.0);
    assert_eq!(
        best(Offer {
            margin: 3.0,
            ..offer(4.0)
        }),
        10.0
    );
    assert_eq!(
        best(Offer {
            planning: 7.0,
            ..offer(4.0)
        }),
        10.0
    );
}

#[test]
fn a_plan_for_one_set_of_values_must_gain_more_where_reuse_is_at_stake() {
    let best = |is_reuse_at_stake, seconds| {
        let single = Offer {
            is_general: false,
            ..offer(seconds)
        };
        winner(
            Bidding {
                is_reuse_at_stake,
                ..Bidding::default()
            },
            [offer(10.0), single],
        )
    };
    assert_eq!(
        [best(false, 4.0), best(true, 4.0), best(true, 1.0)],
        [4.0, 10.0, 1.0]
    );
}

#[test]
fn a_checkpoint_rules_out_what_cannot_resume_unless_nothing_else_serves() {
    let resuming = || Bidding {
        must_resume: true,
        ..Bidding::default()
    };
    let fleeting = || Offer {
        can_resume: false,
        ..offer(1.0)
    };
    assert_eq!(winner(resuming(), [offer(10.0), fleeting()]), 10.0);
    assert_eq!(winner(resuming(), [fleeting()]), 1.0);
}

#[test]
fn an_offer_that_falls_through_leaves_the_query_to_the_next_best() {
    let failing = Offer {
        plan: Box::new(|_| Ok(None)),
        ..offer(1.0)
    };
    assert_eq!(
        winner(Bidding::default(), [offer(10.0), offer(5.0), failing]),
        5.0
    );
}

#[test]
fn a_plan_that_would_be_refused_leaves_the_query_to_an_offer_that_is_in_reach() {
    let slow = || Offer {
        plan: Box::new(|_| Ok(Some(taking(500.0)))),
        ..offer(1.0)
    };
    assert_eq!(winner(Bidding::default(), [offer(10.0), slow()]), 10.0);
    assert_eq!(winner(Bidding::default(), [offer(450.0), slow()]), 500.0);
}

#[test]
fn a_rival_is_planned_once_and_only_when_the_search_has_paid_for_it() {
    let planned = Cell::new(0);
    let mut race = Race::default();
    race.enter(Offer {
        run: None,
        planning: 1.0,
        margin: 2.0,
        plan: Box::new(|_| {
            planned.set(planned.get() + 1);
            Ok(Some(taking(10.0)))
        }),
        ..offer(0.0)
    });
    let in_a_search = |spent| Milestone::InASearch { spent, run: 1e6 };
    let wins = |at| race.winner(at).unwrap().is_some();
    assert!(!wins(in_a_search(0.5)));
    assert_eq!(planned.get(), 0);
    assert!(!wins(in_a_search(2.0)), "the search may still do better");
    assert!(wins(in_a_search(6.0)));
    assert!(!wins(Milestone::BeforeARun(19.0)) && wins(Milestone::BeforeARun(21.0)));
    assert_eq!(planned.get(), 1);
}

fn planned<T>(
    model: Model,
    query: &Query,
    options: &Options,
    then: impl FnOnce(Arc<Plan>, &CheckedQuery, Context) -> T,
) -> T {
    let network = Network::new(model.into());
    let query = CheckedQuery::new(&network.model, query).unwrap();
    let cx = Context {
        network: &network,
        options,
        workers: &Workers::new(Some(1)),
        budget: &Budget::new(options.memory.or(Some(1 << 30))),
        control: &Control::default(),
        share: 1.0,
        may_search: true,
        is_hurried: false,
        started: &Default::default(),
        memo: None,
        checkpoint: None,
    };
    let key = query.key();
    let plan = choose(&Request::new(cx, &key, Some(&query), None).unwrap());
    then(plan.unwrap(), &query, cx)
}

fn method(model: Model, task: &Task, evidence: &[(Var, Finding)], options: &Options) -> String {
    planned(model, &Query::new(task, evidence), options, |plan, _, _| {
        plan.method()
    })
}

fn pairs(count: Var) -> impl Iterator<Item = Vec<Var>> {
    (0..count).flat_map(|b| (0..b).map(move |a| vec![a, b]))
}

fn clique(count: Var, table: [f64; 4]) -> Model {
    let factors = pairs(count).map(|pair| Factor::dense(pair, table.to_vec()));
    Model::unnamed(&vec![2; count as usize], factors.collect())
}

#[test]
fn what_a_search_hands_over_does_not_follow_the_pace() {
    let options = Options::default();
    let (model, task) = (|| clique(18, [1.0, 2.0, 3.0, 5.0]), &Task::Evidence);
    planned(model(), &Query::new(task, &[]), &options, |plan, _, cx| {
        let is_taken = |share: f64| {
            let handed = hand_over(cx, model(), task, share * plan.cost.seconds, 1e9);
            handed.unwrap().answer.is_some()
        };
        assert_eq!([0.99, 1.01].map(is_taken), [false, true]);
    });
}

/// Fair coins, and a child of every pair of them.
fn coins(count: Var, child: impl Fn(Var) -> [f64; 8]) -> Model {
    let coins = (0..count).map(|v| Factor::dense(vec![v], vec![0.5; 2]));
    let children = pairs(count).zip(count..);
    let children = children.map(|(pair, v)| Factor::dense([pair, vec![v]].concat(), child(v)));
    let cpts = Vec::from_iter(coins.chain(children));
    Model::bayesian(Variable::numbered(&vec![2; cpts.len()]).to_vec(), cpts).unwrap()
}

#[test]
fn each_kind_of_model_gets_its_strategy_and_they_compose() {
    let options = Options {
        plan_time: Some(0.0),
        ..Options::default()
    };
    let (soft, equal) = ([1.0, 2.0, 3.0, 5.0], [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(
        method(clique(8, soft), &Task::Evidence, &[], &options),
        "direct"
    );
    assert_eq!(
        method(clique(8, soft), &Task::TopK(2), &[], &options),
        "top_k(direct)"
    );
    assert_eq!(
        method(clique(50, equal), &Task::Evidence, &[], &options),
        "reduced(direct)"
    );

    let all = Task::Marginals((0..45 + 990).collect());
    let noisy = [0.9, 0.1, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
    assert_eq!(
        method(coins(45, |_| noisy), &all, &[], &options),
        "groups(direct)"
    );

    // The children of the first 36 coins say that those are all equal, which only simplifying sees.
    // The 49 that are left are still too wide for one program.
    let differs = [1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0];
    let seen = Vec::from_iter((84..84 + 630).map(|v| (v, Finding::State(0))));
    let all = Task::Marginals((0..84 + 3486).collect());
    let model = coins(84, |v| if v < 84 + 630 { differs } else { noisy });
    let found = method(model, &all, &seen, &options);
    assert!(
        found.starts_with("groups(") && found.contains("reduced(direct)"),
        "{found}"
    );
}

#[test]
fn a_program_that_takes_more_than_its_plan_was_granted_is_refused() {
    let (model, query) = (
        clique(8, [1.0, 2.0, 3.0, 5.0]),
        Query::new(&Task::Evidence, &[]),
    );
    planned(model, &query, &Options::default(), |plan, query, cx| {
        let refusal = |plan: Plan| Arc::new(plan).answer(query, cx).unwrap_err().to_string();
        assert!(plan.answer(query, cx).is_ok());
        let program = Runner::new(&plan, cx).unwrap().program;

        let mut tables_only = Plan::clone(&plan);
        tables_only.cost.peak_bytes = Workspace::table_bytes(program) as u64;
        assert!(refusal(tables_only).contains("damaged"));

        let (mut spilling, mut program) = (Plan::clone(&plan), (**program).clone());
        program.disk = 1 << 40;
        if let Method::Direct(direct) = &mut spilling.method {
            direct.program = Some(Verified::new(program).unwrap().into());
        }
        assert!(refusal(spilling).contains("damaged"));
    });
}

#[test]
fn a_program_with_more_terms_than_can_be_counted_is_only_described() {
    let options = Options {
        memory: Some(1 << 62),
        plan_time: Some(0.0),
        time_limit: f64::INFINITY,
        ..Options::default()
    };
    let described = [[1, 2, 6], [1, 4, 5], [1, 6, 7]].map(|gaps| {
        let scopes = (0..24).flat_map(|v| gaps.map(|gap| vec![v, (v + gap) % 24]));
        let table = Vec::from_iter((1..=64 * 64).map(f64::from));
        let factors = scopes.map(|scope| Factor::dense(scope, table.clone()));
        let model = Model::unnamed(&[64; 24], factors.collect());
        let query = Query::new(&Task::Evidence, &[]);
        planned(model, &query, &options, |plan, _, _| {
            !plan.can_run_in(f64::INFINITY)
        })
    });
    assert!(described.contains(&true));
}
