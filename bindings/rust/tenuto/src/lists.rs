//! Integers, shapes and axes as arguments.

use std::ops::RangeFull;

use tenuto_sys as sys;

/// A size, axis or position of any of Rust's usual integer types. The trait is sealed.
pub trait Integer: Saturate {}

/// Sizes or other integers: `3`, `[2, 3]`, a slice, a `Vec`, a [`Shape`](crate::Shape), or `()` for
/// none. The trait is sealed.
pub trait Integers: ToList {}

/// Real numbers: `2.0`, `[2.0, 0.5]`, a slice, a `Vec`, or `()` for none. The trait is sealed.
pub trait Floats: ToFloats {}

/// As a convolution's padding: as much as keeps the size of each axis.
pub const SAME_PADDING: i64 = sys::TENSOR_SAME_PADDING;

/// One axis as `1`, or `..` to work on the flattened tensor. The trait is sealed.
pub trait OptionalAxis: ToAxis {}

/// One axis as `1`, several as `[0, -1]`, a slice or a `Vec`, or all as `..`. The trait is sealed.
pub trait Axes: ToAxes {}

impl<T: Saturate> Integer for T {}
impl<T: ToList> Integers for T {}
impl<T: ToFloats> Floats for T {}
impl<T: ToAxis> OptionalAxis for T {}
impl<T: ToAxes> Axes for T {}

/// A number too large for C stays too large, so that the library refuses it. A cast might make it
/// a valid one.
pub trait Saturate: Copy {
    fn to_i64(self) -> i64;

    fn to_i32(self) -> i32 {
        self.to_i64().clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Saturate for $integer {
            fn to_i64(self) -> i64 {
                self.try_into().unwrap_or(i64::MAX)
            }
        }
    )*};
}

integers!(i32, i64, isize, u32, u64, usize);

pub(crate) fn length<T>(list: &[T]) -> i32 {
    list.len().to_i32()
}

pub trait ToList {
    fn to_list(self) -> impl AsRef<[i64]>;
}

impl ToList for () {
    fn to_list(self) -> impl AsRef<[i64]> {
        []
    }
}

impl<I: Integer> ToList for I {
    fn to_list(self) -> impl AsRef<[i64]> {
        [self.to_i64()]
    }
}

impl<I: Integer, const N: usize> ToList for [I; N] {
    fn to_list(self) -> impl AsRef<[i64]> {
        self.map(I::to_i64)
    }
}

impl<I: Integer, const N: usize> ToList for &[I; N] {
    fn to_list(self) -> impl AsRef<[i64]> {
        self.map(I::to_i64)
    }
}

impl<I: Integer> ToList for &[I] {
    fn to_list(self) -> impl AsRef<[i64]> {
        Vec::from_iter(self.iter().copied().map(I::to_i64))
    }
}

impl<I: Integer> ToList for &Vec<I> {
    fn to_list(self) -> impl AsRef<[i64]> {
        self.as_slice().to_list()
    }
}

impl<I: Integer> ToList for Vec<I> {
    fn to_list(self) -> impl AsRef<[i64]> {
        Vec::from_iter(self.into_iter().map(I::to_i64))
    }
}

pub trait ToFloats {
    fn to_floats(self) -> impl AsRef<[f64]>;
}

impl ToFloats for () {
    fn to_floats(self) -> impl AsRef<[f64]> {
        []
    }
}

impl ToFloats for f64 {
    fn to_floats(self) -> impl AsRef<[f64]> {
        [self]
    }
}

impl<const N: usize> ToFloats for [f64; N] {
    fn to_floats(self) -> impl AsRef<[f64]> {
        self
    }
}

macro_rules! lists_of_floats {
    ($($list:ty),*) => {$(
        impl ToFloats for $list {
            fn to_floats(self) -> impl AsRef<[f64]> {
                self
            }
        }
    )*};
}

lists_of_floats!(&[f64], &Vec<f64>, Vec<f64>);

pub trait ToAxis {
    fn to_axis(self) -> i32;
}

impl<I: Integer> ToAxis for I {
    fn to_axis(self) -> i32 {
        self.to_i32().max(sys::TENSOR_NO_AXIS + 1)
    }
}

impl ToAxis for RangeFull {
    fn to_axis(self) -> i32 {
        sys::TENSOR_NO_AXIS
    }
}

pub trait ToAxes {
    /// The list, and what C takes as its length.
    fn to_axes(self) -> (impl AsRef<[i64]>, i32);
}

impl<T: ToList> ToAxes for T {
    fn to_axes(self) -> (impl AsRef<[i64]>, i32) {
        let list = self.to_list();
        let count = length(list.as_ref());
        (list, count)
    }
}

impl ToAxes for RangeFull {
    fn to_axes(self) -> (impl AsRef<[i64]>, i32) {
        ([], sys::TENSOR_ALL_AXES)
    }
}
