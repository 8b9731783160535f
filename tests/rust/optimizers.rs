//! The scaler, L-BFGS, state dicts, the schedules, and an optimizer of one's own.

use tenuto::nn::init;
use tenuto::optim::{GradScaler, Group, OneCycle, Optimizer, Plateau, Setting};
use tenuto::{Generator, Result, Tape, Tensor};

fn leaf(value: f64) -> Result<Tensor> {
    let made = Tensor::from_slice(&[0.0], 1)?;
    made.set_requires_grad(true)?;
    init::constant_(&made, value).map(|()| made)
}

#[test]
fn a_step_and_a_schedule_of_ones_own_resume_with_their_scaler() -> Result<()> {
    let (tape, weight, scaler) = (
        Tape::open()?,
        leaf(1.0)?,
        GradScaler::with(4.0, 2.0, 0.5, 1)?,
    );
    let optimizer = Optimizer::custom([&weight], 0.25)?;
    optimizer.schedule_lambda(|epoch, _| 0.5_f64.powi(epoch as i32))?;
    optimizer.set_state(Some(0), "mean", Some(&weight.zeros_like()?))?;
    let train = || {
        optimizer.set_grads_to_zeros()?;
        tape.backward(&scaler.scale(&weight.square()?)?)?;
        assert!(!scaler.unscale(&optimizer)?.item::<bool>()?);
        let _paused = tape.pause();
        let (own, mean) = (
            &optimizer.parameters(Group::ALL)?[0],
            optimizer.state(Some(0), "mean")?.unwrap(),
        );
        mean.add_(own.grad()?.unwrap())?;
        mean.divide_(2)?;
        own.subtract_(mean.multiply(optimizer.number(Group::FIRST, Setting::Lr)?)?)?;
        scaler.update()?;
        optimizer.advance_schedules()?;
        Ok::<_, tenuto::Error>((
            weight.item::<f64>()?,
            scaler.state()?.select(0, 0)?.item::<f64>()?,
        ))
    };
    assert_eq!(train()?, (0.75, 8.0));
    let state = optimizer.state_dict()?;
    assert_eq!(train()?, (19.0 / 32.0, 16.0));
    optimizer.load_state_dict(&state)?;
    init::constant_(&weight, 0.75)?;
    assert_eq!(train()?, (19.0 / 32.0, 16.0));
    Ok(())
}

#[test]
fn a_cycle_and_a_plateau() -> Result<()> {
    let optimizer = Optimizer::sgd([leaf(1.0)?], 9.0)?;
    let cycle = OneCycle {
        pct_start: 0.5,
        ..OneCycle::default()
    };
    optimizer.schedule_one_cycle(&[1.0], 4, cycle)?.advance()?;
    assert_eq!(optimizer.get(Group::FIRST, Setting::Momentum)?, 0.85);
    let plateau = optimizer.schedule_plateau(&Plateau {
        factor: 0.5,
        patience: 0,
        ..Plateau::default()
    })?;
    plateau.report(2.0)?;
    plateau.report(3.0)?;
    assert_eq!(optimizer.get(Group::FIRST, Setting::Lr)?, 0.5);
    Ok(())
}

#[test]
fn lbfgs_minimizes_from_a_drawn_start() -> Result<()> {
    let (tape, x) = (Tape::open()?, leaf(0.0)?);
    Generator::seeded(1)?.run(|| init::uniform_with_(&x, 4.0, 5.0))?;
    let optimizer = Optimizer::lbfgs([&x], 1.0)?.with(Setting::StrongWolfe, 1)?;
    let first = optimizer.minimize(|| {
        optimizer.zero_grad()?;
        let loss = (&x - 3).cosh()?;
        tape.backward(&loss).map(|()| loss)
    })?;
    assert!(first.item::<f64>()? > 1.5 && (x.item::<f64>()? - 3.0).abs() < 1e-4);
    assert_eq!(init::calculate_gain("selu", 0.0)?, 0.75);
    Ok(())
}
