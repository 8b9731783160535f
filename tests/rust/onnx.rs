//! ONNX models.

use std::{fs, thread};

use tenuto::nn::{Layer, Module, Sequential};
use tenuto::optim::Optimizer;
use tenuto::{DType, Device, ErrorKind, Model, Result, Size, Tape, Tensor};

use crate::{Folder, refused, values};

/// A protobuf's field of under 128 bytes.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let bytes = parts.concat();
    [vec![number << 3 | 2, bytes.len() as u8], bytes].concat()
}

/// It multiplies `x`, of `[rows, 2]`, by the weight [2, 3].
fn model(name: &str) -> Folder {
    let text = |number, text: &str| field(number, &[text.as_bytes()]);
    let node = field(
        1,
        &[&text(1, "x"), &text(1, "w"), &text(2, "y"), &text(4, "Mul")],
    );
    let elements = field(9, &[&2f32.to_le_bytes(), &3f32.to_le_bytes()]);
    let weight = field(5, &[&[8, 2, 16, 1], &text(8, "w"), &elements]);
    let shape = field(2, &[&field(1, &[&text(2, "rows")]), &field(1, &[&[8, 2]])]);
    let input = field(
        11,
        &[&text(1, "x"), &field(2, &[&field(1, &[&[8, 1], &shape])])],
    );
    let graph = field(7, &[&node, &weight, &input, &field(12, &[&text(1, "y")])]);
    let folder = Folder::new(name);
    fs::write(
        folder.0.join("model.onnx"),
        [graph, field(8, &[&[16, 17]])].concat(),
    )
    .unwrap();
    folder
}

#[test]
fn a_model_describes_itself_and_runs_on_many_threads() -> Result<()> {
    let model = Model::load(&model("onnx-run").0)?;
    let (input, output) = (&model.inputs()[0], &model.outputs()[0]);
    assert_eq!((input.name.as_str(), input.dtype), ("x", Some(DType::F32)));
    assert_eq!(
        input.shape,
        Some(vec![Size::Varying("rows".into()), Size::Fixed(2)])
    );
    assert_eq!((output.dtype, &output.shape), (None, &None));
    thread::scope(|scope| {
        for rows in 1..4 {
            let model = &model;
            scope.spawn(move || {
                let outputs = model
                    .run([("x", &Tensor::ones([rows, 2]).unwrap())])
                    .unwrap();
                assert_eq!(
                    (outputs[0].0.as_str(), values(&outputs[0].1)),
                    ("y", [2., 3.].repeat(rows))
                );
            });
        }
    });
    refused(model.call([Tensor::ones(3)?]), ErrorKind::Shape, "run");
    refused(model.run([]), ErrorKind::Argument, "run");
    Ok(())
}

#[test]
fn a_model_is_moved_trained_and_saved() -> Result<()> {
    let folder = model("onnx-train");
    let mut model = Model::load_with(&folder.0, "model.onnx", Device::default(), None)?;
    model.to_dtype(DType::F64)?;
    let (x, tape) = (Tensor::ones([1, 2])?, Tape::open()?);
    let optimizer = Optimizer::sgd(model.parameters(), 1.)?;
    tape.backward(&model.forward(&x)?.sum(..)?)?;
    optimizer.step()?;
    model.save(folder.0.join("model.onnx"))?;
    let network = Sequential::new().then(Model::load(&folder.0)?);
    assert_eq!(network.named_parameters()[0].0, "0.w");
    assert_eq!(values(&network.forward(&x)?), [1., 2.]);
    Ok(())
}
