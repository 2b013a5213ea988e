use sinew_storage::{DType, Result, bf16, f16};
use sinew_tensor::internal::to_array;
use sinew_tensor::{Tensor, Topology};

use crate::testing::floats;
use crate::{Function, Runtime, constant, parameter, shape};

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
            for got in [held, Runtime::new().compile(&function)?.call(&[])?.remove(0)] {
                assert_eq!((got.dtype(), got.shape()), (value.dtype(), value.shape()));
                assert_eq!(to_array(&got)?.data::<u8>(), to_array(&value)?.data::<u8>(), "{value:?}");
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
        assert_eq!(floats(&function.call(&[&Tensor::new([1.0f32, 10.0])?])?[0]), [10.0, 0.0, 11.0]);
    }
    Ok(())
}

#[test]
fn names_and_symbols_survive_whether_or_not_the_symbols_have_names() -> Result<()> {
    let derived = parameter("", shape!["n"]).nonzero()?.shape().clone();
    let (a, b, c) = (parameter("a", &derived), parameter("b", &derived), parameter("c", shape!["n"]));
    let mut function = Function::new("a \"name\"", &[&a, &b, &c], &[&(&a + &b)?])?;
    function.set_friendly_name(3, "sum:1")?;
    for copy in round_trips(&function)? {
        assert_eq!(copy.to_json()?, function.to_json()?);
        let shapes: Vec<_> = copy.parameters().map(|node| node.output(0).unwrap().partial_shape()).collect();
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
        serde_json::to_string_pretty(&serde_json::from_str::<serde_json::Value>(&text).unwrap()).unwrap();
    for variant in [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), format!("\n\n{pretty}\n")] {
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
        ("[\"Parameter_0\"]", "[\"Add_4\"]", "node \"Split_1\": its input \"Add_4\""),
        ("\"op\":\"Add\"", "\"op\":\"Multiply\"", "its details describe Add"),
        ("{\"Binary\":\"Add\"}", "{\"Binary\":\"Plus\"}", "line 9"),
        ("\"to\":\"u8\"", "\"to\":\"i8\"", "node \"Add_4\": Add: the types i8 and u8 differ"),
        ("\"Equal\":2", "\"Equal\":16000000", "16000000 outputs"),
        ("[7]", "[256]", "256 is no value of u8"),
        ("[7]", "[7.5]", "7.5 is no value of u8"),
        ("[7]", "[7, 7]", "needs 1 elements, not 2"),
        ("[\"n\"]", "[-1]", "not negative"),
        ("\"name\":\"Constant_3\"", "\"name\":\"Split_1\"", "same name"),
    ] {
        assert!(text.contains(from), "{from} is not in {text}");
        let error = Function::from_json(&text.replace(from, to)).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    assert!((0..text.trim_end().len()).all(|length| Function::from_json(&text[..length]).is_err()));
    Ok(())
}
