use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::thread;

use tenuto::{Backward, Error, ErrorKind, Pass, Result, Tape, Tensor, custom_op};

use crate::gradients::{grad, leaf};
use crate::{counting, refused, values};

/// A copy of `x`, with that backward function.
fn own(
    x: &Tensor,
    backward: impl Fn(&Backward) -> Result<Vec<Tensor>> + Send + Sync + 'static,
) -> Tensor {
    let [copy] = custom_op("own", [x], |_| Ok([x.copy()?]), backward).unwrap();
    copy
}

fn passing_on(call: &Backward) -> Result<Vec<Tensor>> {
    Ok(vec![call.grad(0).clone()])
}

fn exp(x: &Tensor) -> Result<Tensor> {
    let forward = |saved: &mut Vec<Tensor>| {
        assert!(!Tape::is_recording());
        saved.push(x.exp()?);
        Ok(saved.clone())
    };
    Ok(custom_op("exp", [x], forward, |call| {
        Ok([call.saved(0) * call.grad(0)])
    })?
    .remove(0))
}

#[test]
fn several_inputs_and_outputs() -> Result<()> {
    let (a, b, c, tape) = (leaf(&[2.0]), leaf(&[3.0]), counting([1]), Tape::open()?);
    let forward = |_: &mut _| Ok([&a * 2, &a * 3, a.argmax(..)?]);
    let [_, used, position] = custom_op("parts", [&a, &b, &c], forward, |call| {
        assert_eq!(
            [0, 1, 2].map(|input| call.needs(input)),
            [true, true, false]
        );
        assert_eq!(values(call.grad(0)), [0.0]);
        Ok([Some(call.grad(1) * 3), None, None])
    })?;
    assert!(!position.requires_grad());
    tape.backward(&(used * 5))?;
    assert_eq!((grad(&a), grad(&b)), (Some(vec![15.0]), Some(vec![0.0])));
    Ok(())
}

#[test]
fn a_saved_output_has_its_history_and_is_checked() -> Result<()> {
    let (x, tape) = (leaf(&[0.0]), Tape::open()?);
    let y = exp(&(&x * 3))?;
    let slope = tape.grad_with([&y], [&x], &[], Pass::Record)?;
    assert_eq!(
        values(&tape.grad_with(slope, [&x], &[], Pass::Keep)?[0]),
        [9.0]
    );
    y.add_(1)?;
    refused(tape.backward(&y), ErrorKind::Tape, "backward");
    Ok(())
}

#[test]
fn an_error_reaches_the_caller_and_no_leaf_changes() -> Result<()> {
    let (x, tape) = (leaf(&[1.0]), Tape::open()?);
    let failure = |y: Tensor| {
        let error = tape.backward(&(y + &x)).unwrap_err();
        (error.kind(), error.to_string())
    };
    let mine = own(&x, |_| Err(Error::new(ErrorKind::Other, "100%s\0 wrong")));
    assert_eq!(
        failure(mine),
        (ErrorKind::Other, r"backward: own: 100%s\0 wrong".into())
    );
    assert_eq!(
        failure(own(&x, |call| Ok(vec![call.grad(0).sum(7)?]))).0,
        ErrorKind::Index
    );
    assert!(
        failure(own(&x, |_| Ok(vec![])))
            .1
            .ends_with("gave 0 gradients, not 1")
    );
    assert_eq!(
        failure(own(&x, |_| Ok(vec![counting([])]))).0,
        ErrorKind::Shape
    );
    assert_eq!(grad(&x), None);

    let forward = |_: &mut _| Ok([x.sum(7)?]);
    refused(
        custom_op("own", [&x], forward, passing_on),
        ErrorKind::Index,
        "sum",
    );
    assert!(Tape::is_recording());
    Ok(())
}

#[test]
fn a_panic_goes_on_in_the_caller_even_from_a_nested_pass() -> Result<()> {
    let (x, tape) = (leaf(&[1.0]), Tape::open()?);
    let y = own(&x, |_| {
        let (inner, tape) = (leaf(&[1.0]), Tape::open()?);
        tape.grad(
            [own(&inner, |_| panic::resume_unwind(Box::new(42)))],
            [&inner],
        )
    });
    let payload = panic::catch_unwind(AssertUnwindSafe(|| tape.backward(&(y + &x)))).unwrap_err();
    assert_eq!((payload.downcast_ref(), grad(&x)), (Some(&42), None));
    tape.backward(&own(&x, passing_on))?;
    assert_eq!(grad(&x), Some(vec![1.0]));
    Ok(())
}

#[test]
fn the_closure_serves_any_thread_and_goes_with_the_last_output() -> Result<()> {
    let (x, witness) = (leaf(&[1.0]), Arc::new(4));
    let scaling = || {
        let factor = witness.clone();
        move |call: &Backward| Ok(vec![call.grad(0) * *factor])
    };
    let unrecorded = own(&x, scaling());
    let _tape = Tape::open()?;
    assert!(custom_op("own", [&x], |_| Ok(Vec::new()), scaling()).is_err());
    let y = own(&x, scaling());
    assert_eq!(
        (Arc::strong_count(&witness), unrecorded.requires_grad()),
        (2, false)
    );
    thread::spawn(move || Tape::open()?.backward(&y))
        .join()
        .unwrap()?;
    assert_eq!(
        (Arc::strong_count(&witness), grad(&x)),
        (1, Some(vec![4.0]))
    );
    Ok(())
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0()
    }
}

#[test]
fn a_closure_that_is_dropped_inside_a_write_respects_guards_and_may_panic() -> Result<()> {
    let (x, guarded, _tape) = (leaf(&[1.0]), counting([2]), Tape::open()?);
    let (alias, (sender, outcomes)) = (guarded.clone(), mpsc::channel());
    let on_drop = OnDrop(move || {
        sender.send(alias.add_(1)).unwrap();
        panic::resume_unwind(Box::new(()));
    });
    let y = own(&x, move |call| {
        let _captured = &on_drop;
        passing_on(call)
    });
    let elements = guarded.as_slice::<f32>()?;
    y.copy_(&x * 2)?;
    refused(outcomes.try_recv().unwrap(), ErrorKind::Busy, "add");
    assert_eq!((&elements[..], values(&y)), (&[0.0, 1.0][..], vec![2.0]));
    Ok(())
}

#[test]
fn a_checkpointed_function_runs_again_and_its_panic_reaches_the_pass() -> Result<()> {
    let (x, tape) = (Tensor::full((), 3.0)?, Tape::open()?);
    x.set_requires_grad(true)?;
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let [y] = tenuto::checkpoint([&x], move |inputs| {
        assert_eq!(calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed), 0);
        Ok([inputs[0].square()?])
    })?;
    assert_eq!(y.item::<f32>()?, 9.0);
    let pass = std::panic::AssertUnwindSafe(|| tape.grad([&y], [&x]));
    assert!(std::panic::catch_unwind(pass).is_err());
    Ok(())
}
