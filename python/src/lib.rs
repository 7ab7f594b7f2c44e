//! Opens a store, answers JSON requests and closes it, each without the GIL.
//! All else is in the crate or in the Python beside this.

mod warnings;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use jiter::{PythonParse, StringCacheMode};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyString;
use turnstore::protocol::{Access, Reply, respond, respond_read_only};
use turnstore::{Error, ErrorCode, Options, Reader, Settings};

pyo3::create_exception!(
    _native,
    Failure,
    PyException,
    "Its argument is the reply that reports it."
);

fn failure(error: Error) -> PyErr {
    Failure::new_err(Reply::refusing(&error).json)
}

thread_local! {
    /// What the token counter raised during this thread's request.
    static COUNTER_ERROR: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// The store counts on the thread that made the request, which has let go of the GIL.
fn count(counter: &Py<PyAny>, text: &str) -> Result<u64, String> {
    Python::attach(|py| counter.call1(py, (text,))?.extract(py)).map_err(|error: PyErr| {
        let cause = error.to_string();
        COUNTER_ERROR.set(Some(error));
        cause
    })
}

#[derive(Clone)]
enum Opened {
    Writer(turnstore::Store),
    Reader(Reader),
}

#[pyclass(frozen, module = "turnstore._native")]
struct Store {
    opened: Opened,
    /// A forked child has the parent's files and lock, but none of its threads.
    process: u32,
}

impl Store {
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

#[pymethods]
impl Store {
    #[new]
    fn open(
        py: Python<'_>,
        place: (PathBuf, bool),
        config: Vec<PathBuf>,
        workspace: Option<PathBuf>,
        workspaces: BTreeMap<String, PathBuf>,
        token_counter: Option<Py<PyAny>>,
        bytes: (Option<usize>, Option<usize>),
    ) -> PyResult<Self> {
        let (location, read_only) = place;
        let open = || {
            let settings = Settings::load_all(config)?;
            let mut options = Options::default().settings(settings);
            let (cache_bytes, recall_bytes) = bytes;
            options = cache_bytes.into_iter().fold(options, Options::cache_bytes);
            options = recall_bytes.into_iter().fold(options, Options::recall_bytes);
            if let Some(folder) = workspace {
                options = options.workspace(folder);
            }
            for (name, folder) in workspaces {
                options = options.named_workspace(name, folder);
            }
            if let Some(counter) = token_counter {
                options = options.try_token_counter(move |text| count(&counter, text));
            }
            if read_only {
                Reader::open_with(location, options).map(Opened::Reader)
            } else {
                turnstore::Store::open_with(location, options).map(Opened::Writer)
            }
        };
        Ok(Self { opened: py.detach(open).map_err(failure)?, process: std::process::id() })
    }

    fn respond(&self, py: Python<'_>, request: &[u8]) -> PyResult<String> {
        if self.is_inherited() {
            let message = format!(
                "the store was opened by process {}, and cannot be used after a fork; \
                 run `turnstore serve` and give each process its URL",
                self.process
            );
            return Err(failure(Error::new(ErrorCode::MustReopen, message)));
        }
        let reply = py.detach(|| match &self.opened {
            Opened::Writer(store) => respond(store, request, Access::Full),
            Opened::Reader(reader) => respond_read_only(reader, request, Access::Full),
        });
        match COUNTER_ERROR.take() {
            Some(error) if reply.error.is_some() => Err(error),
            _ => Ok(reply.json),
        }
    }

    /// The reply as Python's objects, which jiter makes in a third of the time of `json.loads`.
    /// It stays text if jiter refuses it, as it does a stored message with a lone surrogate.
    fn request<'py>(&self, py: Python<'py>, request: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        let reply = self.respond(py, request)?;
        // Its cache of strings outlives the call, so it gets no values.
        let parser = PythonParse { cache_mode: StringCacheMode::Keys, ..PythonParse::default() };
        let parsed = parser.python_parse(py, reply.as_bytes());
        Ok(parsed.unwrap_or_else(|_| PyString::new(py, &reply).into_any()))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        match &self.opened {
            Opened::Writer(store) if !self.is_inherited() => {
                py.detach(|| store.close()).map_err(failure)
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // Dropping the last clone would write to the parent's log and release the parent's lock.
        if self.is_inherited() {
            std::mem::forget(self.opened.clone());
        }
    }
}

#[pyfunction]
fn is_database(location: &str) -> bool {
    turnstore::private::is_database(location)
}

#[pyfunction]
fn without_password(location: &str) -> String {
    turnstore::private::without_password(location).into_owned()
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    warnings::collect();
    module.add_class::<Store>()?;
    module.add_function(wrap_pyfunction!(warnings::take_warnings, module)?)?;
    module.add_function(wrap_pyfunction!(is_database, module)?)?;
    module.add_function(wrap_pyfunction!(without_password, module)?)?;
    module.add("Failure", module.py().get_type::<Failure>())?;
    module.add("MAX_REQUEST_BYTES", turnstore::limits::MAX_REQUEST_BYTES)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
