//! Maps that input cannot grow without end.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

/// Keeps the first keys that it meets, up to a limit.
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

    pub(super) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter()
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.values_mut()
    }

    /// The entries, the heaviest first, and equal ones in the keys' order.
    pub(super) fn ranked(&self, weight: impl Fn(&V) -> u64) -> impl Iterator<Item = (&K, &V)> {
        self.iter()
            .sorted_by_key(|(_, value)| Reverse(weight(value)))
    }
}

impl<K, V> Default for Capped<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

/// Keeps the commonest keys, however late they come. When the map is full, it forgets its rarer
/// half. A key that returns starts again, so from then on a count is a lower bound.
pub(super) struct Commonest<K, V> {
    counted: Capped<K, (u64, V)>,
    pub(super) has_forgotten: bool,
}

impl<K: Ord + Copy, V: Clone> Commonest<K, V> {
    /// Counts `key` once more, and returns its value.
    pub(super) fn count(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        if self.counted.0.len() >= MOST_KEYS && !self.counted.0.contains_key(&key) {
            let common = self.counted.ranked(|entry| entry.0).take(MOST_KEYS / 2);
            self.counted.0 = common.map(|(&key, entry)| (key, entry.clone())).collect();
            self.has_forgotten = true;
        }
        let (count, value) = self.counted.0.entry(key).or_insert_with(|| (0, new()));
        *count += 1;
        value
    }

    /// The commonest first.
    pub(super) fn ranked(&self) -> Vec<V> {
        let ranked = self.counted.ranked(|entry| entry.0);
        ranked.map(|(_, (_, value))| value.clone()).collect()
    }
}

impl<K, V> Default for Commonest<K, V> {
    fn default() -> Self {
        Self {
            counted: Capped::default(),
            has_forgotten: false,
        }
    }
}
