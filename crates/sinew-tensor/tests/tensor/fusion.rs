//! Random expressions over random graphs, fused and by a reference that stores every row in plain tensors.

mod problem;

use std::cell::RefCell;

use proptest::prelude::*;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{Combine, Device, Tensor};

use self::problem::{Edges, Fused, Problem, problems};
use crate::{assert_close, floats, seeded};

/// As [`Fused`], for a user who prints some values and keeps others.
struct Observed(Fused, RefCell<(Rng, Vec<Tensor>)>);

impl Edges for Observed {
    fn at(&self, end: usize, nodes: &Tensor) -> Result<Tensor> {
        self.settle(self.0.at(end, nodes)?)
    }
    fn sum(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.settle(self.0.sum(end, &self.settle(rows.clone())?)?)
    }
    fn max(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.0.max(end, &self.settle(rows.clone())?)
    }
    fn softmax(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        self.settle(self.0.softmax(end, rows)?)
    }
    fn settle(&self, rows: Tensor) -> Result<Tensor> {
        let (rng, held) = &mut *self.1.borrow_mut();
        match rng.below(4) {
            0 => drop(floats(&rows)),
            1 => drop(rows.sum(0)?),
            2 => held.push(rows.clone()),
            _ => {}
        }
        Ok(rows)
    }
}

/// The ids at each end, and the number of nodes there.
struct Stored([(Tensor, usize); 2]);

impl Edges for Stored {
    fn at(&self, end: usize, nodes: &Tensor) -> Result<Tensor> {
        nodes.gather(0, &self.0[end].0)
    }
    fn sum(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        let (ids, count) = &self.0[end];
        Tensor::zeros([*count, rows.size(1)?], rows.dtype())?.scatter(0, ids, rows, Combine::Add)
    }
    fn max(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        let ids = self.0[end].0.to_vec::<i64>()?;
        let values = floats(rows);
        let width = rows.size(1)?;
        let mut best = vec![None; self.0[end].1 * width];
        for at in 0..values.len() {
            let best = &mut best[ids[at / width] as usize * width + at % width];
            *best = best
                .filter(|&best: &usize| values[best] >= values[at])
                .or(Some(at));
        }
        let wins: Vec<bool> = (0..values.len())
            .map(|at| best[ids[at / width] as usize * width + at % width] == Some(at))
            .collect();
        self.sum(
            end,
            &Tensor::from_slice(&wins, rows.shape())?.select(rows, 0)?,
        )
    }
    fn softmax(&self, end: usize, rows: &Tensor) -> Result<Tensor> {
        let powers = (rows - self.at(end, &self.max(end, &rows.detach())?))?.exp()?;
        &powers / self.at(end, &self.sum(end, &powers)?)
    }
    fn settle(&self, rows: Tensor) -> Result<Tensor> {
        rows.store()
    }
}

impl Problem {
    fn stored(&self) -> Result<Stored> {
        let [src, dst] = self.ids().map(Tensor::from_ids);
        Ok(Stored([(src?, self.sources), (dst?, self.destinations)]))
    }

    fn check_against_stored(&self) -> Result<()> {
        let fused = self.solve(&self.fused()?, DType::F64, Device::CPU)?;
        let stored = self.solve(&self.stored()?, DType::F64, Device::CPU)?;
        fused
            .iter()
            .zip(&stored)
            .for_each(|(fused, stored)| assert_close(fused, stored, 1e-8));
        Ok(())
    }

    fn check_that_observers_change_no_bit(&self) -> Result<()> {
        let observed = Observed(
            self.fused()?,
            RefCell::new((Rng::new(self.seed), Vec::new())),
        );
        let results = self.solve(&observed, DType::F32, Device::CPU)?;
        assert!(Vec::from_iter(results.iter().flat_map(floats).map(f64::to_bits)) == self.bits(1)?);
        Ok(())
    }

    fn bits(&self, threads: usize) -> Result<Vec<u64>> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let results = pool.install(|| self.solve(&self.fused()?, DType::F32, Device::CPU))?;
        Ok(results.iter().flat_map(floats).map(f64::to_bits).collect())
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn fused_and_stored_evaluation_agree_on_small_graphs(problem in problems(40, prop_oneof![0..3usize, 3..150usize])) {
        problem.check_against_stored().unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn reading_or_holding_a_value_changes_no_bit(problem in problems(300, prop_oneof![3..150usize, 1000..2500usize])) {
        problem.check_that_observers_change_no_bit().unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn fused_and_stored_evaluation_agree_on_graphs_with_hubs(problem in problems(40, 5000..11_000usize)) {
        problem.check_against_stored().unwrap();
    }

    #[test]
    fn fused_and_stored_evaluation_agree_with_fewer_edges_than_nodes(problem in problems(4000, 600..1200usize)) {
        problem.check_against_stored().unwrap();
    }

    #[test]
    fn bits_are_equal_on_one_two_and_five_threads(problem in problems(40, 9000..14_000usize)) {
        let alone = problem.bits(1).unwrap();
        prop_assert!(alone == problem.bits(2).unwrap() && alone == problem.bits(5).unwrap());
    }
}
