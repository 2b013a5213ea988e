//! Liveness: each value is let go at its last use. Its buffer returns to the pool, where the next result of
//! that size finds it still warm.

use smallvec::{SmallVec, smallvec};

use crate::function::Function;

pub(crate) struct Lives {
    /// For each operation, the slot that holds each of its outputs that is ever read.
    pub(crate) slots: Vec<SmallVec<[Option<usize>; 1]>>,
    /// For each operation, the slots that it reads last.
    pub(crate) frees: Vec<SmallVec<[usize; 2]>>,
    /// The most values that are held at once.
    pub(crate) count: usize,
}

/// Unless `reuses`, every value is held until the call ends.
pub(crate) fn assign_slots(function: &Function, reuses: bool) -> Lives {
    let steps = function.steps();
    let mut lives = Lives {
        slots: vec![smallvec![]; steps.len()],
        frees: vec![smallvec![]; steps.len()],
        count: 0,
    };
    let mut vacant = Vec::new();
    for index in function
        .middle()
        .filter(|&index| steps[index].op().is_some())
    {
        vacant.extend_from_slice(&lives.frees[index]);
        let mut last_readers = vec![None; steps[index].types.len()];
        for &(reader, input) in function.consumers(index) {
            last_readers[steps[reader].inputs[input].output] = Some(reader);
        }
        for last_reader in last_readers {
            let slot = last_reader.map(|reader| {
                let slot = vacant.pop().unwrap_or(lives.count);
                lives.count = lives.count.max(slot + 1);
                lives.frees[reader].extend(reuses.then_some(slot));
                slot
            });
            lives.slots[index].push(slot);
        }
    }
    lives
}

#[cfg(test)]
mod tests {
    use sinew_storage::Result;

    use super::*;
    use crate::parameter;

    #[test]
    fn a_chain_holds_one_value_and_a_skip_connection_one_more() -> Result<()> {
        let x = parameter("x", [2]);
        let first = x.exp()?;
        let last = (0..10).try_fold(first.clone(), |y, _| y.sin())?;
        let chain = Function::new("chain", &[&x], &[&last])?;
        assert_eq!(
            (
                assign_slots(&chain, true).count,
                assign_slots(&chain, false).count
            ),
            (1, 11)
        );
        assert_eq!(
            assign_slots(&Function::new("skip", &[&x], &[&(last + first)?])?, true).count,
            2
        );
        Ok(())
    }
}
