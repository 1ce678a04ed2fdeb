//! Real models keep to their planned peaks.

use std::{path::PathBuf, sync::Arc};

use rcinfer::{Query, Task, Var};

use crate::{
    brute_force::assert_close,
    support::{AMPLE, engine, measured},
};

pub fn folder() -> PathBuf {
    std::env::var_os("RCINFER_CORPUS").map_or("../shared/corpus".into(), PathBuf::from)
}

pub fn linkage_11_keeps_within_two_mebibytes() {
    let corpus = folder();
    let model = Arc::new(rcinfer::load(&corpus.join("uai/linkage_11.uai.gz"), None).unwrap());
    let query = Query::new(&Task::Evidence, &[]);
    let [ample, tight] =
        [AMPLE, 2 << 20].map(|memory| measured(&engine(&model, memory, 2), &query).1.unwrap());
    assert_close(&tight.log_evidence, &ample.log_evidence, "linkage_11");
}

pub fn corpus_models_keep_to_their_planned_peaks() {
    let corpus = folder();
    let networks = std::fs::read_dir(corpus.join("bn"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let networks = networks.filter(|path| path.extension().is_some_and(|end| end == "gz"));
    let hard = [
        "linkage_18",
        "Grids_15",
        "ObjectDetection_35",
        "type4_100_15",
    ];
    for path in networks.chain(hard.map(|name| corpus.join(format!("uai/{name}.uai.gz")))) {
        let model = Arc::new(rcinfer::load(&path, None).unwrap());
        let task = Task::Marginals((0..model.cards().len() as Var).collect());
        let query = Query::new(&task, &[]);
        let (ample, expected) = measured(&engine(&model, AMPLE, 2), &query);
        let (_, answer) = measured(
            &engine(&model, (ample.cost.peak_bytes / 4).max(1 << 20), 2),
            &query,
        );
        assert_close(
            &answer.unwrap().values,
            &expected.unwrap().values,
            &path.display().to_string(),
        );
    }
}
