//! Rust's operators. Where the method would return an error, they panic with its message.

use std::ops;

use crate::error::or_panic;
use crate::{Operand, Tensor};

macro_rules! binary {
    ($trait:ident::$function:ident, $assign_trait:ident::$assign:ident => $method:ident, $in_place:ident) => {
        binary!(@for Tensor, $trait::$function => $method);
        binary!(@for &Tensor, $trait::$function => $method);
        // With a second type of either kind, Rust could not infer that `2.0 * &x` is a tensor in
        // time for a method call on it.
        binary!(@number f64, Tensor, $trait::$function => $method);
        binary!(@number f64, &Tensor, $trait::$function => $method);
        binary!(@number i64, Tensor, $trait::$function => $method);
        binary!(@number i64, &Tensor, $trait::$function => $method);

        /// In place, so clones and views see the change.
        impl<T: Operand> ops::$assign_trait<T> for Tensor {
            #[track_caller]
            fn $assign(&mut self, other: T) {
                or_panic(self.$in_place(other))
            }
        }
    };
    (@for $tensor:ty, $trait:ident::$function:ident => $method:ident) => {
        impl<T: Operand> ops::$trait<T> for $tensor {
            type Output = Tensor;

            #[track_caller]
            fn $function(self, other: T) -> Tensor {
                or_panic(Tensor::$method(&self, other))
            }
        }
    };
    (@number $number:ty, $tensor:ty, $trait:ident::$function:ident => $method:ident) => {
        impl ops::$trait<$tensor> for $number {
            type Output = Tensor;

            #[track_caller]
            fn $function(self, other: $tensor) -> Tensor {
                or_panic(Tensor::scalar(self).and_then(|number| Tensor::$method(&number, other)))
            }
        }
    };
}

binary!(Add::add, AddAssign::add_assign => add, add_);
binary!(Sub::sub, SubAssign::sub_assign => subtract, subtract_);
binary!(Mul::mul, MulAssign::mul_assign => multiply, multiply_);
binary!(Div::div, DivAssign::div_assign => divide, divide_);
binary!(Rem::rem, RemAssign::rem_assign => remainder, remainder_);

impl ops::Neg for &Tensor {
    type Output = Tensor;

    #[track_caller]
    fn neg(self) -> Tensor {
        or_panic(self.negative())
    }
}

impl ops::Neg for Tensor {
    type Output = Tensor;

    #[track_caller]
    fn neg(self) -> Tensor {
        -&self
    }
}
