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
    let mut model = [tied.clone(), tied, frozen];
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
