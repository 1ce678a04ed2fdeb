//! The engine against brute force, under an allocator that counts every byte.
//!
//! Each test runs on the main thread of a process of its own, and as many at once as there are
//! cores. An argument picks those whose names hold it.

mod brute_force;
mod corpus;
mod counted;
mod counting;
mod damaged;
mod drawn;
mod edits;
mod estimated;
mod families;
mod history;
mod kernels;
mod mutants;
mod networks;
mod searched;
mod support;
mod usual;
mod wide;

use std::{
    env,
    num::NonZero,
    process::{Command, ExitCode},
    sync::Mutex,
    thread,
    time::Instant,
};

/// Names the one test that a process is to run.
const ALONE: &str = "RCINFER_TEST";

macro_rules! named {
    ($($test:path),* $(,)?) => { [$((stringify!($test), $test as fn())),*] };
}

fn main() -> ExitCode {
    let tests = named![
        drawn::every_path_matches_brute_force,
        drawn::an_interrupted_run_resumes,
        kernels::long_axes_and_sparse_tables_match_brute_force,
        searched::searches_match_brute_force_within_their_peaks,
        counted::counts_match_brute_force_within_their_peaks,
        estimated::bounds_hold_brute_force_and_never_loosen,
        estimated::estimates_keep_to_the_budget,
        damaged::a_plan_is_refused_or_gives_the_right_answer,
        damaged::a_checkpoint_is_refused_or_runs_within_bounds,
        history::earlier_queries_change_no_outcome,
        history::remembered_plans_keep_to_a_share_of_the_budget,
        history::planning_for_less_memory_takes_little_more,
        usual::small_networks_match_brute_force_from_the_least_budget_up,
        usual::dense_networks_match_brute_force_through_fused_and_parallel_loops,
        usual::rows_agree_with_one_case_at_a_time,
        usual::a_long_model_is_checkpointed_in_memory_or_on_disk,
        usual::branching_keeps_to_its_planned_peak,
        wide::a_rare_top_event_keeps_its_digits,
        wide::a_large_count_follows_the_binomial,
        wide::a_wide_noisy_or_has_its_best_assignments,
        corpus::linkage_11_keeps_within_two_mebibytes,
        corpus::corpus_models_keep_to_their_planned_peaks,
    ];
    if let Ok(own) = env::var(ALONE) {
        tests
            .iter()
            .filter(|test| test.0 == own)
            .for_each(|test| test.1());
        return ExitCode::SUCCESS;
    }
    let wanted = env::args().skip(1).find(|word| !word.starts_with('-'));
    let is_wanted = |name: &&str| wanted.as_ref().is_none_or(|wanted| name.contains(wanted));
    let waiting = Mutex::new(tests.iter().map(|test| test.0).filter(is_wanted));
    let outcomes = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                for name in std::iter::from_fn(|| waiting.lock().unwrap().next()) {
                    let outcome = run(name);
                    outcomes.lock().unwrap().push(outcome);
                }
            });
        }
    });
    let outcomes = outcomes.into_inner().unwrap();
    let [passed, failed, skipped] = [Some(true), Some(false), None]
        .map(|kind| outcomes.iter().filter(|&&outcome| outcome == kind).count());
    println!("core: {passed} passed, {failed} failed, {skipped} skipped");
    ExitCode::from(u8::from(failed > 0))
}

/// Whether it has passed, or `None` if it is skipped.
fn run(name: &str) -> Option<bool> {
    if name.starts_with("corpus") && !corpus::folder().exists() {
        println!(
            "{name}: skipped, as there is no {}",
            corpus::folder().display()
        );
        return None;
    }
    let (start, mut command) = (Instant::now(), Command::new(env::current_exe().unwrap()));
    let has_passed = command.env(ALONE, name).status().unwrap().success();
    let verdict = if has_passed { "ok" } else { "FAILED" };
    println!("{name}: {verdict} in {:.1?}", start.elapsed());
    Some(has_passed)
}
