//! Giving freed memory back to the system.

/// glibc would keep what a compilation or a long list has freed for the life of the process.
#[allow(unsafe_code)]
pub fn release_freed_memory() {
    // SAFETY: `malloc_trim` has no preconditions and takes the allocator's own locks.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
