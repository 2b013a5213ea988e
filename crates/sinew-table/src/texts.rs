//! Many short strings in one allocation, and numbering the distinct ones.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_storage::Result;

use crate::limits::next_number;

/// A list of strings in one allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

#[allow(
    clippy::len_without_is_empty,
    reason = "it would be taken for `all_blank`"
)]
impl Texts {
    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The string at `position`; past the end, a blank.
    #[inline]
    pub fn get(&self, position: usize) -> &str {
        let Some(&end) = self.ends.get(position) else {
            return "";
        };
        &self.joined[position
            .checked_sub(1)
            .map_or(0, |before| self.ends[before])..end]
    }

    /// Every string, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator {
        (0..self.len()).map(|position| self.get(position))
    }

    /// Adds a string at the end.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
    }

    /// Removes every string, and keeps the memory.
    pub fn clear(&mut self) {
        self.joined.clear();
        self.ends.clear();
    }

    /// Whether any string has this character.
    pub fn contains(&self, character: char) -> bool {
        self.joined.contains(character)
    }

    /// Whether every string is empty.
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
#[derive(Debug, Default)]
pub struct Interner {
    /// The strings, by their numbers.
    pub texts: Texts,
    numbers: HashTable<(Key, u32)>,
    hasher: foldhash::fast::RandomState,
}

/// The length and the last bytes of a string. Most ids fit whole, which spares a lookup two cache misses.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Key([u8; Key::TAIL + 1]);

impl Key {
    const TAIL: usize = 19;

    #[inline]
    fn of(text: &str) -> Self {
        let tail = &text.as_bytes()[text.len().saturating_sub(Self::TAIL)..];
        let mut key = [0; Self::TAIL + 1];
        key[..tail.len()].copy_from_slice(tail);
        key[Self::TAIL] = text.len().min(Self::TAIL + 1) as u8;
        Self(key)
    }

    /// Tells whether an entry is that of `text`.
    #[inline]
    fn matcher(text: &str, texts: &Texts) -> impl Fn(&(Key, u32)) -> bool {
        let key = Self::of(text);
        move |&(known, number)| {
            known == key && (text.len() <= Self::TAIL || texts.get(number as usize) == text)
        }
    }
}

#[allow(clippy::len_without_is_empty, reason = "no caller needs it")]
impl Interner {
    /// The number of different strings.
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// The number of `text`, if it has one.
    #[inline]
    pub fn find(&self, text: &str) -> Option<u32> {
        self.numbers
            .find(self.hasher.hash_one(text), Key::matcher(text, &self.texts))
            .map(|&(_, number)| number)
    }

    /// The number of `text`, and whether it is new.
    #[inline]
    pub fn intern(&mut self, text: &str) -> Result<(u32, bool)> {
        if let Some(number) = self.find(text) {
            return Ok((number, false));
        }
        let Self {
            texts,
            numbers,
            hasher,
        } = self;
        let number = next_number(texts.len())?;
        texts.push(text);
        numbers.insert_unique(
            hasher.hash_one(text),
            (Key::of(text), number),
            |&(_, known)| hasher.hash_one(texts.get(known as usize)),
        );
        Ok((number, true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_share_their_last_bytes_get_different_numbers() {
        let texts: Vec<_> = (0..2000)
            .map(|at| format!("{}{}", at / 40, "x".repeat(at % 40)))
            .collect();
        let mut interner = Interner::default();
        for is_new in [true, false] {
            (0..)
                .zip(&texts)
                .for_each(|(at, text)| assert_eq!(interner.intern(text).unwrap(), (at, is_new)));
        }
    }
}
