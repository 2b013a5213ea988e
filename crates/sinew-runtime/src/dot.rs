//! A function as a Graphviz drawing.

use crate::function::Function;
use crate::node::Node;

/// `text` as it must be written between quotes to be shown as it is.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
        .replace(char::is_control, " ")
}

fn statements(node: Node<'_>) -> Vec<String> {
    let id = node.name();
    let types = &node.step().types;
    let name = Some(node.friendly_name()).filter(|name| *name != id);
    let lines = name
        .into_iter()
        .chain([node.type_name().to_owned()])
        .chain(types.iter().map(ToString::to_string));
    let label = lines
        .map(|line| escaped(&line))
        .collect::<Vec<_>>()
        .join("\\n");
    let shape = if node.step().op().is_some() {
        "box"
    } else {
        "ellipse"
    };
    let edges = node.inputs().map(|input| {
        let source = input.source();
        let tail =
            (source.node().outputs().len() > 1).then(|| format!("taillabel={}", source.index()));
        let head = (node.inputs().len() > 1).then(|| format!("headlabel={}", input.index()));
        format!(
            "{} -> {id} [{}]",
            source.node().name(),
            Vec::from_iter(tail.into_iter().chain(head)).join(", ")
        )
    });
    [format!("{id} [shape={shape}, label=\"{label}\"]")]
        .into_iter()
        .chain(edges)
        .collect()
}

impl Function {
    /// The function in Graphviz's DOT language: a node for each op with its types, and an arrow for each input.
    /// A branch is one node; [`Node::branches`] gives its sides to draw.
    ///
    /// ```
    /// # use sinew_runtime::{Function, parameter};
    /// let x = parameter("x", [2]);
    /// assert!(Function::new("rectify", &[&x], &[&x.relu()?])?.to_dot().contains("Parameter_0 -> Relu_1"));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn to_dot(&self) -> String {
        let body = self
            .ops()
            .flat_map(statements)
            .collect::<Vec<_>>()
            .join(";\n  ");
        format!("digraph \"{}\" {{\n  {body};\n}}\n", escaped(self.name()))
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::Result;

    use super::*;
    use crate::parameter;

    #[test]
    fn each_node_and_input_is_drawn_and_names_stay_text() -> Result<()> {
        let x = parameter("x\"];\n\\N", [2]);
        let halves = x.split(0, 2)?;
        let dot = Function::new("a \"b\"", &[&x], &[&(&halves[1] - &halves[0])?])?.to_dot();
        let wanted = r#"digraph "a \"b\"" {
  Parameter_0 [shape=ellipse, label="x\"]; \\N\nParameter\nf32 [2]"];
  Split_1 [shape=box, label="Split\nf32 [1]\nf32 [1]"];
  Parameter_0 -> Split_1 [];
  Subtract_2 [shape=box, label="Subtract\nf32 [1]"];
  Split_1 -> Subtract_2 [taillabel=1, headlabel=0];
  Split_1 -> Subtract_2 [taillabel=0, headlabel=1];
  Result_3 [shape=ellipse, label="Result\nf32 [1]"];
  Subtract_2 -> Result_3 [];
}
"#;
        assert_eq!(dot, wanted);
        Ok(())
    }
}
