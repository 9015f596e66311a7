//! A map that input cannot grow without end.

use std::borrow::Borrow;
use std::collections::BTreeMap;

/// Keeps the first keys that it meets, up to a limit.
#[derive(Debug)]
pub(super) struct Capped<K, V>(BTreeMap<K, V>);

/// The most groups, chains, names or reasons that are told apart.
pub(crate) const MOST_KEYS: usize = 1_000;

impl<K: Ord, V> Capped<K, V> {
    /// The value for `key`, or `None` if it is new and the map is full.
    pub(super) fn entry<Q>(&mut self, key: &Q, new: impl FnOnce() -> V) -> Option<&mut V>
    where
        Q: Ord + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        if self.0.len() < MOST_KEYS && !self.0.contains_key(key) {
            self.0.insert(key.to_owned(), new());
        }
        self.0.get_mut(key)
    }

    /// The entries, the heaviest first, and equal ones in the keys' order.
    pub(super) fn ranked(&self, weight: impl Fn(&V) -> u64) -> Vec<(&K, &V)> {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|(_, value)| std::cmp::Reverse(weight(value)));
        entries
    }
}

impl<K, V> Default for Capped<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}
