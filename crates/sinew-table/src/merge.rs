//! Finding the edges that join the same two nodes, in linear time.

/// Which listed edges make one undirected edge.
pub struct Merged {
    /// The first listed edge of each, in the order of the list.
    pub kept: Vec<u32>,
    /// For each listed edge, its place in `kept`.
    place: Vec<u32>,
}

impl Merged {
    pub fn of(nodes: usize, src: &[u32], dst: &[u32]) -> Self {
        let pairs = || {
            src.iter()
                .zip(dst)
                .map(|(&a, &b)| (a.min(b) as usize, a.max(b)))
        };
        let mut cursor = vec![0u32; nodes + 1];
        pairs().for_each(|(low, _)| cursor[low + 1] += 1);
        (0..nodes).for_each(|node| cursor[node + 1] += cursor[node]);
        let mut by_low_end = vec![(0, 0); src.len()];
        for (edge, (low, high)) in (0u32..).zip(pairs()) {
            by_low_end[cursor[low] as usize] = (high, edge);
            cursor[low] += 1;
        }

        // The counting sort kept the order of the list, so the first edge to reach a node is the first listed.
        // For now `place` holds that first edge, for each edge.
        let mut place: Vec<u32> = (0..src.len() as u32).collect();
        let mut first_to = vec![u32::MAX; nodes];
        let mut start = 0;
        for &end in &cursor[..nodes] {
            let edges = &by_low_end[start..end as usize];
            for &(high, edge) in edges {
                match first_to[high as usize] {
                    u32::MAX => first_to[high as usize] = edge,
                    first => place[edge as usize] = first,
                }
            }
            edges
                .iter()
                .for_each(|&(high, _)| first_to[high as usize] = u32::MAX);
            start = end as usize;
        }
        drop(by_low_end);

        Self::of_first_edges(place)
    }

    /// From the first listed edge that each edge is merged into.
    fn of_first_edges(mut place: Vec<u32>) -> Self {
        let mut kept = Vec::new();
        for edge in 0..place.len() {
            let first = place[edge] as usize;
            place[edge] = if first == edge {
                kept.len() as u32
            } else {
                place[first]
            };
            kept.extend((first == edge).then_some(edge as u32));
        }
        Self { kept, place }
    }

    /// Keeps apart the edges that differ in their key.
    pub fn split_by(self, keys: &[u32]) -> Self {
        let mut firsts = hashbrown::HashMap::with_hasher(foldhash::fast::RandomState::default());
        let groups = self.place.iter().zip(keys).zip(0..);
        Self::of_first_edges(
            groups
                .map(|(group, edge)| *firsts.entry(group).or_insert(edge))
                .collect(),
        )
    }

    /// Each listed edge, with the first that it is merged with.
    pub fn twins(&self) -> impl Iterator<Item = (usize, usize)> {
        self.place
            .iter()
            .map(|&place| self.kept[place as usize] as usize)
            .enumerate()
    }

    /// Whether the list just gives every edge once in each direction. A loop may be there once or twice.
    pub fn only_mirrors(&self, src: &[u32], dst: &[u32]) -> bool {
        let is_loop = |edge: usize| src[edge] == dst[edge];
        let loops = self
            .kept
            .iter()
            .filter(|&&edge| is_loop(edge as usize))
            .count();
        if src.len() + loops < 2 * self.kept.len() {
            return false;
        }
        let counts = self.counts(None);
        let is_twice =
            |(&edge, &count): (&u32, &u32)| count == 2 || (count == 1 && is_loop(edge as usize));
        self.kept.iter().zip(&counts).all(is_twice)
            && self
                .twins()
                .all(|(edge, first)| edge == first || src[edge] == dst[first])
    }

    /// How many events each merged edge stands for. A listed edge is one, unless `listed` gives its count.
    pub fn counts(&self, listed: Option<&[u32]>) -> Vec<u32> {
        let mut counts = vec![0u32; self.kept.len()];
        for (edge, &place) in self.place.iter().enumerate() {
            let count = &mut counts[place as usize];
            *count = count.saturating_add(listed.map_or(1, |listed| listed[edge]));
        }
        counts
    }

    /// The mean weight of each merged edge.
    pub fn means(&self, weights: &[f64]) -> Vec<f64> {
        let counts = self.counts(None);
        let mut sums = vec![0.0; self.kept.len()];
        self.place
            .iter()
            .zip(weights)
            .for_each(|(&place, weight)| sums[place as usize] += weight);
        for (sum, count) in sums.iter_mut().zip(counts) {
            *sum /= f64::from(count);
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::config(64))]

        #[test]
        fn merging_agrees_with_a_plain_search(edges in prop::collection::vec((0..6u32, 0..6u32), 0..40)) {
            let (src, dst): (Vec<_>, Vec<_>) = edges.iter().copied().unzip();
            let twins = |at: usize| {
                let (a, b) = edges[at];
                let edges = &edges;
                (0..edges.len()).filter(move |&other| edges[other] == (a, b) || edges[other] == (b, a))
            };
            let kept: Vec<_> = (0..edges.len()).filter(|&at| twins(at).next() == Some(at)).collect();
            let means: Vec<_> = kept.iter().map(|&at| twins(at).sum::<usize>() as f64 / twins(at).count() as f64).collect();
            let merged = Merged::of(6, &src, &dst);
            prop_assert_eq!(merged.means(&(0..40).map(f64::from).collect::<Vec<_>>()), means);
            prop_assert!(merged.kept.iter().map(|&edge| edge as usize).eq(kept));
        }
    }
}
