//! Answers as numpy arrays.

use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::{
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{PyDict, PyTuple},
};

use crate::query::Answer;

type Numbers = Py<PyArray1<f64>>;
type Codes = Py<PyArray1<u32>>;

#[pyclass(frozen, get_all, name = "Answer", module = "rcinfer._native")]
pub struct PyAnswer {
    log_evidence: Numbers,
    values: Numbers,
    states: Codes,
    log_weights: Numbers,
    omitted: Vec<usize>,
}

#[pymethods]
impl PyAnswer {
    #[new]
    fn unpickle(
        log_evidence: Numbers,
        values: Numbers,
        states: Codes,
        log_weights: Numbers,
        omitted: Vec<usize>,
    ) -> Self {
        Self {
            log_evidence,
            values,
            states,
            log_weights,
            omitted,
        }
    }

    fn __getnewargs__(&self) -> (&Numbers, &Numbers, &Codes, &Numbers, &[usize]) {
        (
            &self.log_evidence,
            &self.values,
            &self.states,
            &self.log_weights,
            &self.omitted,
        )
    }
}

impl PyAnswer {
    pub fn new(py: Python<'_>, answer: Answer) -> Self {
        static NO_NUMBERS: PyOnceLock<Numbers> = PyOnceLock::new();
        static NO_STATES: PyOnceLock<Codes> = PyOnceLock::new();
        Self {
            log_evidence: array(py, answer.log_evidence, &NO_NUMBERS).unbind(),
            values: array(py, answer.values, &NO_NUMBERS).unbind(),
            states: array(py, answer.states, &NO_STATES).unbind(),
            log_weights: array(py, answer.log_weights, &NO_NUMBERS).unbind(),
            omitted: answer.omitted,
        }
    }

    pub fn to_answer(&self, py: Python<'_>) -> PyResult<Answer> {
        Ok(Answer {
            log_evidence: items(self.log_evidence.bind(py))?,
            values: items(self.values.bind(py))?,
            states: items(self.states.bind(py))?,
            log_weights: items(self.log_weights.bind(py))?,
            omitted: self.omitted.clone(),
        })
    }
}

/// An array that was unpickled in place may lie at any address, and numpy's own copy is aligned.
pub fn items<T: Element>(array: &Bound<'_, PyArray1<T>>) -> PyResult<Vec<T>> {
    Ok(array
        .call_method0("copy")?
        .cast_into::<PyArray1<T>>()?
        .to_vec()?)
}

/// Making four arrays would be a fifth of a small query. So the empty ones are shared, and a short
/// one is copied, which spares the object that owns a moved vector.
fn array<'py, T: Element>(
    py: Python<'py>,
    items: Vec<T>,
    empty: &PyOnceLock<Py<PyArray1<T>>>,
) -> Bound<'py, PyArray1<T>> {
    let copy = || PyArray1::from_slice(py, &items);
    match items.len() {
        0 => empty.get_or_init(py, || copy().unbind()).bind(py).clone(),
        1..=64 => copy(),
        _ => items.into_pyarray(py),
    }
}

/// Cuts marginals into `{variable: table(scope, axes, values)}`, where a scope is `(variable,)` and
/// its axes are `(states,)`. In Python, this would take longer than most queries on a small network.
#[pyfunction]
pub fn posteriors<'py>(
    table: &Bound<'py, PyAny>,
    scopes: &Bound<'py, PyTuple>,
    axes: &Bound<'py, PyTuple>,
    values: &Bound<'py, PyArray1<f64>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, values) = (table.py(), values.to_vec().or_else(|_| items(values))?);
    let (tables, mut rest) = (PyDict::new(py), &values[..]);
    // Filling the slots from here spares a call of `__init__` for each table.
    let new = table.getattr(intern!(py, "__new__"))?;
    let class = PyTuple::new(py, [table])?;
    for (scope, axes) in scopes.iter_borrowed().zip(axes.iter_borrowed()) {
        let count = axes.cast::<PyTuple>()?.get_borrowed_item(0)?.len()?;
        let (own, made) = (rest.split_off(..count), new.call1(&class)?);
        let own = PyArray1::from_slice(py, own.unwrap_or_default());
        made.setattr(intern!(py, "variables"), scope)?;
        made.setattr(intern!(py, "states"), axes)?;
        made.setattr(intern!(py, "values"), own)?;
        tables.set_item(scope.cast::<PyTuple>()?.get_borrowed_item(0)?, made)?;
    }
    Ok(tables)
}
