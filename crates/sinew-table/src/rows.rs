//! Lists of row numbers, by which tables are reordered and cut.

/// In place of a row that does not exist.
pub const NO_ROW: u32 = u32::MAX;

/// The order that sorts `0..len` by `key` and keeps ties as they are; `None` if they are sorted already.
pub fn stable_order(len: usize, key: impl Fn(usize) -> u32) -> Option<Vec<u32>> {
    (!(0..len).map(&key).is_sorted()).then(|| {
        let mut order: Vec<u32> = (0..len as u32).collect();
        order.sort_by_key(|&at| key(at as usize));
        order
    })
}

/// For each of `len` old rows, its position in `kept`, or [`NO_ROW`] if it is not there.
pub fn new_rows(kept: &[u32], len: usize) -> Vec<u32> {
    let mut positions = vec![NO_ROW; len];
    for (new, &old) in (0..).zip(kept) {
        positions[old as usize] = new;
    }
    positions
}
