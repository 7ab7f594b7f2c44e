//! Searching and reporting.
