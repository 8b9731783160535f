//! Ranges and indices as arguments.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull};
use std::ops::{RangeInclusive, RangeTo, RangeToInclusive};

use tenuto_sys as sys;

use crate::Integer;

/// Positions along an axis, made from any range or by [`step`]. Negative positions count from the
/// end, and bounds are clipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    start: Option<i64>,
    stop: Bound<i64>,
    step: i64,
}

/// Every `step`th position of a range. A negative step walks down from the range's start, so
/// `step(.., -1)` reverses an axis.
pub fn step(range: impl Into<Slice>, step: impl Integer) -> Slice {
    Slice {
        step: step.to_i64(),
        ..range.into()
    }
}

impl Slice {
    fn of<I: Integer>(range: impl RangeBounds<I>) -> Self {
        // The lowest i64 would mean "no bound".
        let position = |bound: &I| bound.to_i64().max(sys::TENSOR_NO_BOUND + 2);
        let start = match range.start_bound() {
            Bound::Included(start) => Some(position(start)),
            _ => None,
        };
        Self {
            start,
            stop: range.end_bound().map(position),
            step: 1,
        }
    }

    /// The start, stop and step as C takes them.
    pub(crate) fn encode(self) -> [i64; 3] {
        let last_position = if self.step > 0 { -1 } else { 0 };
        let stop = match self.stop {
            Bound::Excluded(stop) => stop,
            // One beyond the last position would count from the other end.
            Bound::Included(last) if last != last_position => {
                last.saturating_add(self.step.signum())
            }
            _ => sys::TENSOR_NO_BOUND,
        };
        [self.start.unwrap_or(sys::TENSOR_NO_BOUND), stop, self.step]
    }
}

impl From<RangeFull> for Slice {
    fn from(range: RangeFull) -> Self {
        Self::of::<i64>(range)
    }
}

impl From<RangeFull> for Index {
    fn from(range: RangeFull) -> Self {
        Self::Range(range.into())
    }
}

macro_rules! ranges {
    ($($range:ident),*) => {$(
        impl<I: Integer> From<$range<I>> for Slice {
            fn from(range: $range<I>) -> Self {
                Self::of(range)
            }
        }

        impl<I: Integer> From<$range<I>> for Index {
            fn from(range: $range<I>) -> Self {
                Self::Range(range.into())
            }
        }
    )*};
}

ranges!(Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive);

/// One item of [`Tensor::index`](crate::Tensor::index). Integers and ranges convert to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// One position. The axis goes.
    At(i64),
    /// Some positions. The axis stays.
    Range(Slice),
    /// A new axis of size 1.
    NewAxis,
    /// All the axes that the other items leave over.
    Ellipsis,
}

impl Index {
    fn encode(self) -> [i64; 4] {
        let (kind, [start, stop, step]) = match self {
            Self::At(position) => (sys::TENSOR_INDEX_AT, [position, 0, 0]),
            Self::Range(slice) => (sys::TENSOR_INDEX_RANGE, slice.encode()),
            Self::NewAxis => (sys::TENSOR_INDEX_NEW_AXIS, [0; 3]),
            Self::Ellipsis => (sys::TENSOR_INDEX_ELLIPSIS, [0; 3]),
        };
        [kind.into(), start, stop, step]
    }
}

impl<I: Integer> From<I> for Index {
    fn from(position: I) -> Self {
        Self::At(position.to_i64())
    }
}

impl From<Slice> for Index {
    fn from(slice: Slice) -> Self {
        Self::Range(slice)
    }
}

/// What converts to one [`Index`], a tuple of up to eight of those, or a `&[Index]`. The trait is
/// sealed.
pub trait Indices: ToItems {}

impl<T: ToItems> Indices for T {}

pub trait ToItems {
    fn to_items(self) -> impl AsRef<[[i64; 4]]>;
}

impl<T: Into<Index>> ToItems for T {
    fn to_items(self) -> impl AsRef<[[i64; 4]]> {
        [self.into().encode()]
    }
}

impl ToItems for &[Index] {
    fn to_items(self) -> impl AsRef<[[i64; 4]]> {
        Vec::from_iter(self.iter().copied().map(Index::encode))
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Into<Index>, $($rest: Into<Index>),*> ToItems for ($first, $($rest),*) {
            #[allow(non_snake_case)]
            fn to_items(self) -> impl AsRef<[[i64; 4]]> {
                let ($first, $($rest),*) = self;
                [$first.into(), $($rest.into()),*].map(Index::encode)
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);
