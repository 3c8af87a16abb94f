//! A set of integers that takes about a bit for each when they are close together, as call numbers are.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Numbers {
    /// The word that was last written, kept out of the map because the next number is usually in it.
    hot: (i64, u64),
    words: BTreeMap<i64, u64>,
}

impl Numbers {
    #[inline]
    pub(super) fn insert(&mut self, number: i64) {
        let (word, bit) = place(number);
        if word != self.hot.0 {
            let next = (word, self.words.remove(&word).unwrap_or(0));
            let (word, bits) = std::mem::replace(&mut self.hot, next);
            self.words.insert(word, bits);
        }
        self.hot.1 |= bit;
    }

    #[inline]
    pub(super) fn contains(&self, number: i64) -> bool {
        let (word, bit) = place(number);
        let bits = if word == self.hot.0 { Some(&self.hot.1) } else { self.words.get(&word) };
        bits.is_some_and(|bits| bits & bit != 0)
    }
}

fn place(number: i64) -> (i64, u64) {
    (number >> 6, 1 << (number & 63))
}
