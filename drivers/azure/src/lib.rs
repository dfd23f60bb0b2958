//! The azure driver.
