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

        // At first, each edge's first twin. The order within a node is that of the list.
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

    pub fn means(&self, weights: &[f64]) -> Vec<f64> {
        let mut counts = vec![0u32; self.kept.len()];
        self.place
            .iter()
            .for_each(|&place| counts[place as usize] += 1);
        let mut sums = vec![0.0; self.kept.len()];
        self.place
            .iter()
            .zip(weights)
            .for_each(|(&place, weight)| sums[place as usize] += weight);
        sums.iter()
            .zip(counts)
            .map(|(sum, count)| sum / f64::from(count))
            .collect()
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
