use tenuto::{DType, Device, ErrorKind, Pass, Result, Tape, Tensor};

use crate::{counting, values};

pub fn leaf(elements: &[f32]) -> Tensor {
    Tensor::new(elements, elements.len(), Device::Cpu, DType::F32, true).unwrap()
}

pub fn grad(leaf: &Tensor) -> Option<Vec<f32>> {
    leaf.grad().unwrap().as_ref().map(values)
}

#[test]
fn gradients_add_up_until_cleared() -> Result<()> {
    let (x, tape) = (leaf(&[1.0, 2.0]), Tape::open()?);
    assert_eq!(grad(&x), None);
    x.set_grad(&counting([2]))?;
    tape.backward(&(&x * &x).sum(..)?)?;
    assert_eq!(grad(&x.clone()), Some(vec![2.0, 5.0]));
    x.clear_grad()?;
    assert_eq!(grad(&x), None);
    Ok(())
}

#[test]
fn only_an_open_tape_records() -> Result<()> {
    let x = leaf(&[1.0]);
    let is_recording = || (&x + 1).requires_grad();
    assert!(!is_recording());
    let tape = Tape::open()?;
    let (first, second) = (tape.pause(), tape.pause());
    drop(first);
    assert!(!is_recording());
    drop(second);
    assert!(is_recording());
    drop(tape);
    assert!(!is_recording());
    Ok(())
}

#[test]
fn tapes_close_in_any_order() -> Result<()> {
    let (x, outer, inner) = (leaf(&[1.0]), Tape::open()?, Tape::open()?);
    drop(outer);
    inner.backward(&(&x * 3))?;
    assert_eq!(grad(&x), Some(vec![3.0]));
    Ok(())
}

#[test]
fn no_gradient_flows_through_detach() -> Result<()> {
    let (x, tape) = (leaf(&[3.0]), Tape::open()?);
    tape.backward(&(&x * x.detach()?))?;
    assert_eq!(grad(&x), Some(vec![3.0]));
    Ok(())
}

#[test]
fn a_pass_takes_an_upstream_gradient_and_may_keep_its_values() -> Result<()> {
    let (x, tape) = (leaf(&[1.0, 2.0]), Tape::open()?);
    let (square, upstream) = (&x * &x, counting([2]));
    tape.backward_with(&square, Some(&upstream), Pass::Keep)?;
    tape.backward_with(&square, Some(&upstream), Pass::Free)?;
    let third = tape.backward_with(&square, Some(&upstream), Pass::Free);
    assert_eq!(third.unwrap_err().kind(), ErrorKind::Tape);
    assert_eq!(grad(&x), Some(vec![0.0, 8.0]));
    Ok(())
}

#[test]
fn a_recorded_pass_gives_second_derivatives() -> Result<()> {
    let (x, tape) = (leaf(&[2.0]), Tape::open()?);
    tape.backward_with(&(&x * &x * &x * &x), None, Pass::Record)?;
    let slope = x.grad()?.unwrap();
    x.clear_grad()?;
    tape.backward(&slope)?;
    assert_eq!((values(&slope), grad(&x)), (vec![32.0], Some(vec![48.0])));
    Ok(())
}

#[test]
fn a_leaf_changes_only_while_paused() -> Result<()> {
    let (x, tape) = (leaf(&[1.0]), Tape::open()?);
    assert_eq!(x.add_(1).unwrap_err().kind(), ErrorKind::Tape);
    let _paused = tape.pause();
    x.add_(2)?;
    assert_eq!(values(&x), [3.0]);
    Ok(())
}
