//! Calls of compiled functions.

use criterion::{Bencher, Criterion};
use sinew::function::{Function, Runtime, parameter, shape, topology_parameter};
use sinew::nn::{Context, GinConv, Mlp};
use sinew::{Result, Rng, Tensor, Topology};

pub fn register(criterion: &mut Criterion) {
    for (id, side) in [("function/small", 2), ("function/large", 4096)] {
        criterion.bench_function(id, |bencher| sum_times_third(bencher, side).unwrap());
    }
    criterion.bench_function("serve/molecule", |bencher| serve_molecule(bencher).unwrap());
}

fn sum_times_third(bencher: &mut Bencher, side: usize) -> Result<()> {
    let [a, b, c] = ["a", "b", "c"].map(|name| parameter(name, [side, side]));
    let compiled = Runtime::new().compile(&Function::new(
        "example",
        &[&a, &b, &c],
        &[&((&a + &b) * &c)?],
    )?)?;
    let rng = &mut Rng::new(0);
    let [a, b, c] = [(); 3].map(|()| Tensor::rand([side, side], rng).unwrap());
    bencher.iter(|| compiled.call(&[&a, &b, &c]).unwrap());
    Ok(())
}

/// Three GIN layers and a sum over the atoms. Each call builds and sorts its topology from two lists.
fn serve_molecule(bencher: &mut Bencher) -> Result<()> {
    let rng = &mut Rng::new(0);
    let g = topology_parameter("bonds", "atoms", "edges");
    let x = parameter("x", shape!["atoms", 64]);
    let hidden = (0..3).try_fold(x.clone(), |hidden, _| {
        GinConv::new(Mlp::new(&[64, 64, 64], rng)?)?
            .forward(&g, &hidden, &mut Context::inference())?
            .relu()
    })?;
    let compiled = Runtime::new().compile(&Function::new(
        "gin",
        &[&g, &x],
        &[&hidden.sum_keepdim(0)?],
    )?)?;

    let molecule = sinew_benches::molecule();
    let atoms = molecule.num_nodes();
    let src = Vec::from_iter(&molecule.src());
    let dst = Vec::from_iter(&molecule.dst());
    let x = Tensor::randn([atoms, 64], rng)?;
    bencher.iter(|| {
        compiled
            .call(&[&Topology::from_edges(atoms, &src, &dst).unwrap(), &x])
            .unwrap()
    });
    Ok(())
}
