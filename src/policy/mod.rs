//! Pure rules.

mod tool;

pub use tool::Tool;
