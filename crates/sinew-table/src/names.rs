//! What the name of a column says about it.
//!
//! The lists hold common English words. A name that is in none of them says nothing, and the cells decide.

use crate::words::fold;

/// Pairs that mean the ends of an edge and hardly anything else, with the source first.
const SURE_PAIRS: &str = "source/target source/destination src/dst src/dest src/tgt src/trg";
/// Pairs that often mean the ends, but may be a span of time or two attributes.
const LIKELY_PAIRS: &str = "from/to start/end head/tail subject/object origin/destination origin/dest \
    sender/receiver sender/recipient first/second left/right parent/child";
/// Pairs so short that they may be the ids of a small graph.
const WEAK_PAIRS: &str = "a/b u/v x/y s/t i/j p/q h/t 0/1 1/2";
/// The endings of two roles in one act, as in `payer` and `payee`, or `citing` and `cited`.
const ROLE_ENDINGS: &str = "er/ee er/ed or/ee ing/ed";

/// What describes an edge, and so is not one of its ends.
const ATTRIBUTES: &str = "weight w score rating count amount value price cost distance duration minutes seconds \
    time timestamp date day month year quantity qty frequency strength similarity probability length sign \
    type kind label relation relationship rel predicate interaction role";
/// Kinds of things. Two different ones are numbered apart.
const KINDS: &str = "user customer client person people member employee author actor artist student patient player \
    account company shop store merchant business restaurant venue item product movie film book paper article song \
    track album game video post page document doc word term tag topic subject course group event project order \
    category genre brand city country gene protein drug disease species device asin isbn sku uid iid";
/// Words for a thing by its place in a relation. It may be of the same kind as the other end.
const ROLES: &str = "node vertex entity friend follower followee following follows neighbour neighbor manager boss \
    supervisor mentor contact partner peer referrer buyer seller winner loser other related similar reference \
    opponent colleague collaborator coauthor spouse sibling counterparty referred invited \
    citation link next previous reply parent child from to source target src dst sender receiver recipient";
const ROW_NUMBERS: &str = "index idx row rownum edge no nr";

pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of a name in lower case, whether spaces, signs or capitals set them apart.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    // Names of any use are short, and a cell can be megabytes long.
    for character in name.chars().take(100) {
        let starts_word = (previous.is_lowercase() && character.is_uppercase())
            || previous.is_numeric() != character.is_numeric();
        spaced.extend(starts_word.then_some(' '));
        spaced.push(if character.is_alphanumeric() {
            character
        } else {
            ' '
        });
        previous = character;
    }
    fold(&spaced).split_whitespace().map(String::from).collect()
}

fn pairs(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(' ').filter_map(|pair| pair.split_once('/'))
}

/// How surely two names are those of the two ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pairing {
    /// Such as `a` and `b`, or `user1` and `user2`.
    Weak,
    /// Such as `from` and `to`, or `caller` and `callee`.
    Likely,
    /// Such as `source` and `target`.
    Sure,
}

/// The name of a column, cut into words.
#[derive(Clone, Debug)]
pub struct Name {
    /// In lower case, and without `id`.
    words: Vec<String>,
    /// Whether one of the words was `id`.
    pub has_id: bool,
}

impl Name {
    /// `userId`, `USER_ID` and `userid` are all the word `user`, and an id.
    pub fn new(name: &str) -> Self {
        let written = words(name);
        let mut words = Vec::new();
        let mut has_id = false;
        for word in &written {
            let is_noun = |stem: &&str| stem.is_empty() || is_in(KINDS, stem) || is_in(ROLES, stem);
            let stem = word.strip_suffix("id").filter(is_noun);
            has_id |= stem.is_some();
            words.extend(Some(stem.unwrap_or(word).to_owned()).filter(|word| !word.is_empty()));
        }
        Self { words, has_id }
    }

    fn has_word_in(&self, list: &str) -> bool {
        let is_listed = |word: &String| {
            is_in(list, word) || word.strip_suffix('s').is_some_and(|one| is_in(list, one))
        };
        self.words.iter().any(is_listed)
    }

    /// Whether both have the same words, `id` aside. A bare number is a position, and like no name.
    pub fn is_like(&self, other: &Self) -> bool {
        self.words
            .iter()
            .any(|word| word.starts_with(char::is_alphabetic))
            && self.words == other.words
    }

    /// Whether it is a common name for a column. `user17` is not: it is more likely an id.
    pub fn is_common(&self) -> bool {
        let has_digits = self
            .words
            .iter()
            .any(|word| word.starts_with(char::is_numeric));
        let is_listed = [ATTRIBUTES, KINDS, ROLES, "name index"]
            .into_iter()
            .any(|list| self.has_word_in(list));
        !has_digits && (self.has_id || is_listed)
    }

    /// Whether it names something like a weight, a time or a type. The last word counts: `user_score`, not `score_user`.
    pub fn is_attribute(&self) -> bool {
        let last = self
            .words
            .iter()
            .rfind(|word| !word.starts_with(char::is_numeric));
        last.is_some_and(|word| is_in(ATTRIBUTES, word))
    }

    /// Whether it names something that a node can be, such as `user` or `friend`.
    pub fn is_node(&self) -> bool {
        matches!(&self.words[..], [word] if is_in(KINDS, word) || is_in(ROLES, word))
    }

    /// Whether it is just `id`, `node` or `node_id`.
    pub fn is_node_id(&self) -> bool {
        self.words == ["node"] || (self.has_id && self.words.is_empty())
    }

    /// Whether it names the number of a row, as `index` and `edge_id` do.
    pub fn is_row_number(&self) -> bool {
        !self.words.is_empty() && self.words.iter().all(|word| is_in(ROW_NUMBERS, word))
    }

    /// Whether the two are the same but for one word, and those words are a pair with this one's first.
    pub fn pairing(&self, second: &Self) -> Option<Pairing> {
        let words = self.differing_words(second)?;
        let is_listed = |list| pairs(list).any(|pair| pair == words);
        let is_one_act = pairs(ROLE_ENDINGS).any(|(a, b)| {
            let stem = words.0.strip_suffix(a).filter(|stem| stem.len() > 2);
            stem.is_some() && stem == words.1.strip_suffix(b)
        });
        // Neo4j writes `:START_ID` and `:END_ID`.
        if is_listed(SURE_PAIRS) || (self.has_id && words == ("start", "end")) {
            Some(Pairing::Sure)
        } else if is_listed(LIKELY_PAIRS) || is_one_act {
            Some(Pairing::Likely)
        } else {
            is_listed(WEAK_PAIRS).then_some(Pairing::Weak)
        }
    }

    /// As [`pairing`](Self::pairing), in either order.
    pub fn pairing_either_way(&self, other: &Self) -> Option<Pairing> {
        self.pairing(other).or_else(|| other.pairing(self))
    }

    /// Whether this names the target and `other` the source, beyond doubt.
    pub fn is_target_of(&self, other: &Self) -> bool {
        other.pairing(self) == Some(Pairing::Sure)
            || other.differing_words(self) == Some(("from", "to"))
    }

    /// Whether the two are the same but for a number or a single letter, as `g1` and `g2` are.
    pub fn is_in_series_with(&self, other: &Self) -> bool {
        let is_counter = |word: &str| word.len() == 1 || word.starts_with(char::is_numeric);
        self.words.len() > 1
            && self
                .differing_words(other)
                .is_some_and(|(a, b)| is_counter(a) && is_counter(b))
    }

    fn differing_words<'a>(&'a self, other: &'a Self) -> Option<(&'a str, &'a str)> {
        let mut differing = self.words.iter().zip(&other.words).filter(|(a, b)| a != b);
        let (a, b) = differing.next()?;
        (self.words.len() == other.words.len() && differing.next().is_none()).then_some((a, b))
    }

    /// Whether the two say that they are of one kind: a pair, a shared word, or a role such as `friend`.
    pub fn is_same_kind(&self, other: &Self) -> bool {
        self.pairing_either_way(other).is_some()
            || self.words.iter().any(|word| other.words.contains(word))
            || [self, other].iter().any(|name| name.has_word_in(ROLES))
    }

    /// Whether it names a kind of thing, such as `user` or `movie`.
    pub fn is_kind(&self) -> bool {
        self.has_word_in(KINDS)
    }
}

/// Whether this is the name that pandas, R or a spreadsheet gives to a first column of row numbers. A column without
/// a name is called by its position.
pub fn is_unnamed_index(name: &str, position: usize) -> bool {
    let name = name.to_lowercase();
    let by_position = name.parse() == Ok(position + 1);
    by_position
        || matches!(
            name.as_str(),
            "" | "#" | "...1" | "level_0" | "__index_level_0__"
        )
        || name.starts_with("unnamed: ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_pair_up_in_any_spelling() {
        let cases = [
            ("Source", "TARGET", Some(Pairing::Sure)),
            ("SOURCEID", "TARGETID", Some(Pairing::Sure)),
            (":START_ID", ":END_ID", Some(Pairing::Sure)),
            ("FromNodeId", "ToNodeId", Some(Pairing::Likely)),
            ("payer", "payee", Some(Pairing::Likely)),
            ("protein1", "protein2", Some(Pairing::Weak)),
            ("user_a", "item_b", None),
            ("userId", "movieId", None),
        ];
        for (a, b, pairing) in cases {
            assert_eq!(Name::new(a).pairing(&Name::new(b)), pairing, "{a}");
        }
    }
}
