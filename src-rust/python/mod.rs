//! The private native module. Bindings only convert: the logic is in the core.

mod cells;
mod dgraph;
mod engine;
mod errors;
mod model;
mod order;
mod plan;
mod request;
mod text;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(cells::factorize, module)?)?;
    module.add_function(wrap_pyfunction!(cells::number_rows, module)?)?;
    module.add_class::<cells::RowCoder>()?;
    module.add_class::<dgraph::PyDgraph>()?;
    engine::register(module)?;
    model::register(module)?;
    module.add_class::<order::PyStructure>()?;
    module.add_class::<text::PyDecoder>()?;
    // PyO3 lists every name here, which the stub would then have to repeat.
    module.delattr("__all__")
}
