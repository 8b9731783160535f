# The extension adds the operations, and the methods that read and write elements.
package Tenuto::Tensor;

use v5.26;
use warnings;
use experimental 'signatures';

use Tenuto::Native ();
use Tenuto::PDL    ();
use Tenuto::Stored ();

use overload Tenuto::Native::operators(),
    q{""}    => sub ( $self, @ ) { $self->to_string },
    '0+'     => sub ( $self, @ ) { $self->item },
    'bool'   => sub ( $self, @ ) { $self->item != 0 },
    q{.=}    => sub ( $self, $source, @ ) { $self->fill_($source) },
    q{=}     => sub ( $self, @ ) { $self },    # so that += changes the tensor under all its names
    fallback => 1;

sub ndim          ($self) { return Tenuto::Native::tensor_rank($self) }
sub size          ($self) { return Tenuto::Native::tensor_count($self) }
sub dtype         ($self) { return Tenuto::Native::tensor_dtype($self) }
sub device        ($self) { return Tenuto::Native::tensor_device($self) }
sub id            ($self) { return Tenuto::Native::tensor_id($self) }
sub is_contiguous ($self) { return Tenuto::Native::tensor_is_contiguous($self) }
sub is_writable   ($self) { return Tenuto::Native::tensor_is_writable($self) }

sub block_axis ($self) {
    return Tenuto::isdtype( $self->dtype, 'quantized' ) ? Tenuto::Native::tensor_block_axis($self) : undef;
}

sub shape ($self) {
    return map { Tenuto::Native::tensor_size( $self, $_ ) } 0 .. ndim($self) - 1;
}

sub name ($self) {
    my $name = Tenuto::Native::tensor_name($self);
    return length $name ? $name : undef;
}

sub set_name ( $self, $name ) {
    Tenuto::Native::tensor_set_name( $self, $name // q{} );
    return $self;
}

sub T ($self) { return $self->permute_dims }

sub to ( $self, $target ) {
    Tenuto::Native::fail( to => 'expected a dtype or a device' ) if !defined $target || ref $target;
    return $self->to_device($target) if Tenuto::Native::tensor_is_device_name($target);
    return $target eq $self->dtype ? $self : $self->astype($target);
}

sub copy_ ( $self, $source ) {
    return fill_( $self, $source ) if ref $source eq 'ARRAY';
    Tenuto::Native::tensor_copy_into( $self, $source );
    return $self;
}

sub fill_ ( $self, $value ) {
    Tenuto::index( $self, '...' ) = $value;
    return $self;
}

# Gradients

sub requires_grad ($self) { return Tenuto::Native::tensor_requires_grad($self) }
sub is_leaf       ($self) { return Tenuto::Native::tensor_is_leaf($self) }
sub grad          ($self) { return Tenuto::Native::tensor_grad($self) }
sub detach        ($self) { return Tenuto::Native::tensor_detach($self) }

sub requires_grad_ ( $self, $requires_grad = 1 ) {
    Tenuto::Native::tensor_set_requires_grad( $self, $requires_grad );
    return $self;
}

sub set_grad ( $self, $grad ) {
    Tenuto::Native::tensor_set_grad( $self, $grad );
    return $self;
}

sub retain_grad ($self) {
    Tenuto::Native::tensor_retain_grad($self);
    return $self;
}

sub register_hook ( $self, $code ) {
    Tenuto::Native::fail( register_hook => 'expected a sub' ) if ref $code ne 'CODE';
    my $hook = Tenuto::Native::register_hook( $self, sub ( $, $, $grads ) { [ scalar $code->(@$grads) ] } );
    return sub () { Tenuto::Native::tensor_hook_remove($hook) };
}

sub clear_grad ($self) { return $self->set_grad(undef) }

# Exchange

sub to_pdl ( $self, @options ) { return Tenuto::PDL::to_pdl( $self, @options ) }

sub STORABLE_freeze (@arguments) { return Tenuto::Stored::freeze(@arguments) }
sub STORABLE_thaw   (@arguments) { return Tenuto::Stored::thaw(@arguments) }

1;

__END__

=head1 NAME

Tenuto::Tensor - a strided view of elements, through which gradients can flow

=head1 DESCRIPTION

Make one with L<Tenuto/tensor>. It is freed when its last reference goes. Besides the methods below, it has one for
each operation in L<Tenuto::Operations>.

=head1 OPERATORS

C<+ - * / % **>, C<<< & | ^ ~ << >> >>>, the numeric comparisons, negation, C<abs>, C<int>, C<sqrt>, C<exp>, C<log>,
C<sin>, C<cos> and C<atan2> work elementwise and give tensors. C<x> is the matrix product. Perl takes parentheses on its
left for a list, so write C<< ($x + 1)->matmul($y) >> there.

C<+=> and its kin work in place: after C<$y = $x>, both name one tensor, and C<$y += 1> changes it. As in PDL, C<.=>
overwrites the elements. As a string, a tensor is its C<to_string>. Only a tensor of one element has a truth value or a
numeric one.

=head1 STORAGE

L<Storable> keeps a tensor's dtype, shape, elements and name, and whether it is a leaf that requires a gradient. It does
not keep the gradient, the history, or the memory that views share. C<thaw> gives a tensor on the CPU, and C<dclone> one
on the same device. Later versions of Tenuto will read what this one stores. A damaged tensor croaks.

=head1 METHODS

=head2 shape, ndim, size

The sizes as a list, outermost first; the number of axes; the number of elements.

=head2 dtype, device

Their names, such as C<float32> and C<cpu>.

=head2 id, is_contiguous, is_writable

A number that no other tensor has; whether the elements are adjacent in row-major order; whether they may be written to.

=head2 block_axis

The axis along which the blocks of a quantized tensor lie, or undef for any other tensor.

=head2 name, set_name($name)

What messages and printing call the tensor, or undef.

=head2 item, to_array

The only element; all the elements as nested arrays. Complex ones are L<Math::Complex> objects.

=head2 to_packed, write_packed($bytes)

The elements as a string of native bytes in row-major order, and the reverse. A quantized tensor gives its blocks.

=head2 to_string

The tensor for people to read, abbreviated if it is large.

=head2 to_pdl(copy => undef)

An ndarray of the elements, whose dimensions are the shape reversed. The two share their memory, and like a mapped file,
such an ndarray cannot change its size or type, and has no C<get_dataref>.

These are copied instead: a tensor that is not contiguous, is on a GPU, is read-only or a C<conj_view>, or requires a
gradient; C<bool>, which becomes C<byte>; and half floats and quantized values, which become C<float>. A true C<copy>
always copies, and 0 croaks where it would have to.

=head2 index(@items)

The elements that the items choose, by NumPy's rules. With no mask or array among them, it is a view.

    2           a position; a negative one counts from the end
    '1:5:2'     a range from start to before stop, by step; any may be left out
    '1..4'      a range that includes its end
    '...'       all the axes that are left over
    'new'       a new axis of size 1
    '0, ::-1'   several of those
    [0, 2]      positions: an array, a tensor or an ndarray of integers
    $x > 0      a mask: a tensor of bools

It may be assigned to, with C<=> or an operator such as C<+=>, and so may any operation that gives a view:

    $x->index( $x < 0 ) = 0;
    $x->diagonal += 1;

=head2 T

A view with all axes reversed.

=head2 to($dtype_or_device)

The tensor in a dtype or on a device. It is copied only if that is another.

=head2 copy_($source), fill_($value)

Overwrite the elements with any operand, which is broadcast. C<fill_> is an assignment, as C<.=> is, so it croaks rather
than drop a fraction or an imaginary part. C<copy_> casts a tensor or an ndarray as C<astype> would.

=head2 requires_grad, requires_grad_($flag = 1)

Whether gradients flow to the tensor or through it; make it a leaf, in which C<backward> collects a gradient.

=head2 is_leaf

False only if it comes from tensors that require a gradient.

=head2 grad, set_grad($grad), clear_grad

The gradient that a leaf has collected, or undef.

=head2 retain_grad

Has C<backward> collect the tensor's C<grad> although it is no leaf. Returns the tensor.

=head2 register_hook($sub)

Has each pass call the sub with the tensor's gradient. The sub returns a tensor to take the gradient's place, or, with a
bare C<return>, nothing. C<register_hook> returns a sub that removes the hook. Remove one that holds the tensor itself.

=head2 backward(gradient => undef, retain_graph => 0, create_graph => 0)

Adds to the C<grad> of each leaf that the tensor depends on. C<gradient> is the tensor's own, which only a single real
number can do without. C<retain_graph> keeps the saved values for another pass, and C<create_graph> records the pass,
for higher derivatives.

=head2 detach

A tensor of the same memory, through which no gradient flows.

=cut
