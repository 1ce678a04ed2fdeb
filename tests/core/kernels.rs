//! Variables with many states, whose steps fill several patches, on vectors of every width.

use std::sync::Arc;

use fastrand::Rng;
use rcinfer::{Model, Query, Task, testing::draw_thresholds};

use crate::{
    brute_force::Truth,
    drawn::seeds,
    networks::factor,
    support::{AMPLE, engine, measured},
};

pub fn long_axes_and_sparse_tables_match_brute_force() {
    for seed in seeds(0..120) {
        draw_thresholds(seed);
        let mut rng = Rng::with_seed(seed);
        let mut cards = [
            rng.u32(2..7),
            rng.u32(3..24),
            rng.u32(8..70),
            rng.u32(60..140),
        ];
        rng.shuffle(&mut cards);
        let factors = [3, 3, 2, 2].map(|arity| {
            let mut scope = vec![0, 1, 2, 3];
            rng.shuffle(&mut scope);
            scope.truncate(arity);
            factor(
                &cards,
                scope,
                2.0,
                [0.0, 0.5, 0.93][rng.usize(..3)],
                &mut rng,
            )
        });
        let model = Arc::new(Model::unnamed(&cards, factors.into()));
        let (truth, engine) = (
            Truth::new(&model, &[]),
            engine(&model, AMPLE, rng.usize(1..4)),
        );
        for task in [Task::Gradients, Task::Map(vec![0, 1, 2, 3])] {
            let (_, answer) = measured(&engine, &Query::new(&task, &[]));
            (truth.expected(&task)).check(answer, &format!("seed {seed}, {task:?}"));
        }
    }
}
