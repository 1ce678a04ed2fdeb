//! The engine. `rcinfer.Engine` gives each query its own method and result type.

use std::{path::PathBuf, sync::Arc};

use pyo3::prelude::*;

use super::{
    answer::PyAnswer,
    errors::detached,
    estimate::{PyEstimate, estimated},
    model::PyModel,
    plan::PyPlan,
    request::{PyRequest, with_query},
};
use crate::{
    base::{Result, Var},
    engine::{Engine, Splitting},
    evaluate::Environment,
    query::{Answer, Options, Query},
    runtime::Control,
    strategy::{Plan, Smaller},
};

/// The fields of [`Options`], with the order by name.
#[derive(FromPyObject)]
struct Settings<'py> {
    memory: Option<u64>,
    threads: Option<usize>,
    seed: u64,
    plan_time: Option<f64>,
    time_limit: f64,
    order: Option<Bound<'py, PyAny>>,
    spill: Option<(PathBuf, u64)>,
    checkpoint: Option<PathBuf>,
}

type Callback = Option<Py<PyAny>>;

#[pyclass(frozen, name = "Split", module = "rcinfer._native")]
pub struct PySplit {
    #[pyo3(get)]
    variables: Vec<Var>,
    #[pyo3(get)]
    cases: usize,
    #[pyo3(get)]
    plan: Py<PyPlan>,
    smaller: Option<Arc<Smaller>>,
}

#[pymethods]
impl PySplit {
    /// If the split is of a simplified query: its model, and the variables that it asks for.
    fn smaller(&self) -> Option<(PyModel, Vec<Var>)> {
        let smaller = self.smaller.as_ref()?;
        let asked = smaller.key.targets().unwrap_or(&[]).to_vec();
        let model = smaller.reduction.model.clone();
        Some((PyModel { model }, asked))
    }

    /// The answer to the user's query, from that of the one that was split.
    fn restored(&self, py: Python<'_>, answer: &PyAnswer) -> PyResult<PyAnswer> {
        let answer = answer.to_answer(py)?;
        let answer = detached(py, None, |control| match &self.smaller {
            Some(smaller) => {
                let _environment = Environment::enter();
                smaller.reduction.restore(answer, 0, control)
            }
            None => Ok(answer),
        })?;
        Ok(PyAnswer::new(py, answer))
    }
}

#[pyclass(frozen, name = "Engine", module = "rcinfer._native")]
pub struct PyEngine {
    engine: Engine,
    model: Py<PyModel>,
}

#[pymethods]
impl PyEngine {
    #[new]
    fn new(model: Py<PyModel>, settings: Settings<'_>) -> PyResult<Self> {
        let order = settings.order.map(|names| model.get().indices(&names));
        let options = Options {
            memory: settings.memory,
            threads: settings.threads,
            seed: settings.seed,
            plan_time: settings.plan_time,
            time_limit: settings.time_limit,
            order: order.transpose()?,
            spill: settings.spill,
            checkpoint: settings.checkpoint,
        };
        let engine = Engine::new(model.get().model.clone(), options)?;
        Ok(Self { engine, model })
    }

    #[getter]
    fn memory(&self) -> u64 {
        self.engine.memory()
    }

    fn add_plan(&self, py: Python<'_>, plan: &PyPlan, given: bool) -> PyResult<()> {
        detached(py, None, |_| self.engine.store(plan.0.clone(), given))
    }

    fn plans(&self, py: Python<'_>, given: bool) -> PyResult<Vec<PyPlan>> {
        detached(py, None, |_| Ok(self.engine.plans(given))).map(wrap)
    }

    fn with_model(&self, py: Python<'_>, model: Py<PyModel>) -> PyResult<Self> {
        let core = model.get().model.clone();
        let engine = detached(py, None, |_| self.engine.with_model(core))?;
        Ok(Self { engine, model })
    }

    fn run(
        &self,
        py: Python<'_>,
        request: PyRequest<'_>,
        progress: Callback,
    ) -> PyResult<PyAnswer> {
        let answer = self.ask(py, &request, progress, Engine::run)?;
        Ok(PyAnswer::new(py, answer))
    }

    fn plan(&self, py: Python<'_>, request: PyRequest<'_>, progress: Callback) -> PyResult<PyPlan> {
        self.ask(py, &request, progress, Engine::plan).map(PyPlan)
    }

    fn anytime(
        &self,
        py: Python<'_>,
        request: PyRequest<'_>,
        seconds: f64,
        share: u64,
        progress: Callback,
    ) -> PyResult<PyEstimate> {
        with_query(self.model.get(), &request, |query| {
            estimated(py, progress.as_ref(), |control| {
                self.engine.anytime_share(query, seconds, share, control)
            })
        })
    }

    fn tradeoff(
        &self,
        py: Python<'_>,
        request: PyRequest<'_>,
        points: usize,
        progress: Callback,
    ) -> PyResult<Vec<PyPlan>> {
        let plans = self.ask(py, &request, progress, |e, query, c| {
            e.tradeoff(query, points, c)
        });
        plans.map(wrap)
    }

    fn split(
        &self,
        py: Python<'_>,
        request: PyRequest<'_>,
        slots: usize,
        share: f64,
        is_rival: bool,
        progress: Callback,
    ) -> PyResult<PySplit> {
        let how = Splitting {
            slots,
            share,
            is_rival,
        };
        let split = self.ask(py, &request, progress, |e, query, c| e.split(query, how, c))?;
        Ok(PySplit {
            variables: split.variables,
            cases: split.cases,
            plan: Py::new(py, PyPlan(split.plan))?,
            smaller: split.smaller,
        })
    }

    fn run_case(
        &self,
        py: Python<'_>,
        request: PyRequest<'_>,
        variables: Vec<Var>,
        case: usize,
    ) -> PyResult<Option<PyAnswer>> {
        let answer = self.ask(py, &request, None, |e, query, c| {
            e.run_case(query, &variables, case, c)
        });
        Ok(answer?.map(|answer| PyAnswer::new(py, answer)))
    }

    /// Joins the answers in the cases of a split, as they arrive.
    fn merged(&self, request: PyRequest<'_>, answers: &Bound<'_, PyAny>) -> PyResult<PyAnswer> {
        let (py, mut total) = (answers.py(), None::<Answer>);
        with_query(self.model.get(), &request, |query| {
            for answer in answers.try_iter()? {
                let answer: Option<Bound<PyAnswer>> = answer?.extract()?;
                let answer = answer.map(|one| one.get().to_answer(py)).transpose()?;
                let both = total.take().into_iter().chain(answer);
                total = detached(py, None, |_| {
                    Ok(both.reduce(|a, b| a.merged(b, query.task, 0)))
                })?;
            }
            let total = total.map_or_else(|| Answer::impossible(query.task), Ok)?;
            Ok(PyAnswer::new(py, total))
        })
    }
}

impl PyEngine {
    fn ask<T: Send>(
        &self,
        py: Python<'_>,
        request: &PyRequest<'_>,
        progress: Callback,
        work: impl FnOnce(&Engine, &Query, &Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        with_query(self.model.get(), request, |query| {
            detached(py, progress.as_ref(), |control| {
                work(&self.engine, query, control)
            })
        })
    }
}

fn wrap(plans: Vec<Arc<Plan>>) -> Vec<PyPlan> {
    plans.into_iter().map(PyPlan).collect()
}
