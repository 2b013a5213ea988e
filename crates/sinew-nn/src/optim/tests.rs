use super::*;
use crate::BatchNorm;
use crate::testing::{assert_close, bits, values};

fn pair() -> Result<[Parameter; 2]> {
    Ok([
        Parameter::new(Tensor::new([1.0f64])?)?,
        Parameter::new(Tensor::new([2.0f64])?)?,
    ])
}

/// The gradients 3 and 4.
fn gradients([a, b]: &[Parameter; 2]) -> Result<Gradients> {
    let cx = Context::inference().with_gradients(true);
    ((cx.read(a) * 3)? + cx.read(b) * 4)?.backward()
}

fn after(steps: usize, mut optimizer: Optimizer) -> Result<Tensor> {
    let mut model = pair()?;
    for _ in 0..steps {
        let gradients = gradients(&model)?;
        optimizer.step(&mut model, &gradients, &Context::inference())?;
    }
    Tensor::concat(&model, 0)
}

#[test]
fn gradients_taken_before_the_last_step_are_refused() -> Result<()> {
    let mut model = pair()?;
    let mut optimizer = Optimizer::adam(0.1);
    let gradients = gradients(&model)?;
    optimizer.step(&mut model, &gradients, &Context::inference())?;
    let error = optimizer
        .step(&mut model, &gradients, &Context::inference())
        .unwrap_err();
    assert!(
        error.to_string().starts_with("0: the gradient is stale"),
        "{error}"
    );
    Ok(())
}

#[test]
fn a_failed_step_changes_nothing() -> Result<()> {
    let mut model = pair()?;
    let mut optimizer = Optimizer::adam(0.1);
    let gradients = gradients(&model)?;
    model[1].set(&Tensor::new([2.0f64])?)?;
    assert!(
        optimizer
            .step(&mut model, &gradients, &Context::inference())
            .is_err()
    );
    assert_eq!(
        (bits(&model), optimizer.num_steps(), optimizer.states.len()),
        (bits(&pair()?), 0, 0)
    );
    Ok(())
}

#[test]
fn a_step_without_any_gradient_is_an_error() -> Result<()> {
    let error = Optimizer::sgd(0.1)
        .step(&mut pair()?, &gradients(&pair()?)?, &Context::inference())
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("no parameter of the model has a gradient")
    );
    Ok(())
}

#[test]
fn the_state_of_another_model_is_refused() -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut optimizer = Optimizer::adam(0.1);
    optimizer.minimize(&mut Parameter::zeros([1])?, rng, |p, cx| cx.read(p).sum(..))?;
    let error = optimizer
        .minimize(&mut Parameter::zeros([3])?, rng, |p, cx| cx.read(p).sum(..))
        .unwrap_err();
    assert!(error.to_string().contains("from another model"));
    Ok(())
}

#[test]
fn frozen_parameters_stay_and_tied_ones_move_together() -> Result<()> {
    let [tied, mut frozen] = pair()?;
    frozen.set_trainable(false);
    let mut model = [tied.tied(), tied, frozen];
    let mut optimizer = Optimizer::sgd(1.0).clip_norm(2.0);
    optimizer.minimize(&mut model, &mut Rng::new(0), |[a, b, c], cx| {
        cx.read(a) + cx.read(b) + cx.read(c)
    })?;
    assert_eq!(values(&Tensor::concat(&model, 0)?), [-1.0, -1.0, 2.0]);
    Ok(())
}

#[test]
fn adagrad_divides_by_the_root_of_all_squares_so_far() -> Result<()> {
    let moved = 0.1 * (1.0 + 0.5f64.sqrt());
    assert_close(
        &after(2, Optimizer::adagrad(0.1))?,
        &Tensor::new([1.0 - moved, 2.0 - moved])?,
    );
    Ok(())
}

#[test]
fn clipping_scales_all_gradients_together_and_only_down() -> Result<()> {
    assert_close(
        &after(1, Optimizer::sgd(1.0).clip_norm(1.0))?,
        &Tensor::new([0.4, 1.2])?,
    );
    assert_close(
        &after(1, Optimizer::sgd(1.0).clip_norm(9.0))?,
        &Tensor::new([-2.0, -2.0])?,
    );
    let mut model = pair()?;
    let huge = gradients(&model)?.map(|gradient| gradient * f64::INFINITY)?;
    let error = Optimizer::sgd(1.0)
        .clip_norm(1.0)
        .step(&mut model, &huge, &Context::inference())
        .unwrap_err();
    assert!(error.to_string().contains("their norm is inf"), "{error}");
    Ok(())
}

#[test]
fn a_step_keeps_the_running_statistics_of_all_its_batches_unless_it_fails() -> Result<()> {
    let mut norm = BatchNorm::new(1)?.momentum(0.5);
    let mut cx = Context::training(&mut Rng::new(0));
    let mut gradients = Gradients::default();
    for _ in 0..2 {
        gradients.add(
            &norm
                .forward(&Tensor::new([[7.0f32], [9.0]])?, &mut cx)?
                .sum(..)?
                .backward()?,
        )?;
    }
    assert!(
        Optimizer::sgd(-1.0)
            .step(&mut norm, &gradients, &cx)
            .is_err()
    );
    assert_eq!(bits(&norm), bits(&BatchNorm::new(1)?));
    Optimizer::sgd(1.0).step(&mut norm, &gradients, &cx)?;
    assert_eq!(values(&norm.weights()["module.running_mean"]), [6.0]);
    assert_eq!(values(&norm.weights()["module.bias"]), [-4.0]);
    Ok(())
}

#[test]
fn a_rate_set_by_hand_is_still_scaled_by_the_schedule() -> Result<()> {
    let mut optimizer = Optimizer::sgd(9.0).schedule(Schedule::step(1, 0.5));
    optimizer.set_rate(1.0);
    assert_close(&after(2, optimizer)?, &Tensor::new([-3.5, -4.0])?);
    Ok(())
}

#[test]
fn weight_decay_can_be_set_by_name() -> Result<()> {
    assert_close(
        &after(
            1,
            Optimizer::sgd(1.0)
                .weight_decay(0.5)
                .weight_decay_of("0", 0.0),
        )?,
        &Tensor::new([-2.0, -3.0])?,
    );
    assert!(
        after(1, Optimizer::sgd(1.0).weight_decay_of("conv", 0.1))
            .unwrap_err()
            .to_string()
            .contains("conv")
    );
    Ok(())
}

#[test]
fn schedules_scale_the_rate_step_by_step() -> Result<()> {
    assert_close(
        &after(3, Optimizer::sgd(1.0).schedule(Schedule::step(2, 0.1)))?,
        &Tensor::new([-5.3, -6.4])?,
    );
    let factors = [0, 2, 4, 9].map(|steps| Schedule::cosine_to(4, 0.2).factor(steps));
    assert_close(&Tensor::new(factors)?, &Tensor::new([1.0, 0.6, 0.2, 0.2])?);
    Ok(())
}

#[test]
fn settings_that_make_no_sense_are_refused_at_a_step_and_on_loading() {
    for (optimizer, cause) in [
        (Optimizer::adam(0.1).momentum(0.9), "no momentum"),
        (Optimizer::sgd(0.1).betas(0.9, 0.9), "no betas"),
        (Optimizer::adam(0.1).betas(0.9, 1.0), "below 1"),
        (Optimizer::adam(f64::NAN), "learning rate"),
        (Optimizer::adamw(0.1).weight_decay(-1.0), "weight decay"),
        (
            Optimizer::sgd(0.1).schedule(Schedule::step(0, 0.5)),
            "one step",
        ),
    ] {
        assert!(
            postcard::from_bytes::<Optimizer>(&postcard::to_stdvec(&optimizer).unwrap()).is_err()
        );
        assert!(
            after(1, optimizer).unwrap_err().to_string().contains(cause),
            "{cause}"
        );
    }
}

#[test]
fn a_frozen_clone_leaves_the_statistics_of_the_original_alone() -> Result<()> {
    let mut online = crate::BatchNorm::new(1)?.momentum(0.5);
    let mut target = online.clone();
    target.set_trainable(false);
    let x = Tensor::new([[1.0f32], [3.0]])?;
    Optimizer::sgd(0.1).minimize(&mut online, &mut Rng::new(0), |online, cx| {
        (online.forward(&x, cx)? - target.forward(&(&x + 100)?, cx)?)?.sum(..)
    })?;
    assert_eq!(values(&online.weights()["module.running_mean"]), [1.0]);
    assert_eq!(
        values(&online.weights()["module.num_batches_tracked"]),
        [1.0]
    );
    Ok(())
}

/// The values of `model` after one step down a slope of 1 for the first parameter, 2 for the second, and so on.
fn after_one_step(mut model: Vec<Parameter>) -> Result<Vec<f64>> {
    Optimizer::sgd(1.0).minimize(&mut model, &mut Rng::new(0), |model, cx| {
        let all = Vec::from_iter(model.iter().map(|parameter| cx.read(parameter)));
        let slopes = (Tensor::arange(all.len())? + 1)?.convert(all[0].dtype())?;
        (Tensor::concat(&all, 0)? * slopes)?.sum(..)
    })?;
    Ok(values(&Tensor::concat(&model, 0)?))
}

#[test]
fn clones_in_one_model_train_apart() -> Result<()> {
    let model = vec![Parameter::zeros([1])?; 3];
    assert_eq!(model.num_parameters(), 3);
    assert_eq!(after_one_step(model)?, [-1.0, -2.0, -3.0]);
    Ok(())
}

#[test]
fn a_copy_of_tied_weights_keeps_the_tie_or_is_refused() -> Result<()> {
    let weight = Parameter::zeros([1])?;
    let model = vec![weight.tied(), weight];
    let error = after_one_step(model.clone()).unwrap_err().to_string();
    assert!(error.contains("clone_with_ties"), "{error}");

    let mut both = model.clone_with_ties();
    both.extend(model);
    assert_eq!(after_one_step(both)?, [-3.0, -3.0, -7.0, -7.0]);
    Ok(())
}

#[test]
fn a_parameter_that_training_reads_only_by_value_is_an_error_that_names_it() -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut model = pair()?;
    let mut sgd = Optimizer::sgd(1.0);
    let error = sgd
        .minimize(&mut model, rng, |[a, b], cx| cx.read(a) * b.value())
        .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("1: this trainable parameter was read with `value()`")
    );
    let error = sgd
        .minimize(&mut model, rng, |[a, _], _| Ok(a.value()))
        .unwrap_err();
    assert!(error.to_string().starts_with("0: "), "{error}");
    assert_eq!(values(&Tensor::concat(&model, 0)?), [1.0, 2.0]);

    model[1].set_trainable(false);
    sgd.minimize(&mut model, rng, |[a, b], cx| cx.read(a) * b.value())?;
    assert_eq!(values(&Tensor::concat(&model, 0)?), [-1.0, 2.0]);
    Ok(())
}

#[test]
fn a_parameter_may_go_unused_and_be_looked_at() -> Result<()> {
    let mut model = pair()?;
    assert_eq!(values(&model[1].value()), [2.0]);
    Optimizer::sgd(1.0).minimize(&mut model, &mut Rng::new(0), |model, cx| {
        assert_eq!(model.weights().len(), 2);
        cx.read(&model[0]) * model[0].value()
    })?;
    assert_eq!(values(&Tensor::concat(&model, 0)?), [0.0, 2.0]);
    Ok(())
}
