use std::sync::{Mutex, MutexGuard, PoisonError};

/// Goes on after another thread's panic, so that a failed test does not fail its neighbours.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
