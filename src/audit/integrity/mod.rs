//! Verifying, anchoring, rebuilding, salvaging and backing up.
