//! Telling the host of a rate limit before it is reached.

/// Reports what a reply says is left of the cloud's budget for this kind of call. Below a quarter,
/// the host slows such calls for as long as the budget shrinks. In a native test it does nothing.
pub fn report_rate_limit(remaining: u32, limit: u32) {
    // Not a method of the context, through which every component would import it.
    #[cfg(target_arch = "wasm32")]
    crate::wasm::bindings::rate_limits::rootstock::upkeep::rate_limits::report(remaining, limit);
    #[cfg(not(target_arch = "wasm32"))]
    let _ = (remaining, limit);
}
