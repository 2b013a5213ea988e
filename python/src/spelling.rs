//! The library's options as keywords, for the advice in errors and reports.

use sinew::options::Domain;
use sinew_cli::text::Spelling;

use crate::keywords;

pub struct AsKeywords;

impl Spelling for AsKeywords {
    fn option(&self, name: &str, value: Option<&str>) -> String {
        let declaration = keywords::declarations().find(|declaration| declaration.name == name);
        let key = declaration.as_ref().map_or(name, |it| it.key);
        let Some(value) = value else {
            return format!("{key}=");
        };
        let value = match &declaration {
            Some(declaration) if declaration.is_list => {
                let items = value.split(',');
                list(items.map(|item| literal(&declaration.domain, item)))
            }
            Some(declaration) => literal(&declaration.domain, value),
            None => quoted(value),
        };
        format!("{key}={value}")
    }

    fn columns(&self, name: &str, columns: &[String]) -> String {
        match columns {
            [only] => format!("{name}={}", quoted(only)),
            _ => format!("{name}={}", list(columns.iter().map(|it| quoted(it)))),
        }
    }

    fn separator(&self) -> &'static str {
        ", "
    }
}

fn literal(domain: &Domain, value: &str) -> String {
    match (domain, value) {
        (Domain::Switch { .. } | Domain::Toggle, "true") => "True".into(),
        (Domain::Switch { .. } | Domain::Toggle, _) => "False".into(),
        (Domain::Whole { .. } | Domain::Number { .. }, _) => value.into(),
        _ => quoted(value),
    }
}

/// Names of columns come from files, and users paste the advice. A string of JSON is one of Python too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}
