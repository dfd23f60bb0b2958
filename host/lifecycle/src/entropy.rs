//! Unpredictable numbers that still replay from a seed.

use std::cell::Cell;

use sha2::{Digest, Sha256};

/// SHA-256 over a secret seed and a counter. Drawing changes nothing that a decision can see.
pub struct Entropy {
    seed: [u8; 32],
    drawn: Cell<u64>,
}

impl Entropy {
    pub fn new(seed: [u8; 32]) -> Self {
        Self { seed, drawn: Cell::new(0) }
    }

    pub fn number(&self) -> u64 {
        self.wide_number() as u64
    }

    pub fn wide_number(&self) -> u128 {
        self.drawn.update(|drawn| drawn + 1);
        hash_number(&[&self.seed, &self.drawn.get().to_le_bytes()])
    }
}

pub fn hash_number(parts: &[&[u8]]) -> u128 {
    let digest = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    digest.iter().take(16).fold(0, |number, byte| number << 8 | u128::from(*byte))
}
