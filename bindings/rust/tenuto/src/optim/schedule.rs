//! Schedules of learning rates.

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, MutexGuard, PoisonError};

use tenuto_sys as sys;

use super::optimizer::checked;
use super::{Group, Optimizer};
use crate::error::check;
use crate::lists::Saturate;
use crate::{Integer, Result, Tensor};

/// One of an optimizer's schedules. It lives in the optimizer and its checkpoints, whether or not this
/// is kept.
#[derive(Clone, Copy, Debug)]
pub struct Schedule<'a> {
    optimizer: &'a Optimizer,
    number: i32,
}

/// A schedule that follows a closure.
#[derive(Clone)]
pub(super) struct Lambda {
    number: i32,
    epochs: Range<i64>,
    factor: Arc<dyn Fn(usize, Group) -> f64 + Send + Sync>,
}

impl fmt::Debug for Lambda {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Lambda({})", self.number)
    }
}

/// The shape of [`Optimizer::schedule_one_cycle`]. Its default is PyTorch's.
#[derive(Clone, Copy, Debug)]
pub struct OneCycle {
    /// The part of the epochs in which the rates rise.
    pub pct_start: f64,
    /// Whether they move along lines, and not cosines.
    pub is_linear: bool,
    /// The momentum at the peak, and that at the ends. Two zeros leave it alone.
    pub momentum: (f64, f64),
    /// The peak over the start.
    pub div_factor: f64,
    /// The start over the end.
    pub final_div_factor: f64,
    /// Whether they come back to their start as fast as they rose, before they fall to the end.
    pub three_phase: bool,
}

impl Default for OneCycle {
    fn default() -> Self {
        Self {
            pct_start: 0.3,
            is_linear: false,
            momentum: (0.85, 0.95),
            div_factor: 25.0,
            final_div_factor: 1e4,
            three_phase: false,
        }
    }
}

/// The settings of [`Optimizer::schedule_plateau`]. Its default is PyTorch's.
#[derive(Clone, Debug)]
pub struct Plateau {
    /// Whether a higher metric is better.
    pub maximizes: bool,
    /// What the rates are multiplied by.
    pub factor: f64,
    /// How many epochs may pass with no improvement.
    pub patience: usize,
    /// The least change that is an improvement.
    pub threshold: f64,
    /// Whether that is a difference, and not a part of the best metric.
    pub is_absolute: bool,
    /// How many epochs are ignored after the rates have fallen.
    pub cooldown: usize,
    /// The least rate of all the groups, or of each.
    pub min_lr: Vec<f64>,
    /// A change of this much or less is left out.
    pub eps: f64,
}

impl Default for Plateau {
    fn default() -> Self {
        Self {
            maximizes: false,
            factor: 0.1,
            patience: 10,
            threshold: 1e-4,
            is_absolute: false,
            cooldown: 0,
            min_lr: vec![0.0],
            eps: 1e-8,
        }
    }
}

/// # Schedules
///
/// Each sets the rates for epoch 0. Several apply in turn.
impl Optimizer {
    fn schedule(&self, number: i32) -> Result<Schedule<'_>> {
        let optimizer = self;
        checked(number).map(|number| Schedule { optimizer, number })
    }

    /// Multiplies the rates by `gamma` once in every `step_size` epochs.
    pub fn schedule_step(&self, step_size: impl Integer, gamma: f64) -> Result<Schedule<'_>> {
        // SAFETY: the handle is live.
        self.schedule(unsafe {
            sys::tensor_schedule_step(self.as_raw(), step_size.to_i64(), gamma)
        })
    }

    /// Lowers them along half a cosine, to `eta_min` at epoch `t_max`.
    pub fn schedule_cosine(&self, t_max: impl Integer, eta_min: f64) -> Result<Schedule<'_>> {
        // SAFETY: the handle is live.
        self.schedule(unsafe {
            sys::tensor_schedule_cosine(self.as_raw(), t_max.to_i64(), eta_min)
        })
    }

    /// A warm-up: multiplies them by a factor that goes from `start` to `end` in so many epochs.
    pub fn schedule_linear(
        &self,
        start: f64,
        end: f64,
        epochs: impl Integer,
    ) -> Result<Schedule<'_>> {
        // SAFETY: the handle is live.
        self.schedule(unsafe {
            sys::tensor_schedule_linear(self.as_raw(), start, end, epochs.to_i64())
        })
    }

    /// Raises them to `max_lr`, which has one rate or one for each group, and then lowers them far below their start.
    pub fn schedule_one_cycle(
        &self,
        max_lr: &[f64],
        epochs: impl Integer,
        cycle: OneCycle,
    ) -> Result<Schedule<'_>> {
        let peaks = Tensor::from_slice(max_lr, max_lr.len())?;
        let strategy = if cycle.is_linear { c"linear" } else { c"cos" };
        // SAFETY: the handles are live, and the text ends in a NUL.
        self.schedule(unsafe {
            sys::tensor_schedule_one_cycle(
                self.as_raw(),
                peaks.as_raw(),
                epochs.to_i64(),
                cycle.pct_start,
                strategy.as_ptr(),
                cycle.momentum.0,
                cycle.momentum.1,
                cycle.div_factor,
                cycle.final_div_factor,
                cycle.three_phase,
            )
        })
    }

    /// Lowers them once the metric that [`Schedule::report`] gives has stopped getting better.
    pub fn schedule_plateau(&self, plateau: &Plateau) -> Result<Schedule<'_>> {
        let floors = Tensor::from_slice(&plateau.min_lr, plateau.min_lr.len())?;
        let mode = if plateau.maximizes { c"max" } else { c"min" };
        let threshold_mode = if plateau.is_absolute { c"abs" } else { c"rel" };
        // SAFETY: the handles are live, and the texts end in NULs.
        self.schedule(unsafe {
            sys::tensor_schedule_plateau(
                self.as_raw(),
                mode.as_ptr(),
                plateau.factor,
                plateau.patience.to_i64(),
                plateau.threshold,
                threshold_mode.as_ptr(),
                plateau.cooldown.to_i64(),
                floors.as_raw(),
                plateau.eps,
            )
        })
    }

    /// A schedule of your own: multiplies each group's rate by what a closure gives for the epoch.
    pub fn schedule_lambda(
        &self,
        factor: impl Fn(usize, Group) -> f64 + Send + Sync + 'static,
    ) -> Result<Schedule<'_>> {
        // SAFETY: the handle is live.
        let schedule = self.schedule(unsafe { sys::tensor_schedule_custom(self.as_raw()) })?;
        self.lambdas().push(Lambda {
            number: schedule.number,
            epochs: 0..i64::MAX,
            factor: Arc::new(factor),
        });
        self.follow(schedule.number).map(|()| schedule)
    }

    fn lambdas(&self) -> MutexGuard<'_, Vec<Lambda>> {
        self.1.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the library the factors of one schedule, or of all. A closure may use the optimizer, so no lock is held.
    fn follow(&self, number: i32) -> Result<()> {
        let lambdas = self.lambdas().clone();
        for each in lambdas
            .iter()
            .filter(|each| number < 0 || each.number == number)
        {
            let epoch = self.schedule(each.number)?.epoch()?;
            if !each.epochs.contains(&epoch.to_i64()) {
                continue;
            }
            for group in self.groups()? {
                let factor = (each.factor)(epoch - each.epochs.start as usize, group);
                // SAFETY: the handle is live.
                check(unsafe {
                    sys::tensor_schedule_set_factor(self.as_raw(), each.number, group.0, factor)
                })?;
            }
        }
        Ok(())
    }

    fn advance(&self, number: i32) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_schedule_advance(self.as_raw(), number) })?;
        self.follow(number)
    }

    /// Takes every schedule but a plateau to its next epoch, and sets the rates for that.
    pub fn advance_schedules(&self) -> Result<()> {
        self.advance(sys::TENSOR_ALL_SCHEDULES)
    }
}

impl Schedule<'_> {
    /// Makes it apply only in these epochs, the first of which it takes for its 0. So one schedule can
    /// follow another.
    pub fn during(self, epochs: impl RangeBounds<usize>) -> Result<Self> {
        let first = match epochs.start_bound() {
            Bound::Included(first) => first.to_i64(),
            Bound::Excluded(before) => before.saturating_add(1).to_i64(),
            Bound::Unbounded => 0,
        };
        let end = match epochs.end_bound() {
            Bound::Included(last) => last.saturating_add(1).to_i64(),
            Bound::Excluded(end) => end.to_i64(),
            Bound::Unbounded => i64::MAX,
        };
        let optimizer = self.optimizer.as_raw();
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_schedule_limit(optimizer, self.number, first, end) })?;
        if let Some(own) = self
            .optimizer
            .lambdas()
            .iter_mut()
            .find(|each| each.number == self.number)
        {
            own.epochs = first..end;
        }
        self.optimizer.follow(self.number).map(|()| self)
    }

    /// Takes it alone to its next epoch.
    pub fn advance(self) -> Result<()> {
        self.optimizer.advance(self.number)
    }

    /// The same for a plateau, given the metric of the epoch that has ended.
    pub fn report(self, metric: f64) -> Result<()> {
        // SAFETY: the handle is live.
        check(unsafe { sys::tensor_schedule_report(self.optimizer.as_raw(), self.number, metric) })
    }

    /// How often it has advanced.
    pub fn epoch(self) -> Result<usize> {
        // SAFETY: the handle is live.
        let epoch = unsafe { sys::tensor_schedule_epoch(self.optimizer.as_raw(), self.number) };
        checked(epoch).map(|epoch| epoch as usize)
    }
}
