//! How components are compiled. `host/precompile` reads this file too.

use wasmtime::Config;

const MEMORY_HEADROOM: u64 = 8 << 20;

pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
    // By default each call would reserve 4 GiB of address space. A memory that outgrows this moves.
    config
        .memory_reservation(0)
        .memory_reservation_for_growth(MEMORY_HEADROOM)
        .memory_guard_size(64 << 10);
    // Only native debuggers read it, and registering it costs each process memory of its own.
    config.native_unwind_info(false);
    config
}
