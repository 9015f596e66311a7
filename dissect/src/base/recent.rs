//! A map that forgets its oldest entries.

use std::hash::Hash;

use foldhash::HashMap;

/// A map of the latest `N` entries, or up to twice that.
#[derive(Debug)]
pub(crate) struct Recent<K, V, const N: usize> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V, const N: usize> Default for Recent<K, V, N> {
    fn default() -> Self {
        Self {
            newer: HashMap::default(),
            older: HashMap::default(),
        }
    }
}

impl<K: Eq + Hash, V, const N: usize> Recent<K, V, N> {
    pub(crate) fn insert(&mut self, key: K, value: V) {
        if self.newer.len() >= N {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(key, value);
    }

    pub(crate) fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub(crate) fn remove(&mut self, key: &K) {
        if !self.is_empty() {
            self.newer.remove(key);
            self.older.remove(key);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.newer.is_empty() && self.older.is_empty()
    }
}
