//! `sinew eval`

use sinew::Result;
use sinew::distributed::Ranks;
use sinew::tasks::Model;

use super::database::{self, Subjects};
use crate::args::Eval;
use crate::console::{Console, Outcome};
use crate::database::{check_roles_to_score, refuse_for_graphs};
use crate::{json, text};

pub fn run(args: &Eval, console: &Console, ranks: &Ranks) -> Result<Outcome> {
    let model = args.inputs.open_model()?;
    let model = args.top.into_iter().try_fold(model, Model::with_top)?;
    let evaluation = if model.question().is_some() {
        let labels = &args.labels;
        check_roles_to_score(&model, labels.label.as_deref(), labels.split.is_some())?;
        database::ask(
            &args.inputs,
            &model,
            Subjects::default(),
            None,
            console,
            ranks,
            |query| query.evaluate(args.part),
        )?
    } else {
        refuse_for_graphs(args.inputs.examples.is_some(), None)?;
        let data = args.inputs.open_data(&model, None, console, ranks)?;
        model.evaluate(&data, &args.labels.roles(), args.part)?
    };
    console.warn(evaluation.warnings());
    let text = text::training::evaluation(&model, &evaluation, args.part);
    Ok(Outcome::new(
        text,
        json::evaluation(&model, &evaluation, args.part),
    ))
}
