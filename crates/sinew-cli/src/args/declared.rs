//! A flag for each option that the library declares.

use std::marker::PhantomData;

use clap::builder::{PathBufValueParser, PossibleValue, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use sinew::Result;
use sinew::options::{Declaration, Domain, OptionValue, Options};

use super::spelling;

/// The flags of a set of options, and the values that the user gave them.
#[derive(Clone, Debug)]
pub struct Flags<O> {
    given: Vec<(&'static str, OptionValue)>,
    options: PhantomData<O>,
}

impl<O: Options> Flags<O> {
    /// From values under the names of their options.
    pub fn new(given: Vec<(&'static str, OptionValue)>) -> Self {
        Self {
            given,
            options: PhantomData,
        }
    }

    /// `options`, with each flag that was given on top.
    pub fn over(&self, options: O) -> Result<O> {
        self.given
            .iter()
            .try_fold(options, |options, (name, value)| {
                options.set(name, value.clone())
            })
    }

    /// The value that the user gave the option of this name.
    pub fn get(&self, option: &str) -> Option<&OptionValue> {
        let found = self.given.iter().find(|(name, _)| *name == option);
        found.map(|(_, value)| value)
    }

    /// The file that the user gave the option of this name.
    pub fn path(&self, option: &str) -> Option<&std::path::Path> {
        match self.get(option)? {
            OptionValue::Path(path) => Some(path),
            _ => None,
        }
    }
}

impl<O: Options> Args for Flags<O> {
    fn augment_args(command: Command) -> Command {
        command.args(O::declarations().into_iter().flat_map(flags))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<O: Options> FromArgMatches for Flags<O> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = O::declarations()
            .into_iter()
            .filter_map(|declaration| Some((declaration.name, given(&declaration, matches)?)))
            .collect();
        Ok(Self::new(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// The two flags of a toggle, on and then off, without their dashes. `None` if they take a value, as
/// `--decimal comma` does: those are declared by hand.
fn toggle_flags(declaration: &Declaration) -> Option<[String; 2]> {
    let flags = ["true", "false"].map(|value| spelling::flag(declaration.name, Some(value)));
    let are_plain = flags.iter().all(|flag| !flag.contains([' ', '=']));
    are_plain.then(|| flags.map(|flag| flag.trim_start_matches('-').to_owned()))
}

fn flags(declaration: Declaration) -> Vec<Arg> {
    if !matches!(declaration.domain, Domain::Toggle) {
        return vec![flag(declaration)];
    }
    let Some([on, off]) = toggle_flags(&declaration) else {
        return Vec::new();
    };
    let switch = |long: &String| {
        Arg::new(long.clone())
            .long(long.clone())
            .action(ArgAction::SetTrue)
    };
    vec![
        switch(&on)
            .help(declaration.help)
            .conflicts_with(off.clone()),
        switch(&off).help(format!("The opposite of --{on}")),
    ]
}

fn flag(declaration: Declaration) -> Arg {
    let long = declaration.key.replace('_', "-");
    let mut flag = Arg::new(declaration.name).help(declaration.help.clone());
    if let Some(other) = declaration.requires {
        flag = flag.requires(other);
    }
    // A switch has one flag, which turns it away from its default.
    if let Domain::Switch { default } = declaration.domain {
        let (long, help) = if default {
            let help = format!("Do not {}", lower_first(&declaration.help));
            (format!("no-{long}"), help)
        } else {
            (long, declaration.help)
        };
        return flag.long(long).help(help).action(ArgAction::SetTrue);
    }
    let placeholder = declaration
        .placeholder
        .map_or_else(|| declaration.key.to_uppercase(), str::to_owned);
    flag = flag.long(long).value_name(placeholder);
    if declaration.is_list {
        flag = flag.action(ArgAction::Append);
    }
    match declaration.domain {
        // A path need not be UTF-8.
        Domain::Path => flag
            .value_hint(clap::ValueHint::AnyPath)
            .value_parser(PathBufValueParser::new().map(OptionValue::Path)),
        _ => flag.value_parser(DeclaredValue(declaration)),
    }
}

fn lower_first(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().into_iter().flat_map(char::to_lowercase);
    first.chain(characters).collect()
}

/// A flag that takes a list may be repeated, and adds to the list.
fn given(declaration: &Declaration, matches: &ArgMatches) -> Option<OptionValue> {
    if let Domain::Switch { default } = declaration.domain {
        let is_given = matches.get_flag(declaration.name);
        return is_given.then_some(OptionValue::Switch(!default));
    }
    if let Domain::Toggle = declaration.domain {
        let [on, off] = toggle_flags(declaration)?.map(|flag| matches.get_flag(&flag));
        return (on || off).then_some(OptionValue::Switch(on));
    }
    let values = matches.get_many::<OptionValue>(declaration.name)?.cloned();
    values.reduce(|earlier, later| match (earlier, later) {
        (OptionValue::List(earlier), OptionValue::List(later)) => {
            OptionValue::List([earlier, later].concat())
        }
        (_, later) => later,
    })
}

/// Refuses as bad usage what is outside an option's domain, and lists its choices in help and completions.
#[derive(Clone)]
struct DeclaredValue(Declaration);

impl TypedValueParser for DeclaredValue {
    type Value = OptionValue;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<OptionValue, clap::Error> {
        let declaration = self.0.clone();
        // clap names the flag itself, so it needs only the cause.
        let parse = move |text: &str| {
            declaration
                .parse(text)
                .map_err(|error| error.message().to_owned())
        };
        parse.parse_ref(command, flag, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let Domain::Choice { names, .. } = &self.0.domain else {
            return None;
        };
        Some(Box::new(names.iter().map(PossibleValue::new)))
    }
}
