//! The runtime of clouds, kubelets and proxies.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Runs `task` on a runtime that no test can block or end, as is all that it spawns.
pub async fn in_background<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("a runtime")
    });
    RUNTIME.spawn(task).await.expect("the task does not panic")
}
