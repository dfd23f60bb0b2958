//! Runs driver components within their grants and limits.
