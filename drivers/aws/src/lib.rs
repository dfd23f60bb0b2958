//! The aws driver.
