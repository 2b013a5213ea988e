//! The rows that belong to each row of another table, in the order of time.

use sinew_table::internal::NO_ROW;

pub struct GroupedRows<'a> {
    /// Where each owner's rows start, and where the last one's end.
    starts: Vec<u32>,
    rows: Vec<u32>,
    pub times: Option<&'a [i64]>,
}

impl<'a> GroupedRows<'a> {
    /// `owners` and `times` have an entry for each row. Rows of one time keep their order, as they do when a database
    /// is cut.
    pub fn new(owners: &[u32], num_owners: usize, times: Option<&'a [i64]>) -> Self {
        let owned = || (0u32..).zip(owners).filter(|(_, owner)| **owner != NO_ROW);
        let mut starts = vec![0u32; num_owners + 1];
        owned().for_each(|(_, &owner)| starts[owner as usize + 1] += 1);
        (0..num_owners).for_each(|owner| starts[owner + 1] += starts[owner]);

        let mut rows = vec![0; starts[num_owners] as usize];
        let mut next = starts.clone();
        for (row, &owner) in owned() {
            rows[next[owner as usize] as usize] = row;
            next[owner as usize] += 1;
        }
        if let Some(times) = times {
            for ends in starts.windows(2) {
                rows[ends[0] as usize..ends[1] as usize].sort_by_key(|&row| times[row as usize]);
            }
        }
        Self {
            starts,
            rows,
            times,
        }
    }

    /// The rows of an owner that are strictly earlier than `time`, the earliest first.
    pub fn before(&self, owner: u32, time: i64) -> &[u32] {
        let owner = owner as usize;
        let rows = &self.rows[self.starts[owner] as usize..self.starts[owner + 1] as usize];
        match self.times {
            Some(times) => &rows[..rows.partition_point(|&row| times[row as usize] < time)],
            None => rows,
        }
    }

    /// Those of some `rows` of one owner that are not earlier than `time`. Rows without times are always earlier.
    pub fn since<'b>(&self, rows: &'b [u32], time: i64) -> &'b [u32] {
        match self.times {
            Some(times) => &rows[rows.partition_point(|&row| times[row as usize] < time)..],
            None => &[],
        }
    }

    pub fn time(&self, row: u32) -> Option<i64> {
        Some(self.times?[row as usize])
    }
}
