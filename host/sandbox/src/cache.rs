//! What a driver remembers between calls, such as access tokens.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const MAX_ENTRY_BYTES: usize = 64 << 10;
const MAX_BYTES: usize = 4 << 20;
const MAX_ENTRIES: usize = 4096;
const MAX_TTL: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub credentials: [u8; 32],
    pub name: String,
}

#[derive(Default)]
pub(crate) struct Cache {
    by_key: HashMap<Key, Entry>,
    bytes: usize,
}

struct Entry {
    value: Vec<u8>,
    expires: Instant,
}

impl Cache {
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let entry = self.by_key.get(key).filter(|entry| entry.expires > Instant::now())?;
        Some(entry.value.clone())
    }

    pub fn put(&mut self, key: Key, value: Vec<u8>, ttl: Duration) {
        self.remove(&key);
        let bytes = key.name.len() + value.len();
        if bytes > MAX_ENTRY_BYTES {
            return;
        }
        self.bytes += bytes;
        self.by_key.insert(key, Entry { value, expires: Instant::now() + ttl.min(MAX_TTL) });
        while self.bytes > MAX_BYTES || self.by_key.len() > MAX_ENTRIES {
            self.remove_next_to_expire();
        }
    }

    pub fn remove(&mut self, key: &Key) {
        if let Some(entry) = self.by_key.remove(key) {
            self.bytes -= key.name.len() + entry.value.len();
        }
    }

    fn remove_next_to_expire(&mut self) {
        if let Some((key, _)) = self.by_key.iter().min_by_key(|(_, entry)| entry.expires) {
            self.remove(&key.clone());
        }
    }
}
