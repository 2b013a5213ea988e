//! Counts and sums over what came before a time.

use std::ops::Range;

use sinew_storage::Result;
use sinew_storage::internal::try_filled;

/// Sums are kept as whole multiples of this. They are then exact, so what is subtracted leaves no trace, and a sum does
/// not depend on the entries of other groups.
const UNIT: f64 = 1.0 / (1 << 20) as f64;

/// Entries in numbered groups, such as the edges of each node. An entry has a time, and `width` numbers.
pub struct Ledger {
    /// Where each group starts, and then the total.
    offsets: Vec<usize>,
    /// Rising within each group.
    times: Vec<f64>,
    /// The position of each among the entries as they were given. It orders equal times.
    positions: Vec<u32>,
    width: usize,
    /// The sums of all entries before each, and then of all.
    running: Vec<i64>,
}

impl Ledger {
    /// `entries` gives the group and the time of each, and `values` has `width` numbers for each.
    pub fn new(
        num_groups: usize,
        entries: impl IntoIterator<Item = (u32, f64)>,
        values: &[f32],
        width: usize,
    ) -> Result<Self> {
        let mut entries = Vec::from_iter(entries.into_iter().zip(0u32..));
        entries.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut offsets = vec![0; num_groups + 1];
        let mut running = try_filled((entries.len() + 1).saturating_mul(width), 0i64)?;
        for (place, &((group, _), entry)) in entries.iter().enumerate() {
            offsets[group as usize + 1] += 1;
            for column in 0..width {
                let units = f64::from(values[entry as usize * width + column]) / UNIT;
                let before = running[place * width + column];
                running[(place + 1) * width + column] = before.wrapping_add(units as i64);
            }
        }
        for group in 0..num_groups {
            offsets[group + 1] += offsets[group];
        }
        Ok(Self {
            offsets,
            positions: entries.iter().map(|&(_, position)| position).collect(),
            times: entries.into_iter().map(|((_, time), _)| time).collect(),
            width,
            running,
        })
    }

    /// The times of a group's entries that are strictly before `now`, from the earliest on.
    pub fn times_before(&self, group: u32, now: f64) -> &[f64] {
        &self.times[self.before(group, now)]
    }

    /// The positions that those entries were given in.
    pub fn entries_before(&self, group: u32, now: f64) -> &[u32] {
        &self.positions[self.before(group, now)]
    }

    /// The count and the sums of those entries.
    pub fn total_before(&self, group: u32, now: f64) -> Total {
        let entries = self.before(group, now);
        let row = |place: usize| &self.running[place * self.width..][..self.width];
        let ends = row(entries.end).iter().zip(row(entries.start));
        Total {
            count: entries.len(),
            units: ends.map(|(end, start)| end.wrapping_sub(*start)).collect(),
        }
    }

    fn before(&self, group: u32, now: f64) -> Range<usize> {
        let start = self.offsets[group as usize];
        let times = &self.times[start..self.offsets[group as usize + 1]];
        start..start + times.partition_point(|&time| time < now)
    }
}

#[derive(Clone)]
pub struct Total {
    pub count: usize,
    units: Vec<i64>,
}

impl Total {
    /// Takes out some of the entries that it counts.
    pub fn without(mut self, part: &Self) -> Self {
        self.count -= part.count;
        for (sum, part) in self.units.iter_mut().zip(&part.units) {
            *sum = sum.wrapping_sub(*part);
        }
        self
    }

    pub fn sums(&self) -> impl Iterator<Item = f64> {
        self.units.iter().map(|&units| units as f64 * UNIT)
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;

    use super::*;

    #[test]
    fn totals_are_those_of_a_plain_search() -> Result<()> {
        let mut rng = Rng::new(0);
        let entries = Vec::from_iter((0..60).map(|_| (rng.below(4) as u32, rng.below(9) as f64)));
        let values = Vec::from_iter((0..120).map(|_| rng.below(16) as f32 / 4.0 - 2.0));
        let ledger = Ledger::new(5, entries.iter().copied(), &values, 2)?;
        for (group, now) in (0..5).flat_map(|group| (0..10).map(move |now| (group, f64::from(now))))
        {
            let earlier = || (0..60).filter(|&at| entries[at].0 == group && entries[at].1 < now);
            let sum = |column: usize| earlier().map(|at| f64::from(values[2 * at + column])).sum();
            let total = ledger.total_before(group, now);
            assert_eq!(total.count, earlier().count());
            assert_eq!(Vec::from_iter(total.sums()), [sum(0), sum(1)] as [f64; 2]);
        }
        Ok(())
    }
}
