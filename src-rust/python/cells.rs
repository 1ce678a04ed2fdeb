//! Cells of a table, in bulk. One Python call for each would take longer than the queries do.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::{
    prelude::*,
    types::{PyDict, PyFloat, PyList, PyString},
};
use rustc_hash::FxHashMap;

/// Codes, and the distinct cells that they index.
type Coded<'py> = (Bound<'py, PyArray1<isize>>, Vec<Bound<'py, PyAny>>);

/// `None` and NaN get the code -1.
#[pyfunction]
pub fn factorize<'py>(cells: &Bound<'py, PyList>) -> PyResult<Coded<'py>> {
    let (mut labels, mut codes) = (Vec::new(), Vec::with_capacity(cells.len()));
    // Most columns repeat a few objects. `labels` holds them, so no other gets their address.
    let mut by_address = FxHashMap::default();
    let (mut by_text, by_value) = (FxHashMap::default(), PyDict::new(cells.py()));
    for cell in cells {
        let next = labels.len() as isize;
        let code = if let Some(&code) = by_address.get(&cell.as_ptr()) {
            code
        } else if let Some(text) = (cell.cast::<PyString>().ok()).and_then(|s| s.to_str().ok()) {
            (by_text.get(text).copied()).unwrap_or_else(|| {
                by_text.insert(text.to_owned(), next);
                next
            })
        } else if cell.is_none() || cell.cast::<PyFloat>().is_ok_and(|n| n.value().is_nan()) {
            -1
        } else if let Some(code) = by_value.get_item(&cell)? {
            code.extract()?
        } else {
            by_value.set_item(&cell, next).map(|()| next)?
        };
        if code == next {
            by_address.insert(cell.as_ptr(), code);
            labels.push(cell);
        }
        codes.push(code);
    }
    Ok((codes.into_pyarray(cells.py()), labels))
}

/// For each row of a `[column][row]` array, its numbers as text, each after its column's prefix.
#[pyfunction]
pub fn number_rows(
    values: PyReadonlyArray2<'_, f64>,
    prefixes: Vec<String>,
    nan: &str,
) -> Vec<String> {
    let (values, mut digits) = (values.as_array(), zmij::Buffer::new());
    let rows = values.columns().into_iter().map(|numbers| {
        let mut row = String::with_capacity(24 * prefixes.len());
        for (prefix, &number) in prefixes.iter().zip(numbers) {
            row += prefix;
            row += if number.is_nan() {
                nan
            } else {
                digits.format(number)
            };
        }
        row
    });
    rows.collect()
}
