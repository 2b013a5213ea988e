//! `sinew eval`

use sinew::Result;
use sinew::tasks::Model;

use crate::args::Eval;
use crate::console::{Console, Outcome};
use crate::{json, text};

pub fn run(args: &Eval, console: &Console) -> Result<Outcome> {
    let model = args.inputs.open_model()?;
    let model = args.top.into_iter().try_fold(model, Model::with_top)?;
    let data = args.inputs.open_data(&model, None, console)?;
    let evaluation = model.evaluate(&data, &args.labels.roles(), args.part)?;
    console.warn(evaluation.warnings());
    let text = text::training::evaluation(&model, &evaluation, args.part);
    Ok(Outcome::new(
        text,
        json::evaluation(&model, &evaluation, args.part),
    ))
}
