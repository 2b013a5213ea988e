//! `sinew eval`

use sinew::tasks::Model;
use sinew::{Error, ErrorKind, Result};

use super::database::{self, Subjects};
use crate::args::Eval;
use crate::console::{Console, Outcome};
use crate::{json, text};

pub fn run(args: &Eval, console: &Console) -> Result<Outcome> {
    let model = args.inputs.open_model()?;
    let model = args.top.into_iter().try_fold(model, Model::with_top)?;
    let evaluation = if model.question().is_some() {
        database::refuse_split(&args.labels)?;
        if args
            .labels
            .label
            .as_deref()
            .is_some_and(|it| Some(it) != model.label())
        {
            let advice = "a model of a database is scored on the label that it was trained on";
            return Err(Error::new(ErrorKind::Input, advice).in_option("label"));
        }
        database::ask(
            &args.inputs,
            &model,
            Subjects::default(),
            None,
            console,
            |query| query.evaluate(args.part),
        )?
    } else {
        database::refuse_for_graphs(&args.inputs, None)?;
        let data = args.inputs.open_data(&model, None, console)?;
        model.evaluate(&data, &args.labels.roles(), args.part)?
    };
    console.warn(evaluation.warnings());
    let text = text::training::evaluation(&model, &evaluation, args.part);
    Ok(Outcome::new(
        text,
        json::evaluation(&model, &evaluation, args.part),
    ))
}
