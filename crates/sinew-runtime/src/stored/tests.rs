use serde_json::Value;
use sinew_storage::{DType, Result, bf16, f16};
use sinew_tensor::internal::to_array;
use sinew_tensor::{Combine, Tensor, Topology};

use crate::slice::slice_by;
use crate::testing::floats;
use crate::{Function, Runtime, branch, constant, parameter, shape, typed_parameter};

fn round_trips(function: &Function) -> Result<[Function; 2]> {
    let native = postcard::from_bytes(&postcard::to_stdvec(function).unwrap()).unwrap();
    Ok([Function::from_json(&function.to_json()?)?, native])
}

#[test]
fn a_constant_of_any_type_returns_its_data_exactly() -> Result<()> {
    macro_rules! extremes {
        ($($type:ty),+; $($float:ty),+) => { [
            $(Tensor::new([<$type>::MIN, <$type>::MAX, 1])?,)+
            $(Tensor::new([
                <$float>::MIN, <$float>::MAX, <$float>::MIN_POSITIVE, <$float>::EPSILON, <$float>::from_bits(1),
                <$float>::INFINITY, <$float>::NEG_INFINITY, <$float>::NAN, -<$float>::from_bits(0),
            ])?,)+
            Tensor::new([[true], [false]])?,
            // The first of these is misread if its shortest digits pass through f64.
            Tensor::new([7.038531e-26f32, 0.1])?,
            Tensor::zeros([0, 3], DType::I8)?,
        ] };
    }
    for value in extremes!(i8, i16, i32, i64, u8, u16, u32, u64; f16, bf16, f32, f64) {
        let function = Function::new("f", &[], &[&constant(&value)?])?;
        let [json, native] = round_trips(&function)?;
        for function in [function, json, native] {
            let held = function.ops().next().unwrap().value().unwrap();
            for got in [
                held,
                Runtime::new().compile(&function)?.call(&[])?.remove(0),
            ] {
                assert_eq!((got.dtype(), got.shape()), (value.dtype(), value.shape()));
                assert_eq!(
                    to_array(&got)?.data::<u8>(),
                    to_array(&value)?.data::<u8>(),
                    "{value:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_captured_topology_keeps_its_direction_and_its_sides() -> Result<()> {
    let g = Topology::bipartite(3, 2, [0, 2, 2], [1, 1, 0])?.reversed()?;
    let x = parameter("x", [2]);
    for function in round_trips(&Function::new("f", &[&x], &[&g.sum(&g.src(&x)?)?])?)? {
        assert_eq!(
            floats(&function.call(&[&Tensor::new([1.0f32, 10.0])?])?[0]),
            [10.0, 0.0, 11.0]
        );
    }
    Ok(())
}

#[test]
fn names_and_symbols_survive_whether_or_not_the_symbols_have_names() -> Result<()> {
    let derived = parameter("", shape!["n"]).nonzero()?.shape().clone();
    let a = parameter("a", &derived);
    let b = parameter("b", &derived);
    let c = parameter("c", shape!["n"]);
    let mut function = Function::new("a \"name\"", &[&a, &b, &c], &[&(&a + &b)?])?;
    function.set_friendly_name(3, "sum:1")?;
    for copy in round_trips(&function)? {
        assert_eq!(copy.to_json()?, function.to_json()?);
        let shapes: Vec<_> = copy
            .parameters()
            .map(|node| node.output(0).unwrap().shape())
            .collect();
        assert!(shapes[0] == shapes[1] && shapes[2] == c.shape());
    }
    Ok(())
}

fn sample() -> Result<String> {
    let x = parameter("x", shape!["n"]);
    Function::new("f", &[&x], &[&(x.split(0, 2)?[1].convert(DType::U8)? + 7)?])?.to_json()
}

#[test]
fn json_as_editors_save_it_is_read() -> Result<()> {
    let text = sample()?;
    let pretty =
        serde_json::to_string_pretty(&serde_json::from_str::<Value>(&text).unwrap()).unwrap();
    for variant in [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        format!("\n\n{pretty}\n"),
    ] {
        assert_eq!(Function::from_json(&variant)?.to_json()?, text);
    }
    Ok(())
}

#[test]
fn a_damaged_document_is_refused_with_the_cause() -> Result<()> {
    let text = sample()?;
    for (from, to, cause) in [
        ("\"format\": 1", "\"format\": 2, \"new\": 0", "format 2"),
        ("\"inputs\"", "\"input\"", "unknown field `input`"),
        ("Split_1:1", "Split_1:2", "\"Split_1:2\" is no output"),
        (
            "[\"Parameter_0\"]",
            "[\"Add_4\"]",
            "node \"Split_1\": its input \"Add_4\"",
        ),
        (
            "\"op\":\"Add\"",
            "\"op\":\"Multiply\"",
            "its details describe Add",
        ),
        ("{\"Binary\":\"Add\"}", "{\"Binary\":\"Plus\"}", "line 9"),
        (
            "\"to\":\"u8\"",
            "\"to\":\"i8\"",
            "node \"Add_4\": Add: the types i8 and u8 differ",
        ),
        ("\"Equal\":2", "\"Equal\":16000000", "16000000 outputs"),
        ("[7]", "[256]", "256 is no value of u8"),
        ("[7]", "[7.5]", "7.5 is no value of u8"),
        ("[7]", "[7, 7]", "needs 1 elements, not 2"),
        ("[\"n\"]", "[-1]", "not negative"),
        (
            "\"name\":\"Constant_3\"",
            "\"name\":\"Split_1\"",
            "same name",
        ),
    ] {
        assert!(text.contains(from), "{from} is not in {text}");
        let error = Function::from_json(&text.replace(from, to)).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    assert!((0..text.trim_end().len()).all(|length| Function::from_json(&text[..length]).is_err()));
    Ok(())
}

/// A function with shape arithmetic, messages, a slice by values and a branch.
fn rich_sample() -> Result<Function> {
    let x = parameter("x", shape!["n", 2]);
    let edges = typed_parameter("edges", DType::I64, shape![2, "e"]);
    let [src, dst] = [0i64, 1].map(|row| edges.gather(0, &Tensor::scalar(row)?));
    let messages = x
        .matmul(&Tensor::ones([2, 3], DType::F32)?)?
        .gather(0, &src?)?;
    let indices = dst?
        .unsqueeze(1)?
        .broadcast_dynamic(&messages.shape_tensor()?)?;
    let rows = x.shape_tensor()?.slice(0, ..1)?;
    let one = Tensor::new([1i64])?;
    let zeros = Tensor::scalar(0f32)?
        .broadcast_dynamic(&Tensor::concat(&[&rows, &Tensor::new([3i64])?], 0)?)?;
    let sums = slice_by(
        &zeros.scatter_elements(0, &indices, &messages, Combine::Add)?,
        0,
        &one,
        &rows,
        &one,
    )?;
    let y = parameter("y", shape!["rows", 3]);
    let side = Function::new("side", &[&y], &[&y.transpose(0, 1)?.max(0)?])?;
    Function::new(
        "f",
        &[&x, &edges],
        &[&branch(&rows.gt(1)?, &side, &side, &[&sums])?[0]],
    )
}

#[test]
fn a_document_with_any_one_number_or_input_changed_fails_cleanly_or_runs() -> Result<()> {
    fn changes(value: &Value, path: String, names: &[Value], found: &mut Vec<(String, Value)>) {
        let numbers = [
            0.into(),
            2.into(),
            (-1).into(),
            i64::MAX.into(),
            u64::MAX.into(),
        ];
        match value {
            Value::Array(items) => {
                (0..)
                    .zip(items)
                    .for_each(|(at, item)| changes(item, format!("{path}/{at}"), names, found));
            }
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(key, item)| changes(item, format!("{path}/{key}"), names, found));
            }
            Value::Number(_) => found.extend(numbers.map(|number| (path.clone(), number))),
            _ if path.contains("inputs") => {
                found.extend(names.iter().map(|name| (path.clone(), name.clone())))
            }
            _ => {}
        }
    }
    let document: Value = serde_json::from_str(&rich_sample()?.to_json()?).unwrap();
    let names: Vec<_> = document["ops"]
        .as_array()
        .unwrap()
        .iter()
        .map(|op| op["name"].clone())
        .collect();
    let mut found = Vec::new();
    changes(&document, String::new(), &names, &mut found);
    let x = Tensor::ones([3, 2], DType::F32)?;
    let edges = Tensor::new([[0i64, 1], [1, 2]])?;
    let mut ran = 0;
    for (path, value) in &found {
        let mut changed = document.clone();
        *changed.pointer_mut(path).unwrap() = value.clone();
        let Ok(function) = Function::from_json(&changed.to_string()) else {
            continue;
        };
        let compiled = Runtime::new()
            .compile(&function)
            .and_then(|compiled| compiled.call(&[&x, &edges]));
        if let Ok(plain) = function.call(&[&x, &edges]) {
            let shown = compiled.map(|results| results[0].to_string());
            assert_eq!(shown.ok(), Some(plain[0].to_string()), "{path} = {value}");
            ran += 1;
        }
    }
    assert!(
        ran > 50 && ran < found.len(),
        "{ran} of {} ran",
        found.len()
    );
    Ok(())
}
