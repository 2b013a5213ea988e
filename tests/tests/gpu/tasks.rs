//! Tasks, and the models that they give.

use std::ops::ControlFlow::Continue;

use sinew::Device;
use sinew::io::ReadOptions;
use sinew::tasks::{DataSets, DeviceKind, Effort, Roles, Task, TrainOptions, train};
use sinew_tests::oracle::{Tolerance, assert_close};

use crate::{on_device, reloaded};

const TOLERANCE: Tolerance = Tolerance {
    atol: 1e-3,
    rtol: 1e-3,
};

#[test]
fn tasks_train_as_on_the_cpu_and_their_models_open_on_either_device() {
    on_device(|other| {
        let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
        let quick = TrainOptions::new()
            .effort(Effort::Quick)
            .baselines(false)
            .epochs(3)
            .hidden(8);
        let kind = std::env::var("SINEW_TEST_DEVICE")
            .map_or(Ok(DeviceKind::Software), |name| name.parse())?;
        for options in [
            quick.clone(),
            quick.clone().batch_size(8),
            quick.task(Task::Link),
        ] {
            let trained = |kind| {
                train(&club, &Roles::new(), &options.clone().device(kind), |_| {
                    Continue(())
                })
            };
            let (model, report) = trained(kind)?;
            let (on_cpu, expected) = trained(DeviceKind::Cpu)?;
            assert_eq!(
                (report.device(), model.device()),
                (kind.open()?, kind.open()?)
            );
            assert_eq!(report.host_fallbacks(), 0);
            for (got, want) in report
                .chosen()
                .curve()
                .iter()
                .zip(expected.chosen().curve())
            {
                assert!(
                    (got.train_loss() - want.train_loss()).abs() < 1e-3,
                    "{got:?}, {want:?}"
                );
            }

            let loaded = reloaded(&model)?;
            assert_eq!(loaded.device(), Device::CPU);
            let moved = on_cpu.to_device(other)?;
            assert_eq!((moved.device(), on_cpu.device()), (other, Device::CPU));
            for (got, want) in [(&loaded, &model), (&moved, &on_cpu)] {
                assert_close(
                    "embeddings",
                    got.embed(&club)?.values(),
                    want.embed(&club)?.values(),
                    TOLERANCE,
                );
            }
        }
        Ok(())
    });
}
