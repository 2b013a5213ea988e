//! Many short strings in one allocation, and numbering the distinct ones.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::hash_table::{Entry, HashTable};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_storage::Result;

use crate::limits::next_number;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The string at `position`; past the end, a blank.
    #[inline]
    pub fn get(&self, position: usize) -> &str {
        let Some(&end) = self.ends.get(position) else { return "" };
        &self.joined[position.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator {
        (0..self.len()).map(|position| self.get(position))
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
    }

    pub fn clear(&mut self) {
        self.joined.clear();
        self.ends.clear();
    }

    pub fn all_blank(&self) -> bool {
        self.joined.is_empty()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut texts = Self::default();
        items.into_iter().for_each(|text| texts.push(text.as_ref()));
        texts
    }
}

impl Serialize for Texts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Strings;

        impl<'de> Visitor<'de> for Strings {
            type Value = Texts;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of strings")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Texts, A::Error> {
                std::iter::from_fn(|| list.next_element::<String>().transpose()).collect()
            }
        }

        deserializer.deserialize_seq(Strings)
    }
}

/// Numbers distinct strings in the order in which they first appear.
#[derive(Default)]
pub struct Interner {
    pub texts: Texts,
    numbers: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Interner {
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<u32> {
        self.numbers
            .find(self.hasher.hash_one(text), |&number| self.texts.get(number as usize) == text)
            .copied()
    }

    /// The number of `text`, and whether it is new.
    #[inline]
    pub fn intern(&mut self, text: &str) -> Result<(u32, bool)> {
        let Self { texts, numbers, hasher } = self;
        let stored = |number: &u32| texts.get(*number as usize);
        match numbers.entry(
            hasher.hash_one(text),
            |known| stored(known) == text,
            |known| hasher.hash_one(stored(known)),
        ) {
            Entry::Occupied(known) => Ok((*known.get(), false)),
            Entry::Vacant(free) => {
                let number = next_number(texts.len())?;
                free.insert(number);
                texts.push(text);
                Ok((number, true))
            }
        }
    }
}
