use std::collections::BTreeMap;

use sinew_frame::{Initializer, Registry};
use sinew_storage::{DType, ErrorKind, Result};
use sinew_tensor::Tensor;

use super::{bytes, field, graph, reloaded};
use crate::{All, Apply, Graph, Message, Reduce, Registered};

#[test]
fn a_closure_is_stored_by_name_and_found_again_in_a_registry() -> Result<()> {
    let message = Message::new(|edges| Ok([("m", (edges.src("h")? * 10)?)])).named("tenfold");
    let plus_one = Apply::new(|nodes| Ok([("h", (nodes.get("h")? + 1)?)])).named("plus one");
    let reduce = Reduce::by_degree(|mail| Ok([("h", mail.messages("m")?.sum(1)?)]))
        .named("tenfold")
        .then(plus_one);
    let ones = Initializer::new(|shape, dtype, _| Tensor::ones(shape, dtype)).named("ones");
    let mut g = graph(&[3.0, 5.0], &[(0, 1)]);
    g.register_message(message.clone());
    g.register_reduce(reduce.clone());
    g.set_node_initializer("h", ones.clone());

    let mut g = reloaded(&reloaded(&g));
    let mut registry = Registry::new();
    registry.add(&message)?;
    registry.add(&reduce)?;
    assert!(
        g.bind(&registry)
            .unwrap_err()
            .message()
            .contains(r#"no closure "ones""#)
    );
    let error = g.update_all(Registered, Registered).unwrap_err();
    assert!(
        error
            .message()
            .contains(r#""tenfold" was loaded without its code"#),
        "{error}"
    );
    registry.add(&ones)?;
    g.bind(&registry)?;
    g.update_all(Registered, Registered)?;
    assert_eq!(field(&g, "h"), [2.0, 31.0]);
    Ok(())
}

#[test]
fn a_builtin_is_stored_as_data() -> Result<()> {
    let mut g = graph(&[3.0, 5.0], &[(0, 1)]);
    g.register_message(Message::copy_src("h", "m"));
    g.register_reduce(Reduce::max("m", "h"));
    let mut g = reloaded(&g);
    g.update_all(Registered, Registered)?;
    assert_eq!(field(&g, "h"), [0.0, 3.0]);
    let misplaced: Message = postcard::from_bytes(&bytes(&Reduce::max("m", "h").function)).unwrap();
    assert_eq!(g.send(All, misplaced).unwrap_err().kind(), ErrorKind::Input);
    Ok(())
}

#[test]
fn an_attribute_is_any_serde_value() -> Result<()> {
    let mut g = Graph::new();
    let best = BTreeMap::from([((1u8, 'x'), f64::INFINITY), ((2, 'y'), 0.1)]);
    g.set_attribute("best", &best)?;
    g.set_attribute("prior", &Tensor::ones([5000], DType::F32)?)?;
    let mut g = reloaded(&g);
    assert_eq!(g.attribute::<BTreeMap<(u8, char), f64>>("best")?, best);
    assert_eq!(
        g.attribute::<Tensor>("prior")?.to_vec::<f32>()?,
        [1.0; 5000]
    );
    assert_eq!(
        g.attribute::<String>("best").unwrap_err().kind(),
        ErrorKind::Format
    );
    assert!(g.remove_attribute("best") && g.attribute_names().eq(["prior"]));
    assert_eq!(
        g.attribute::<u8>("best").unwrap_err().kind(),
        ErrorKind::NotFound
    );
    Ok(())
}
