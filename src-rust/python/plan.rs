//! Plans. `rcinfer.Plan` wraps one.

use std::{path::PathBuf, sync::Arc};

use pyo3::{prelude::*, types::PyBytes};

use super::errors::detached;
use crate::{base::Var, strategy::Plan};

#[pyclass(frozen, name = "Plan", module = "rcinfer._native")]
pub struct PyPlan(pub Arc<Plan>);

#[pymethods]
impl PyPlan {
    #[new]
    fn from_bytes(py: Python<'_>, stored: &[u8]) -> PyResult<Self> {
        detached(py, None, |_| Plan::from_bytes(stored, "a pickled plan")).map(Self)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &self.0.to_bytes()),)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, None, |_| Plan::load(&path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, None, |_| self.0.save(&path))
    }

    /// Why this plan would be refused, if its query took `seconds`.
    fn refusal(&self, seconds: f64, limit: f64) -> Option<String> {
        (self.0.is_too_slow(seconds, limit)).then(|| self.0.too_slow(seconds, limit).to_string())
    }

    #[getter]
    fn method(&self) -> String {
        self.0.method()
    }

    #[getter]
    fn is_estimate(&self) -> bool {
        self.0.is_estimate()
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.cost.width
    }

    #[getter]
    fn operations(&self) -> f64 {
        self.0.cost.operations
    }

    #[getter]
    fn peak_bytes(&self) -> u64 {
        self.0.cost.peak_bytes
    }

    #[getter]
    fn scratch_bytes(&self) -> u64 {
        self.0.cost.scratch_bytes
    }

    #[getter]
    fn disk_bytes(&self) -> u64 {
        self.0.cost.disk_bytes
    }

    #[getter]
    fn seconds(&self) -> f64 {
        self.0.seconds()
    }

    #[getter]
    fn assumed_seconds(&self) -> f64 {
        self.0.cost.seconds
    }

    #[getter]
    fn conditioned(&self) -> &[Var] {
        &self.0.cost.conditioned
    }
}
