//! The binding of a list of names.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

type Rows<'py> = Bound<'py, PyArray1<isize>>;

#[pyclass(frozen, module = "decomix._core")]
pub struct Names(crate::names::Names);

#[pymethods]
impl Names {
    #[new]
    fn new(text: &str, lengths: PyReadonlyArray1<u32>) -> PyResult<Self> {
        Ok(Self(crate::names::Names::new(text, lengths.as_slice()?)?))
    }

    fn checksums<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<u64>> {
        PyArray1::from_slice(py, &self.0.checksums)
    }

    fn firsts<'py>(&self, py: Python<'py>) -> Rows<'py> {
        self.0.firsts().into_pyarray(py)
    }

    fn find<'py>(&self, py: Python<'py>, wanted: &Names) -> Rows<'py> {
        self.0.find(&wanted.0).into_pyarray(py)
    }

    fn starting_with<'py>(&self, py: Python<'py>, pairs: Vec<[u8; 2]>) -> Rows<'py> {
        self.0.starting_with(&pairs).into_pyarray(py)
    }
}
