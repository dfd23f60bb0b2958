//! Giving freed memory back to the system.

/// For a program's `main`. Left alone, glibc raises its thresholds to the largest block ever
/// freed, and then keeps twice that at the end of each thread's heap, where no trim reaches.
#[allow(unsafe_code)]
pub fn limit_kept_memory() {
    // SAFETY: `mallopt` only sets the allocator's parameters, under its lock.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
    }
}

/// glibc would keep what a compilation or a long list has freed for the life of the process.
#[allow(unsafe_code)]
pub fn release_freed_memory() {
    // SAFETY: `malloc_trim` has no preconditions and takes the allocator's own locks.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
